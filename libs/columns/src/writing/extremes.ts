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
  let minLead = leadingWord(view, offsets[first]!, offsets[first + 1]!);
  let maxLead = minLead;
  for (let row = first + 1; row < length; row++) {
    if (validity !== undefined && !bitAt(validity, row)) continue;
    const start = offsets[row]!;
    const end = offsets[row + 1]!;
    // The first four bytes settle most comparisons.
    const lead = leadingWord(view, start, end);
    if (lead <= minLead && compareBytes(view, start, end, offsets[minRow]!, offsets[minRow + 1]!) < 0) {
      minRow = row;
      minLead = lead;
    } else if (
      lead >= maxLead &&
      compareBytes(view, start, end, offsets[maxRow]!, offsets[maxRow + 1]!) > 0
    ) {
      maxRow = row;
      maxLead = lead;
    }
  }
  return { minRow, maxRow };
}

/** The first four bytes, padded with zeros, as a signed integer that sorts as they do. */
function leadingWord(view: DataView, start: number, end: number): number {
  let word = 0;
  if (end - start >= 4) word = view.getInt32(start);
  else for (let at = start; at < end; at++) word |= view.getUint8(at) << (24 - 8 * (at - start));
  return word ^ -0x80000000;
}

function compareBytes(view: DataView, a: number, endA: number, b: number, endB: number): number {
  const shared = Math.min(endA - a, endB - b);
  let i = 0;
  for (; i + 4 <= shared; i += 4) {
    const wordA = view.getUint32(a + i);
    const wordB = view.getUint32(b + i);
    if (wordA !== wordB) return wordA < wordB ? -1 : 1;
  }
  for (; i < shared; i++) {
    const difference = view.getUint8(a + i) - view.getUint8(b + i);
    if (difference !== 0) return difference;
  }
  return endA - a - (endB - b);
}
