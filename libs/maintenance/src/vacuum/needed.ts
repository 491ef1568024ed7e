/** Reads from the log what VACUUM must spare, and how far back the table stays whole. */
import { MERGE_STATE } from '@weir/ledger';
import { MERGE_STATE_FOLDER, mergeStateFiles, replacedStateFiles } from '@weir/merge';
import type { Retention } from '@weir/mirror';
import { hasCode, WeirError } from '@weir/runtime';
import type { ObjectInfo } from '@weir/store';
import {
  type CommitFiles,
  type FileReader,
  keysOf,
  type MaintenanceOptions,
  type Snapshot,
  type Table,
} from '@weir/table';

const READS_AT_ONCE = 16;
/** Versions further back than this are declared lost without looking, which errs on the safe side. */
const MAX_VERSIONS_READ = 100_000;

/** The live files and those removed after the cutoff, with their deletion vectors. */
export async function neededBy(table: Table, snapshot: Snapshot, cutoffMs: number): Promise<Set<string>> {
  const needed = new Set<string>();
  for await (const file of snapshot.retainedFiles(cutoffMs))
    for (const key of keysOf(table, file)) needed.add(key);
  return needed;
}

export interface Horizon {
  /** This version and all later ones need none of the deletable files, other than those `spared`. */
  readonly oldestSparedVersion: number;
  /** Removed after the cutoff, with no tombstone: a merge state has none, and a checkpoint may have dropped one. */
  readonly spared: readonly string[];
}

/** A file that a commit stopped using. */
interface Released {
  readonly key: string;
  readonly atMs: number;
}

/** Walks the log back to the newest version that removed a deletable file. Versions decide the answer, so clock skew cannot. */
export async function findHorizon(
  table: Table,
  store: FileReader,
  deletable: ReadonlySet<string>,
  range: { readonly newest: number; readonly oldest: number; readonly cutoffMs: number },
): Promise<Horizon> {
  const oldest = Math.max(range.oldest, range.newest - MAX_VERSIONS_READ);
  const hasState = [...deletable].some((key) => key.startsWith(MERGE_STATE_FOLDER));
  const releasedBy = async (files: CommitFiles, version: number): Promise<Released[]> => {
    const released = files.removes.flatMap((tombstone) =>
      keysOf(table, tombstone).map((key) => ({ key, atMs: tombstone.deletionTimestamp ?? 0 })),
    );
    if (!hasState || !files.txns.has(MERGE_STATE)) return released;
    const { operation, timestamp } = files.commitInfo;
    const replaced = await (operation === 'RESTORE'
      ? mergeStateFiles(store, await table.loadVersion(version - 1))
      : replacedStateFiles(store, files));
    return [...released, ...replaced.map((key) => ({ key, atMs: Number(timestamp ?? 0) }))];
  };
  const spared = new Set<string>();
  for await (const [version, released] of commitsBack(table, range.newest, oldest, releasedBy)) {
    let losesEarlierVersions = released === undefined;
    for (const { key, atMs } of released ?? []) {
      if (!deletable.has(key) || spared.has(key)) continue;
      if (atMs > range.cutoffMs) spared.add(key);
      else losesEarlierVersions = true;
    }
    if (losesEarlierVersions) return { oldestSparedVersion: version, spared: [...spared] };
  }
  return { oldestSparedVersion: oldest, spared: [...spared] };
}

/** Every file added after one version, up to another, and if asked every one removed. Undefined if the log no longer tells. */
export async function addedBetween(
  table: Table,
  store: FileReader,
  after: number,
  upTo: number,
  withRemoved = false,
): Promise<string[] | undefined> {
  const addedBy = async (files: CommitFiles): Promise<string[]> => [
    ...[...files.adds, ...(withRemoved ? files.removes : [])].flatMap((file) => keysOf(table, file)),
    ...(await mergeStateFiles(store, files)),
  ];
  const added: string[][] = [];
  for await (const [, keys] of commitsBack(table, upTo, after, addedBy)) {
    if (!keys) return undefined;
    added.push(keys);
  }
  return added.flat();
}

/** From `newest` down to the version after `floor`. Undefined for one whose entry or merge state is gone. */
async function* commitsBack<T>(
  table: Table,
  newest: number,
  floor: number,
  read: (files: CommitFiles, version: number) => Promise<T>,
): AsyncGenerator<[version: number, found: T | undefined]> {
  const readAt = async (version: number): Promise<T | undefined> => {
    const files = await table.filesOf(version);
    return files && read(files, version).catch(unlessGone);
  };
  for (let top = newest; top > floor; top -= READS_AT_ONCE) {
    const versions = Array.from({ length: Math.min(READS_AT_ONCE, top - floor) }, (_, index) => top - index);
    const commits = await Promise.all(versions.map(readAt));
    for (const [index, version] of versions.entries()) yield [version, commits[index]];
  }
}

function unlessGone(error: unknown): undefined {
  if (['missing_file', 'log_changed', 'no_such_version'].some((code) => hasCode(error, code)))
    return undefined;
  throw error;
}

// A table that is published to Iceberg needs more. `@weir/mirror` is imported lazily, so other tables never load it.

/** Expires the snapshots that are due, which on a quiet table nothing else would. */
export async function publishBeforeVacuum(
  table: Table,
  snapshot: Snapshot,
  options: MaintenanceOptions,
): Promise<void> {
  const { Publisher } = await import('@weir/mirror');
  try {
    await new Publisher(table, options).publish(snapshot);
  } catch (error) {
    // The snapshots then stay, and their files are spared.
    if (!(error instanceof WeirError)) throw error;
  }
}

/** The files of retained snapshots, and those that a publisher may be about to name. */
export async function icebergNeeds(
  table: Table,
  { version }: Snapshot,
  options: MaintenanceOptions,
): Promise<string[]> {
  const { MAX_VERSIONS_BEHIND } = await import('@weir/mirror');
  const { needed, publishedVersion = -1 } = await retentionOf(table, options);
  // From further behind, or across a gap in the log, a publisher goes straight to the newest version.
  const after = Math.max(publishedVersion, version - MAX_VERSIONS_BEHIND);
  const unpublished = await addedBetween(table, table.reader, after, version, true);
  return [...needed, ...(unpublished ?? [])];
}

/** Of objects under `_iceberg/` that were listed before the call. */
export async function icebergGarbage(
  table: Table,
  objects: readonly ObjectInfo[],
  options: MaintenanceOptions,
): Promise<ObjectInfo[]> {
  const { isGarbage } = await retentionOf(table, options);
  return objects.filter(({ key }) => isGarbage(key));
}

async function retentionOf(table: Table, options: MaintenanceOptions): Promise<Retention> {
  const { readRetention } = await import('@weir/mirror');
  return table.retry(() => readRetention(table, options));
}
