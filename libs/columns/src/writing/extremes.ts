import { bitAt, bytesPerRow, wordsOf } from '../buffers.ts';
import type { BytesColumn, FixedColumn } from '../column.ts';

export interface ExtremeRows {
  readonly minRow: number;
  readonly maxRow: number;
}

/** Where the least and greatest values are, in a column that has at least one. NaN counts as greatest. */
export function findExtremes(column: FixedColumn | BytesColumn): ExtremeRows {
  let first = 0;
  while (column.validity && !bitAt(column.validity, first)) first++;
  if (column.layout === 'bytes') return byteExtremes(column, first);
  return column.values instanceof BigInt64Array ? wideExtremes(column, first) : numberExtremes(column, first);
}

function numberExtremes({ values, validity, length }: FixedColumn, first: number): ExtremeRows {
  let minRow = first;
  let maxRow = first;
  let min = values[first]!;
  let max = min;
  for (let row = first; row < length; row++) {
    const value = values[row]!;
    if ((value >= min && value <= max) || (validity && !bitAt(validity, row))) continue;
    if (value < min) [min, minRow] = [value, row];
    else if (value > max) [max, maxRow] = [value, row];
    else return { minRow, maxRow: row };
  }
  return { minRow, maxRow };
}

function wideExtremes(column: FixedColumn, first: number): ExtremeRows {
  const { validity, length } = column;
  const words = wordsOf(column.values);
  const width = bytesPerRow(column) >>> 2;
  let minRow = first;
  let maxRow = first;
  for (let row = first + 1; row < length; row++) {
    if (validity && !bitAt(validity, row)) continue;
    if (wordsBefore(words, maxRow * width, row * width, width)) maxRow = row;
    else if (wordsBefore(words, row * width, minRow * width, width)) minRow = row;
  }
  return { minRow, maxRow };
}

/** Two's complement: only the highest word has a sign. */
function wordsBefore(words: Int32Array, a: number, b: number, width: number): boolean {
  let word = width - 1;
  if (words[a + word] !== words[b + word]) return words[a + word]! < words[b + word]!;
  do word--;
  while (word > 0 && words[a + word] === words[b + word]);
  return (words[a + word]! ^ -0x80000000) < (words[b + word]! ^ -0x80000000);
}

function byteExtremes({ bytes, offsets, validity, length }: BytesColumn, first: number): ExtremeRows {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let minRow = first;
  let maxRow = first;
  for (let row = first + 1; row < length; row++) {
    if (validity && !bitAt(validity, row)) continue;
    if (bytesBefore(view, offsets, row, minRow)) minRow = row;
    else if (bytesBefore(view, offsets, maxRow, row)) maxRow = row;
  }
  return { minRow, maxRow };
}

function bytesBefore(view: DataView, offsets: Int32Array, rowA: number, rowB: number): boolean {
  const a = offsets[rowA]!;
  const b = offsets[rowB]!;
  const lengthA = offsets[rowA + 1]! - a;
  const lengthB = offsets[rowB + 1]! - b;
  const shared = Math.min(lengthA, lengthB);
  let i = 0;
  while (i + 4 <= shared && view.getInt32(a + i, true) === view.getInt32(b + i, true)) i += 4;
  for (; i < shared; i++) {
    const difference = view.getUint8(a + i) - view.getUint8(b + i);
    if (difference !== 0) return difference < 0;
  }
  return lengthA < lengthB;
}
