import type { AddFile } from '@weir/delta';

/** On a compacted file: when the newest of its sources was written, in epoch milliseconds. */
export const DATA_TIME_TAG = 'weir.dataTime';

/** When the file's newest rows entered the table. Compaction does not make data younger. */
export function dataTimeOf(file: AddFile): number {
  const tag = file.tags?.[DATA_TIME_TAG];
  return tag && /^\d+$/.test(tag) ? Number(tag) : file.modificationTime;
}
