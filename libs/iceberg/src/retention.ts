/**
 * Which snapshots stay, and which files VACUUM must spare. Snapshots expire oldest first: some engines take one that a
 * gap has cut off from the current one for rolled back, and delete the files that it added.
 */
import { mapLimited, WeirError } from '@weir/runtime';
import type { StoredFile } from '@weir/table';
import { decodeAvro, type Long } from './format/avro.ts';
import { isLive, type ManifestEntry, type ManifestFile } from './format/manifests.ts';
import {
  currentSnapshot,
  type IcebergSnapshot,
  lineOf,
  snapshotWithId,
  type TableMetadata,
} from './format/metadata.ts';
import { snapshotLimits } from './properties.ts';
import { MANIFEST_FOLDER, type ManifestStore } from './read/manifest-store.ts';

/** Starts the name of a manifest that Weir wrote with deleted entries. Those outlast its snapshot, as tombstones. */
export const REMOVALS_PREFIX = `${MANIFEST_FOLDER}removals-`;

/** Every commit rewrites the list of snapshots, so their age alone would not bound its cost. */
const MAX_SNAPSHOTS = { ownTable: 100, othersTable: 1000 };
const READS_AT_ONCE = 16;

/** Those that a tag or a side branch names, and the ancestors that any branch's own retention settings keep. */
function heldByRefs(metadata: TableMetadata): Set<IcebergSnapshot> {
  const { refs, 'last-updated-ms': nowMs } = metadata;
  const held = new Set<IcebergSnapshot>();
  for (const [name, ref] of Object.entries(refs)) {
    const least = Number(ref['min-snapshots-to-keep'] ?? (name === 'main' ? 0 : 1));
    // As with the table's own setting, age alone would not bound the cost of commits to `main`.
    const sinceMs = nowMs - Number((name === 'main' ? undefined : ref['max-snapshot-age-ms']) ?? -Infinity);
    let newer = 0;
    for (const snapshot of lineOf(metadata, snapshotWithId(metadata, ref['snapshot-id']))) {
      if (newer++ >= least && snapshot['timestamp-ms'] < sinceMs) break;
      held.add(snapshot);
    }
  }
  return held;
}

/** Writes that wait for their audit. No ref names them, and until they are published their rows are nowhere else. */
function stagedWrites(metadata: TableMetadata): IcebergSnapshot[] {
  const audited = metadata.snapshots.filter(({ summary }) => summary['wap.id'] !== undefined);
  const published = new Set(audited.length > 0 ? lineOf(metadata, currentSnapshot(metadata)) : []);
  return audited.filter((each) => !published.has(each));
}

function newestFirst({ snapshots }: TableMetadata): IcebergSnapshot[] {
  return snapshots.toReversed().sort((a, b) => b['sequence-number'] - a['sequence-number']);
}

/** Those that a tag or a branch holds, and all from the oldest one that has been current since the cutoff. */
function retainedSnapshots(metadata: TableMetadata, cutoffMs: number): IcebergSnapshot[] {
  const all = newestFirst(metadata);
  const recent = all.filter((each) => each['timestamp-ms'] >= cutoffMs);
  const wanted = new Set([
    metadata['current-snapshot-id'],
    ...recent.flatMap((each) => [each['snapshot-id'], each['parent-snapshot-id']]),
  ]);
  const count = Math.max(
    snapshotLimits(metadata.properties).least,
    all.findLastIndex((each) => wanted.has(each['snapshot-id'])) + 1,
  );
  const held = heldByRefs(metadata);
  return all.filter((each, newer) => newer < count || held.has(each));
}

/** For a commit that adds one snapshot. */
export function planExpiry(
  metadata: TableMetadata,
  isOwnTable: boolean,
  forgetsBeforeMs: number | undefined,
): Long[] {
  const {
    mayExpire,
    least,
    most = MAX_SNAPSHOTS[isOwnTable ? 'ownTable' : 'othersTable'],
  } = snapshotLimits(metadata.properties);
  if (!mayExpire) return [];
  const retained = new Set(
    forgetsBeforeMs === undefined ? metadata.snapshots : retainedSnapshots(metadata, forgetsBeforeMs),
  );
  const held = new Set([...heldByRefs(metadata), ...stagedWrites(metadata)]);
  return newestFirst(metadata)
    .filter((each, newer) => !retained.has(each) || (newer + 1 >= Math.max(least, most) && !held.has(each)))
    .map((each) => each['snapshot-id']);
}

/** All that the retained snapshots consist of, and the files that were removed after the cutoff. */
export async function* retainedFiles(
  manifests: ManifestStore,
  metadata: TableMetadata,
  cutoffMs: number,
): AsyncIterable<StoredFile> {
  const { store, retry } = manifests;
  if (!snapshotLimits(metadata.properties).mayExpire) {
    throw new WeirError(
      'usage',
      'gc_disabled',
      `${store.location} sets gc.enabled to false, so nothing may delete its files`,
      {
        hint: 'Another table may share them. Set vacuum: false, or remove the property.',
      },
    );
  }
  const fileAt = (uri: string): StoredFile => ({ path: manifests.pathOf(uri) });
  const snapshots = retainedSnapshots(metadata, cutoffMs);
  const recent = new Set(
    snapshots.filter((each) => each['timestamp-ms'] > cutoffMs).map((each) => each['snapshot-id']),
  );
  const all = new Map<string, ManifestFile>();
  for (const snapshot of snapshots) {
    yield fileAt(snapshot['manifest-list']);
    for (const manifest of await manifests.manifestsOf(snapshot)) all.set(manifest.manifest_path, manifest);
  }
  for (const each of [...(metadata.statistics ?? []), ...(metadata['partition-statistics'] ?? [])])
    yield fileAt(each['statistics-path']);

  const namedIn = (bytes: Uint8Array, isWanted: (entry: ManifestEntry) => boolean): string[] =>
    decodeAvro<ManifestEntry>(bytes)
      .records.filter(isWanted)
      .map((entry) => entry.data_file.file_path);
  const reads = Array.from(all, ([uri, { added_snapshot_id: id }]) => async () => [
    uri,
    ...(await manifests.read(uri, (bytes) => namedIn(bytes, (entry) => isLive(entry) || recent.has(id)))),
  ]);
  const removals = await retry(async () => {
    const keys: string[] = [];
    for await (const { key, modifiedMs } of store.list(REMOVALS_PREFIX))
      if (modifiedMs > cutoffMs) keys.push(key);
    return keys;
  });
  for (const key of removals) {
    reads.push(async () => {
      const bytes = await manifests.reader.get(key);
      return bytes ? namedIn(bytes, (entry) => !isLive(entry)) : [];
    });
  }
  for (let start = 0; start < reads.length; start += READS_AT_ONCE) {
    for (const uris of await mapLimited(reads.slice(start, start + READS_AT_ONCE), READS_AT_ONCE, (read) =>
      read(),
    ))
      yield* uris.map(fileAt);
  }
}
