import { allocateLike, bitAt, bitmapBytes, bytesPerRow, setBit, wordsOf } from './buffers.ts';
import type { BytesColumn, Column, FixedColumn, FixedValues } from './column.ts';
import type { ColumnHeader } from './column-builder.ts';

const STEP_BYTES = 16;
/** A column's own bytes may be a `Buffer`. */
const PLAIN_BYTES = new Uint8Array();

export type RowIndexes = Int32Array | Uint32Array;

/** The rows at `indexes`, in that order and in fresh buffers. A negative index gives a null. */
export function takeRows(column: Column, indexes: RowIndexes): Column {
  const header = takeHeader(column, indexes);
  switch (column.layout) {
    case 'fixed':
      return { layout: 'fixed', ...header, values: takeFixed(column, indexes) };
    case 'bits':
      return { layout: 'bits', ...header, bits: takeBits(column.bits, indexes) };
    case 'bytes': {
      const offsets = takeOffsets(column.offsets, indexes);
      return { layout: 'bytes', ...header, offsets, bytes: takeBytes(column, indexes, offsets) };
    }
    case 'struct':
      return {
        layout: 'struct',
        ...header,
        children: column.children.map((c) => takeRows(c, indexes)),
      };
    case 'list': {
      const offsets = takeOffsets(column.offsets, indexes);
      const content = contentIndexes(column.offsets, indexes, offsets);
      return { layout: 'list', ...header, offsets, elements: takeRows(column.elements, content) };
    }
    case 'map': {
      const offsets = takeOffsets(column.offsets, indexes);
      const content = contentIndexes(column.offsets, indexes, offsets);
      const keys = takeRows(column.keys, content);
      return { layout: 'map', ...header, offsets, keys, values: takeRows(column.values, content) };
    }
  }
}

function takeHeader(column: Column, indexes: RowIndexes): ColumnHeader {
  const { length } = indexes;
  const given = column.validity;
  if (given === undefined && !hasNegative(indexes))
    return { type: column.type, length, nullCount: 0, validity: given };
  const validity = new Uint8Array(bitmapBytes(length));
  let nullCount = 0;
  for (let i = 0; i < length; i++) {
    const row = indexes[i]!;
    if (row < 0 || (given !== undefined && !bitAt(given, row))) nullCount++;
    else setBit(validity, i);
  }
  return { type: column.type, length, nullCount, validity: nullCount > 0 ? validity : undefined };
}

function hasNegative(indexes: RowIndexes): boolean {
  let signs = 0;
  for (let i = 0; i < indexes.length; i++) signs |= indexes[i]!;
  return signs < 0;
}

function takeFixed(column: FixedColumn, indexes: RowIndexes): FixedValues {
  const width = bytesPerRow(column);
  const values = allocateLike(column.values, (indexes.length * width) / column.values.BYTES_PER_ELEMENT);
  if (width < 4) {
    for (let i = 0; i < indexes.length; i++) values[i] = column.values[indexes[i]!] ?? 0;
    return values;
  }
  const source = wordsOf(column.values);
  const target = wordsOf(values);
  const words = width >>> 2;
  for (let i = 0; i < indexes.length; i++) {
    const row = indexes[i]!;
    if (row < 0) continue;
    for (let word = 0; word < words; word++) target[i * words + word] = source[row * words + word]!;
  }
  return values;
}

function takeBits(source: Uint8Array, indexes: RowIndexes): Uint8Array {
  const bits = new Uint8Array(bitmapBytes(indexes.length));
  for (let i = 0; i < indexes.length; i++) {
    if (indexes[i]! >= 0 && bitAt(source, indexes[i]!)) setBit(bits, i);
  }
  return bits;
}

function takeOffsets(source: Int32Array, indexes: RowIndexes): Int32Array {
  const offsets = allocateLike(source, indexes.length + 1);
  for (let i = 0, end = 0; i < indexes.length; i++) {
    const row = indexes[i]!;
    if (row >= 0) end += source[row + 1]! - source[row]!;
    offsets[i + 1] = end;
  }
  return offsets;
}

function takeBytes(column: BytesColumn, indexes: RowIndexes, offsets: Int32Array): Uint8Array {
  // Whole steps are copied, and the next row overwrites what ran over: that spares a loop for each row's tail.
  const bytes = allocateLike(PLAIN_BYTES, offsets[indexes.length]! + STEP_BYTES);
  const sourceOffsets = column.offsets;
  const lastSafeEnd = column.bytes.length - STEP_BYTES;
  const target = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const source = new DataView(column.bytes.buffer, column.bytes.byteOffset, column.bytes.length);
  for (let i = 0; i < indexes.length; i++) {
    let at = offsets[i]!;
    const end = offsets[i + 1]!;
    if (at === end) continue;
    const shift = sourceOffsets[indexes[i]!]! - at;
    if (end + shift > lastSafeEnd) for (; at < end; at++) bytes[at] = source.getUint8(at + shift);
    for (; at < end; at += STEP_BYTES) {
      target.setInt32(at, source.getInt32(at + shift, true), true);
      target.setInt32(at + 4, source.getInt32(at + shift + 4, true), true);
      target.setInt32(at + 8, source.getInt32(at + shift + 8, true), true);
      target.setInt32(at + 12, source.getInt32(at + shift + 12, true), true);
    }
  }
  return bytes.subarray(0, -STEP_BYTES);
}

/** The indexes of the elements that belong to the chosen rows. */
function contentIndexes(source: Int32Array, indexes: RowIndexes, offsets: Int32Array): Int32Array {
  const content = allocateLike(offsets, offsets[indexes.length]!);
  for (let i = 0; i < indexes.length; i++) {
    const start = offsets[i]!;
    for (let at = start; at < offsets[i + 1]!; at++) content[at] = source[indexes[i]!]! + at - start;
  }
  return content;
}

let counting = new Int32Array(0);

/** 0, 1, 2 and so on. Shared, so never write to it. */
export function rowNumbers(length: number): Int32Array {
  if (length > counting.length) {
    const longer = new Int32Array(Math.max(length, 2 * counting.length));
    for (let row = 0; row < longer.length; row++) longer[row] = row;
    counting = longer;
  }
  return counting.subarray(0, length);
}

export function rowsWithValues({ length, validity }: Column): Int32Array {
  return validity ? rowNumbers(length).filter((row) => bitAt(validity, row)) : rowNumbers(length);
}

export function nullsAmong({ validity }: Column, rows: Int32Array): number {
  if (!validity) return 0;
  let count = rows.length;
  for (let i = 0; i < rows.length; i++) count -= +bitAt(validity, rows[i]!);
  return count;
}
