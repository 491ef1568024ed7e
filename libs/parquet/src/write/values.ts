/** A leaf's values in the kernel's memory: their PLAIN encoding, their dictionary and their extremes. */
import {
  type BitColumn,
  type BytesColumn,
  bitmapBytes,
  bytesPerRow,
  type ColumnType,
  type FixedColumn,
  rowsWithValues,
} from '@weir/columns';
import { PHYSICAL } from '../metadata.ts';
import { AS_BITS, AS_BYTES, AS_DOUBLE, AS_FLOAT, AS_INT32, AS_INT64, AS_INT128 } from './kernel/contract.ts';
import { type Address, type Kernel, withKernel } from './kernel/kernel.ts';
import { decimalBytes, physicalTypeOf } from './schema.ts';

export type LeafColumn = FixedColumn | BytesColumn | BitColumn;

export interface ExtremeRows {
  readonly minRow: number;
  readonly maxRow: number;
}

/** Its methods take the address of some rows, which ascend, and their number. */
export class Values {
  private readonly physicalType: number;
  private readonly order: number;
  private readonly data: Address;
  private readonly offsets: Address = 0;
  /** Of a number: the bytes of a row here, and of a value in the file. A decimal that fits a word starts with it. */
  private readonly stride: number = 0;
  private readonly width: number = 0;

  constructor(
    private readonly kernel: Kernel,
    readonly column: LeafColumn,
    type: ColumnType,
  ) {
    const { length } = column;
    this.physicalType = physicalTypeOf(type);
    this.order = orderOf(column);
    if (column.layout === 'bits') this.data = kernel.copyBytes(column.bits, bitmapBytes(length));
    else if (column.layout === 'bytes') {
      this.data = kernel.copyBytes(column.bytes, column.offsets[length]!);
      this.offsets = kernel.copyWords(column.offsets, length + 1);
    } else {
      const { values } = column;
      const isSmall = values instanceof Int8Array || values instanceof Int16Array;
      this.stride = isSmall ? 4 : bytesPerRow(column);
      this.data = isSmall ? kernel.copyWords(values, length) : kernel.copyBytes(values, length * this.stride);
      const isLong = this.physicalType === PHYSICAL.int64 || this.physicalType === PHYSICAL.double;
      const isWide = type.kind === 'decimal' && this.physicalType === PHYSICAL.fixedBytes;
      this.width = isWide ? decimalBytes(type) : isLong ? 8 : 4;
    }
  }

  plainBytes(rows: Address, count: number): number {
    if (this.order === AS_BYTES) return 4 * count + this.kernel.loops.spanOf(this.offsets, rows, count);
    return this.order === AS_BITS ? bitmapBytes(count) : this.width * count;
  }

  /** `target` has room for their `plainBytes`. */
  writePlain(target: Address, rows: Address, count: number): void {
    const { loops } = this.kernel;
    if (count === 0) return;
    if (this.order === AS_BYTES) loops.writeStrings(target, this.data, this.offsets, rows, count);
    else if (this.order === AS_BITS) loops.writeBits(target, this.data, rows, count);
    else if (this.physicalType === PHYSICAL.fixedBytes)
      loops.writeDecimals(target, this.data, this.width, rows, count);
    else loops.writeWords(target, this.data, this.stride, this.width, rows, count);
  }

  /** Stores each row's place in the kernel's `dictionaryRows`, and returns their number: 0 if no dictionary pays. */
  index(indexes: Address, rows: Address, count: number): number {
    const { loops } = this.kernel;
    if (count === 0 || this.order === AS_BITS || this.physicalType === PHYSICAL.fixedBytes) return 0;
    return this.order === AS_BYTES
      ? loops.indexStrings(indexes, this.data, this.offsets, rows, count)
      : loops.indexWords(indexes, this.data, this.stride, this.width, rows, count);
  }

  /** There is at least one row. NaN counts as greatest. */
  extremes(rows: Address, count: number): ExtremeRows {
    const { loops } = this.kernel;
    loops.findExtremes(this.order, this.data, this.offsets, rows, count);
    return { minRow: loops.minRow(), maxRow: loops.maxRow() };
  }
}

function orderOf(column: LeafColumn): number {
  if (column.layout !== 'fixed') return column.layout === 'bits' ? AS_BITS : AS_BYTES;
  const { values } = column;
  if (values instanceof BigInt64Array) return column.type.kind === 'decimal' ? AS_INT128 : AS_INT64;
  return values instanceof Float64Array ? AS_DOUBLE : values instanceof Float32Array ? AS_FLOAT : AS_INT32;
}

/** Where the least and greatest values are. In a column of nulls alone, both are its first row. */
export function findExtremes(column: LeafColumn): ExtremeRows {
  const rows = rowsWithValues(column);
  if (rows.length === 0) return { minRow: 0, maxRow: 0 };
  return withKernel((kernel) =>
    new Values(kernel, column, column.type).extremes(kernel.copyWords(rows, rows.length), rows.length),
  );
}
