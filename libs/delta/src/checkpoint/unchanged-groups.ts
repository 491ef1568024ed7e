/**
 * Between two checkpoints of a large table few files change. A row group of adds, or of tombstones, that no later
 * commit touches goes into the next checkpoint as it is, and only what identifies its files is decoded.
 */

import { type Field, parseColumnType, valueAt } from '@weir/columns';
import { readParquet, sourceOfBytes, splitParquetFile } from '@weir/parquet';
import { isTransient } from '@weir/runtime';
import { comparablePath } from '@weir/table';
import type { LogReader } from '../log/log-reader.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';

/** A row group is encoded in one stretch, so these bound its memory and how long it keeps the thread. */
export const ROWS_PER_GROUP = 2000;
export const STATS_BYTES_PER_GROUP: number = 4 * 2 ** 20;

const ADD_FIELDS: readonly Field[] = [
  { name: 'add', type: parseColumnType('struct<path: string>'), nullable: true },
];

const REMOVE_FIELDS: readonly Field[] = [
  {
    name: 'remove',
    type: parseColumnType(
      'struct<path: string, deletionTimestamp: long, deletionVector: struct<pathOrInlineDv: string>>',
    ),
    nullable: true,
  },
];

export interface UnchangedGroup {
  /** A Parquet file of its own. */
  readonly bytes: Uint8Array;
  readonly rowCount: number;
  readonly addCount: number;
}

/** By a data file's path: the places of the vectors that commits have named it with. */
type Touched = Map<string, Set<string | undefined>>;

/** By their place in the snapshot's checkpoint. `model` gives a file with the new checkpoint's schema. */
export async function unchangedGroups(
  reader: LogReader,
  { segment }: LogSnapshot,
  expiredBeforeMs: number,
  model: () => Uint8Array,
): Promise<Map<number, UnchangedGroup>> {
  const groups = new Map<number, UnchangedGroup>();
  const [file, ...more] = segment.checkpoint?.parts ?? [];
  if (file === undefined || more.length > 0 || file.sizeBytes < 2 ** 15) return groups;
  const touched: Touched = new Map();
  for await (const { actions } of reader.entries(segment.commits)) {
    for (const { path, deletionVector } of actions.flatMap(({ add, remove }) => add ?? remove ?? [])) {
      const vectors = touched.get(comparablePath(path)) ?? new Set();
      touched.set(comparablePath(path), vectors.add(deletionVector?.pathOrInlineDv));
    }
  }
  const read = (start: number, end: number): Promise<Uint8Array> => reader.bytes(file, { start, end });
  try {
    const parts = await splitParquetFile({ name: file.key, sizeBytes: file.sizeBytes, read }, model());
    for (const [index, { rowCount, uncompressedBytes, fetch }] of parts.entries()) {
      // Small groups are encoded again, together, so that they do not pile up.
      if (rowCount < ROWS_PER_GROUP / 2 && uncompressedBytes < STATS_BYTES_PER_GROUP / 2) continue;
      const bytes = await fetch();
      if (await holdsOnlyAddsOutside(touched, bytes))
        groups.set(index, { bytes, rowCount, addCount: rowCount });
      else if (await holdsOnlyTombstonesOutside(touched, bytes, expiredBeforeMs))
        groups.set(index, { bytes, rowCount, addCount: 0 });
      await reader.pause();
    }
  } catch (error) {
    if (isTransient(error)) throw error;
    // The ordinary reader takes any kind of checkpoint, and knows what to do about a damaged one.
    return new Map();
  }
  // Another engine may have overwritten the checkpoint between two reads.
  await reader.assertUnchanged(file);
  return groups;
}

async function holdsOnlyAddsOutside(paths: Touched, bytes: Uint8Array): Promise<boolean> {
  for await (const { columns, length } of readParquet(sourceOfBytes('checkpoint', bytes), ADD_FIELDS)) {
    for (let row = 0; row < length; row++) {
      const path = (valueAt(columns[0]!, row) as readonly unknown[] | null)?.[0];
      if (typeof path !== 'string' || paths.has(comparablePath(path))) return false;
    }
  }
  return true;
}

/** Expired tombstones do no harm, so they stay until the whole group has expired. */
async function holdsOnlyTombstonesOutside(
  paths: Touched,
  bytes: Uint8Array,
  expiredBeforeMs: number,
): Promise<boolean> {
  let isExpired = true;
  for await (const { columns, length } of readParquet(sourceOfBytes('checkpoint', bytes), REMOVE_FIELDS)) {
    for (let row = 0; row < length; row++) {
      const remove = valueAt(columns[0]!, row) as [string | null, bigint | null, [string] | null] | null;
      if (typeof remove?.[0] !== 'string' || paths.get(comparablePath(remove[0]))?.has(remove[2]?.[0]))
        return false;
      isExpired &&= (remove[1] ?? 0n) < expiredBeforeMs;
    }
  }
  return !isExpired;
}
