import { concatenate, releaseBuffer } from '@weir/columns';
import { RowGroupJoiner } from '../read/row-group-joiner.ts';

/**
 * Makes one Parquet file, in memory, from several with the same schema. The parts are used up: each must be the
 * whole of its own buffer.
 */
export function joinParquetFiles(files: readonly Uint8Array[]): Uint8Array {
  if (files.length === 1) return files[0]!;
  const joiner = new RowGroupJoiner();
  const joined = concatenate([...files.map((file) => joiner.append(file)), joiner.finish()]);
  for (const file of files) releaseBuffer(file.buffer);
  return joined;
}
