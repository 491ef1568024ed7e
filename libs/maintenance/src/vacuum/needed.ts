/** Reads from the log what VACUUM must spare, and how far back the table stays whole. */

import { MERGE_STATE } from '@weir/ledger';
import { MERGE_STATE_FOLDER, mergeStateFiles, replacedStateFiles } from '@weir/merge';
import { hasCode } from '@weir/runtime';
import { type CommitFiles, type FileReader, keysOf, type Snapshot, type Table } from '@weir/table';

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
  /** This version and all later ones need none of the doomed files, other than those `reprieved`. */
  readonly oldestSparedVersion: number;
  /** Removed after the cutoff, with no tombstone: a merge state has none, and a checkpoint may have dropped one. */
  readonly reprieved: readonly string[];
}

/** A file that a commit let go of. */
interface Released {
  readonly key: string;
  readonly atMs: number;
}

/** Walks the log back to the newest version that removed a doomed file. No clock decides the answer. */
export async function findHorizon(
  table: Table,
  store: FileReader,
  doomed: ReadonlySet<string>,
  range: { readonly newest: number; readonly oldest: number; readonly cutoffMs: number },
): Promise<Horizon> {
  const oldest = Math.max(range.oldest, range.newest - MAX_VERSIONS_READ);
  const hasState = [...doomed].some((key) => key.startsWith(MERGE_STATE_FOLDER));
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
  const reprieved = new Set<string>();
  for await (const [version, released] of commitsBack(table, range.newest, oldest, releasedBy)) {
    let losesEarlierVersions = released === undefined;
    for (const { key, atMs } of released ?? []) {
      if (!doomed.has(key) || reprieved.has(key)) continue;
      if (atMs > range.cutoffMs) reprieved.add(key);
      else losesEarlierVersions = true;
    }
    if (losesEarlierVersions) return { oldestSparedVersion: version, reprieved: [...reprieved] };
  }
  return { oldestSparedVersion: oldest, reprieved: [...reprieved] };
}

/** Every file added after one version, up to another. Undefined if the log no longer tells. */
export async function addedBetween(
  table: Table,
  store: FileReader,
  after: number,
  upTo: number,
): Promise<string[] | undefined> {
  const addedBy = async (files: CommitFiles): Promise<string[]> => [
    ...files.adds.flatMap((add) => keysOf(table, add)),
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
