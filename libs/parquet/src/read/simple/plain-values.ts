import { isUtf8 } from 'node:buffer';
import type { BytesColumn, Column, ColumnType } from '@weir/columns';
import { need } from './not-simple.ts';

const LENGTH_BYTES = 4;

/** From bytes that hold just so many values in Parquet's plain encoding. */
export function plainColumn(type: ColumnType, stored: Uint8Array, length: number): Column {
  const header = { type, length, nullCount: 0, validity: undefined };
  if (type.kind === 'string') return { layout: 'bytes', ...header, ...plainStrings(stored, length) };
  const Values = type.kind === 'integer' || type.kind === 'date' ? Int32Array : BigInt64Array;
  need(stored.length === length * Values.BYTES_PER_ELEMENT);
  // A copy, since the page's bytes are not aligned.
  return { layout: 'fixed', ...header, values: new Values(new Uint8Array(stored).buffer) };
}

function plainStrings(stored: Uint8Array, length: number): Pick<BytesColumn, 'offsets' | 'bytes'> {
  need(stored.length >= length * LENGTH_BYTES);
  const view = new DataView(stored.buffer, stored.byteOffset, stored.length);
  const offsets = new Int32Array(length + 1);
  const moved = new Uint8Array(stored);
  const totalBytes = stored.length - length * LENGTH_BYTES;
  for (let row = 0, end = 0; row < length; row++) {
    const start = end + (row + 1) * LENGTH_BYTES;
    const sizeBytes = view.getUint32(start - LENGTH_BYTES, true);
    // Strings are each valid if all are together, and none starts within a character.
    need(end + sizeBytes <= totalBytes && (sizeBytes === 0 || (stored[start]! & 0xc0) !== 0x80));
    moved.copyWithin(end, start, start + sizeBytes);
    end += sizeBytes;
    offsets[row + 1] = end;
  }
  const bytes = moved.subarray(0, totalBytes);
  need(offsets[length] === totalBytes && isUtf8(bytes));
  return { offsets, bytes };
}
