import { RowGroupJoiner } from '../reading/row-group-joiner.ts';
import { releaseBuffer } from '../release-buffer.ts';
import { type StringBounds, writeBounds } from './string-bounds.ts';

/**
 * Makes one Parquet file, in memory, from several with the same schema. The parts are used up: each must be the
 * whole of its own buffer. `bounds` are those that each part, of one row group, was written without.
 */
export function joinParquetFiles(
  files: readonly Uint8Array[],
  bounds: readonly StringBounds[] = [],
): Uint8Array {
  if (files.length === 1 && !bounds[0]?.size) return files[0]!;
  const joiner = new RowGroupJoiner();
  const pieces = files.map((file, i) =>
    joiner.append(file, (chunk) => bounds[i] && writeBounds(chunk, bounds[i])),
  );
  pieces.push(joiner.finish());

  // Not `Buffer.concat`, whose result may share a pooled buffer and so cannot be transferred.
  const joined = new Uint8Array(
    Buffer.allocUnsafeSlow(pieces.reduce((sum, piece) => sum + piece.length, 0)).buffer,
  );
  let at = 0;
  for (const [i, piece] of pieces.entries()) {
    joined.set(piece, at);
    at += piece.length;
    if (i < files.length) releaseBuffer(files[i]!.buffer);
  }
  return joined;
}
