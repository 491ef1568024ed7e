import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { allocateLike, bitAt, bytesOf, bytesPerRow, isNullAt } from './buffers.ts';
import { createBuilder } from './builders.ts';
import type { Column, Value } from './column.ts';
import type { ColumnType } from './schema.ts';
import { takeRows } from './take.ts';

/** A leading U+FEFF is part of the value, not a mark to drop. */
const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });

export function decodeUtf8(bytes: Uint8Array, start: number, end: number): string {
  return utf8.decode(bytes.subarray(start, end));
}

export function columnFromValues(type: ColumnType, values: Iterable<Value>): Column {
  const builder = createBuilder(type);
  for (const value of values) builder.appendValue(value);
  return builder.finish();
}

export function nullColumn(type: ColumnType, length: number): Column {
  const builder = createBuilder(type);
  for (let row = 0; row < length; row++) builder.appendNull();
  return builder.finish();
}

export function repeatedColumn(type: ColumnType, value: Value, length: number): Column {
  const one = columnFromValues(type, [value]);
  if (one.layout !== 'fixed' || value === null) return takeRows(one, new Int32Array(length));
  const rowBytes = bytesPerRow(one);
  const values = allocateLike(one.values, (length * rowBytes) / one.values.BYTES_PER_ELEMENT);
  Buffer.from(values.buffer).fill(bytesOf(one.values).subarray(0, rowBytes));
  return { ...one, length, validity: undefined, values };
}

/** Joins one or more columns of the same type into fresh buffers. */
export function concatColumns(columns: readonly Column[]): Column {
  const builder = createBuilder(columns[0]!.type);
  for (const column of columns) builder.appendRange(column, 0, column.length);
  return builder.finish();
}

/** The value shares no memory with the column. */
export function valueAt(column: Column, row: number): Value {
  if (isNullAt(column, row)) return null;
  switch (column.layout) {
    case 'fixed': {
      if (column.type.kind !== 'decimal') return column.values[row]!;
      const words = column.values as BigInt64Array;
      return (words[2 * row + 1]! << 64n) | BigInt.asUintN(64, words[2 * row]!);
    }
    case 'bits':
      return bitAt(column.bits, row);
    case 'bytes': {
      const start = column.offsets[row]!;
      const end = column.offsets[row + 1]!;
      if (column.type.kind === 'string') return decodeUtf8(column.bytes, start, end);
      return new Uint8Array(column.bytes.subarray(start, end));
    }
    case 'struct':
      return column.children.map((child) => valueAt(child, row));
    case 'list':
      return mapRun(column.offsets, row, (i) => valueAt(column.elements, i));
    case 'map':
      return mapRun(column.offsets, row, (i) => [valueAt(column.keys, i), valueAt(column.values, i)]);
  }
}

function mapRun(offsets: Int32Array, row: number, read: (index: number) => Value): Value[] {
  const start = offsets[row]!;
  needMemory((offsets[row + 1]! - start) * OBJECT_BYTES);
  return Array.from({ length: offsets[row + 1]! - start }, (_, i) => read(start + i));
}
