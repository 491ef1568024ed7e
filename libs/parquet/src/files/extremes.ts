import {
  type BitColumn,
  type BytesColumn,
  bitAt,
  bytesPerRow,
  type FixedColumn,
  rowsWithValues,
  wordsOf,
} from '@weir/columns';

export interface ExtremeRows {
  readonly minRow: number;
  readonly maxRow: number;
}

/** Where the least and greatest values are among these rows, of which there is at least one. NaN counts as greatest. */
export function findExtremes(
  column: FixedColumn | BytesColumn | BitColumn,
  rows: Int32Array = rowsWithValues(column),
): ExtremeRows {
  // The loops get arrays: code that V8 has optimised for a column is thrown away when the last such column dies.
  if (column.layout === 'bytes') return byteExtremes(column.bytes, column.offsets, rows);
  if (column.layout === 'bits') return bitExtremes(column.bits, rows);
  const { values } = column;
  return values instanceof BigInt64Array
    ? wideExtremes(wordsOf(values), bytesPerRow(column) >>> 2, rows)
    : numberExtremes(values, rows);
}

function bitExtremes(bits: Uint8Array, rows: Int32Array): ExtremeRows {
  const first = rows[0]!;
  const isSet = bitAt(bits, first);
  const other = rows.find((row) => bitAt(bits, row) !== isSet) ?? first;
  return isSet ? { minRow: other, maxRow: first } : { minRow: first, maxRow: other };
}

function numberExtremes(values: ArrayLike<number>, rows: Int32Array): ExtremeRows {
  let minRow = rows[0]!;
  let maxRow = minRow;
  let min = values[minRow]!;
  let max = min;
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i]!;
    const value = values[row]!;
    if (value >= min && value <= max) continue;
    if (value < min) {
      min = value;
      minRow = row;
    } else if (value > max) {
      max = value;
      maxRow = row;
    } else return { minRow, maxRow: row };
  }
  return { minRow, maxRow };
}

function wideExtremes(words: Int32Array, width: number, rows: Int32Array): ExtremeRows {
  let minRow = rows[0]!;
  let maxRow = minRow;
  for (let i = 1; i < rows.length; i++) {
    const row = rows[i]!;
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

function byteExtremes(bytes: Uint8Array, offsets: Int32Array, rows: Int32Array): ExtremeRows {
  const first = rows[0]!;
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let minRow = first;
  let maxRow = first;
  let minLead = leadingWord(view, offsets[first]!, offsets[first + 1]!);
  let maxLead = minLead;
  for (let i = 1; i < rows.length; i++) {
    const row = rows[i]!;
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
