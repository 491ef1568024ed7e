import { bitmapBytes, clearBit, grown } from './buffers.ts';
import type { Column, Value } from './column.ts';
import type { ColumnType } from './column-type.ts';

/** Small, since a wide table has many builders. */
export const INITIAL_ROWS = 16;

export type ColumnHeader = Pick<Column, 'type' | 'length' | 'nullCount' | 'validity'>;

/** A growable column whose buffers are reused from one `finish` to the next. */
export abstract class ColumnBuilder {
  length = 0;
  /** Nulls are listed rather than kept as bits, so appending a value does no work for validity. */
  private nullRows = new Int32Array(INITIAL_ROWS);
  private nullCount = 0;

  constructor(readonly type: ColumnType) {}

  appendNull(): void {
    this.markNull(this.length);
    this.appendPlaceholder();
  }

  /** The value must be of the builder's type and within its range. */
  appendValue(value: Value): void {
    if (value === null) this.appendNull();
    else this.appendPresent(value);
  }

  /** Copies rows `start` up to `end` of a column of the same type. */
  appendRange(column: Column, start: number, end: number): void {
    const { validity } = column;
    for (let first = start & ~7; validity && first < end; first += 8) {
      for (let nulls = ~validity[first >>> 3]! & 0xff; nulls !== 0; nulls &= nulls - 1) {
        const row = first + 31 - Math.clz32(nulls & -nulls);
        if (row >= start && row < end) this.markNull(this.length + row - start);
      }
    }
    this.copyRange(column, start, end);
  }

  /** Drops the rows from `length` on, and whatever an unfinished row has left in nested builders. */
  truncate(length: number): void {
    while (this.nullCount > 0 && this.nullRows[this.nullCount - 1]! >= length) this.nullCount--;
    this.length = length;
  }

  /** Hands over the rows and starts again. The column is valid until the next append. */
  abstract finish(): Column;

  protected abstract appendPlaceholder(): void;
  protected abstract appendPresent(value: NonNullable<Value>): void;
  protected abstract copyRange(column: Column, start: number, end: number): void;

  protected finishHeader(): ColumnHeader {
    const { type, length, nullCount } = this;
    let validity: Uint8Array | undefined;
    if (nullCount > 0) {
      validity = new Uint8Array(bitmapBytes(length)).fill(0xff);
      for (let i = 0; i < nullCount; i++) clearBit(validity, this.nullRows[i]!);
    }
    this.length = 0;
    this.nullCount = 0;
    return { type, length, nullCount, validity };
  }

  private markNull(row: number): void {
    if (this.nullCount === this.nullRows.length) this.nullRows = grown(this.nullRows, 0);
    this.nullRows[this.nullCount++] = row;
  }
}

/** A builder whose rows are runs of something else: bytes, elements or entries. */
export abstract class OffsetBuilder extends ColumnBuilder {
  protected offsets: Int32Array = new Int32Array(INITIAL_ROWS + 1);

  /** Where the next row's content begins. */
  get contentLength(): number {
    return this.offsets[this.length]!;
  }

  protected appendPlaceholder(): void {
    this.appendOffset(this.contentLength);
  }

  protected appendOffset(contentEnd: number): void {
    if (this.length + 1 === this.offsets.length) this.offsets = grown(this.offsets, 0);
    this.offsets[++this.length] = contentEnd;
  }

  protected copyOffsets(source: Int32Array, start: number, end: number): void {
    const needed = this.length + end - start + 1;
    if (needed > this.offsets.length) this.offsets = grown(this.offsets, needed);
    const { offsets } = this;
    const shift = this.contentLength - source[start]!;
    let length = this.length;
    for (let row = start + 1; row <= end; row++) offsets[++length] = source[row]! + shift;
    this.length = length;
  }
}
