import type { AddFile } from '@weir/delta';

/** On a compacted file: when the newest of its sources was written, in epoch milliseconds. */
export const DATA_TIME_TAG = 'weir.dataTime';

/** When the file's newest rows entered the table. Compaction does not make data younger. */
export function dataTimeOf(file: AddFile): number {
  const tag = file.tags?.[DATA_TIME_TAG];
  return tag && /^\d+$/.test(tag) ? Number(tag) : file.modificationTime;
}

/** On a clustered file: its Z-order columns, as a JSON list. */
export const Z_ORDER_TAG = 'weir.zOrderBy';

export function totalBytes(files: readonly AddFile[]): number {
  return files.reduce((sum, file) => sum + file.size, 0);
}
