/**
 * Between two checkpoints of a large table few files change. A row group of adds that no later commit touches
 * goes into the next checkpoint as it is, and only its paths are decoded.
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

const PATH_FIELDS: readonly Field[] = [
  { name: 'add', type: parseColumnType('struct<path: string>'), nullable: true },
];

export interface UnchangedGroup {
  /** A Parquet file of its own. */
  readonly bytes: Uint8Array;
  readonly rowCount: number;
}

/** By their place in the snapshot's checkpoint. `model` gives a file with the new checkpoint's schema. */
export async function unchangedGroups(
  reader: LogReader,
  { segment }: LogSnapshot,
  model: () => Uint8Array,
): Promise<Map<number, UnchangedGroup>> {
  const groups = new Map<number, UnchangedGroup>();
  const [file, ...more] = segment.checkpoint?.parts ?? [];
  if (file === undefined || more.length > 0 || file.sizeBytes < 2 ** 15) return groups;
  const touched = new Set<string>();
  for await (const { actions } of reader.entries(segment.commits)) {
    for (const { add, remove } of actions)
      if (add ?? remove) touched.add(comparablePath((add ?? remove)!.path));
  }
  const read = (start: number, end: number): Promise<Uint8Array> => reader.bytes(file, { start, end });
  try {
    const parts = await splitParquetFile({ name: file.key, sizeBytes: file.sizeBytes, read }, model());
    for (const [index, { rowCount, uncompressedBytes, fetch }] of parts.entries()) {
      // Small groups are encoded again, together, so that they do not pile up.
      if (rowCount < ROWS_PER_GROUP / 2 && uncompressedBytes < STATS_BYTES_PER_GROUP / 2) continue;
      const bytes = await fetch();
      if (await holdsOnlyAddsOutside(touched, bytes)) groups.set(index, { bytes, rowCount });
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

async function holdsOnlyAddsOutside(paths: ReadonlySet<string>, bytes: Uint8Array): Promise<boolean> {
  for await (const { columns, length } of readParquet(sourceOfBytes('checkpoint', bytes), PATH_FIELDS)) {
    for (let row = 0; row < length; row++) {
      const path = (valueAt(columns[0]!, row) as readonly unknown[] | null)?.[0];
      if (typeof path !== 'string' || paths.has(comparablePath(path))) return false;
    }
  }
  return true;
}
