import { bitmapBytes, grown, setBit, wordsOf } from './buffers.ts';
import type { BitColumn, BytesColumn, Column, FixedColumn, Value } from './column.ts';
import type { ColumnType } from './schema.ts';

/** Small, since a wide table has many builders. */
const INITIAL_ROWS = 16;

export type ColumnHeader = Pick<Column, 'type' | 'length' | 'nullCount' | 'validity'>;

/** A growable column whose buffers are reused from one `finish` to the next. */
export abstract class ColumnBuilder {
  length = 0;
  /** A bit is set for each null, so appending a value does no work for validity. */
  private nulls = new Uint8Array(bitmapBytes(INITIAL_ROWS));
  /** No row from this one on is marked. */
  private nullsEnd = 0;

  constructor(readonly type: ColumnType) {}

  appendNull(): void {
    this.reserveNulls(this.length + 1);
    setBit(this.nulls, this.length);
    this.appendPlaceholder();
  }

  /** The value must be of the builder's type and within its range. */
  appendValue(value: Value): void {
    if (value === null) this.appendNull();
    else this.appendPresent(value);
  }

  /** Copies rows `start` up to `end` of a column of the same type. */
  appendRange(column: Column, start: number, end: number): void {
    if (column.validity && end > start) {
      this.reserveNulls(this.length + end - start);
      addBits(this.nulls, this.length, column.validity, start, end, 0xff);
    }
    this.copyRange(column, start, end);
  }

  /** Drops the rows from `length` on, and whatever an unfinished row has left in nested builders. */
  truncate(length: number): void {
    if (this.nullsEnd > length) {
      clearBits(this.nulls, length, this.nullsEnd);
      this.nullsEnd = length;
    }
    this.length = length;
  }

  /** Hands over the rows and starts again. The column is valid until the next append. */
  abstract finish(): Column;

  protected abstract appendPlaceholder(): void;
  protected abstract appendPresent(value: NonNullable<Value>): void;
  protected abstract copyRange(column: Column, start: number, end: number): void;

  protected finishHeader(): ColumnHeader {
    const { type, length, nulls, nullsEnd } = this;
    const markedBytes = bitmapBytes(nullsEnd);
    let nullCount = 0;
    for (let i = 0; i < markedBytes; i++) nullCount += BIT_COUNTS[nulls[i]!]!;
    let validity: Uint8Array | undefined;
    if (nullCount > 0) {
      validity = new Uint8Array(bitmapBytes(length)).fill(0xff);
      for (let i = 0; i < markedBytes; i++) validity[i] = ~nulls[i]!;
      nulls.fill(0, 0, markedBytes);
    }
    this.length = this.nullsEnd = 0;
    return { type, length, nullCount, validity };
  }

  private reserveNulls(rows: number): void {
    if (rows >>> 3 >= this.nulls.length) this.nulls = grown(this.nulls, (rows >>> 3) + 1);
    this.nullsEnd = rows;
  }
}

const BIT_COUNTS = Uint8Array.from({ length: 256 }, (_, byte) => byte.toString(2).replaceAll('0', '').length);

/** Copies bits to where all are clear, from `at` on. A `flip` of 0xff inverts them. */
function addBits(
  target: Uint8Array,
  at: number,
  source: Uint8Array,
  start: number,
  end: number,
  flip: number,
): void {
  for (let from = start, to = at; from < end; ) {
    const count = Math.min(8 - (from & 7), end - from);
    const bits = (((source[from >>> 3]! ^ flip) >>> (from & 7)) & ((1 << count) - 1)) << (to & 7);
    target[to >>> 3]! |= bits;
    if (bits > 0xff) target[(to >>> 3) + 1]! |= bits >>> 8;
    from += count;
    to += count;
  }
}

/** Also clears the rest of the last byte. */
function clearBits(bits: Uint8Array, start: number, end: number): void {
  bits[start >>> 3]! &= (1 << (start & 7)) - 1;
  bits.fill(0, bitmapBytes(start), bitmapBytes(end));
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

type NumberValues = Int8Array | Int16Array | Int32Array | Float32Array | Float64Array;

/** Types whose values are JavaScript numbers: byte to integer, float, double and date. */
export class NumberBuilder extends ColumnBuilder {
  constructor(
    type: ColumnType,
    private values: NumberValues,
  ) {
    super(type);
  }

  append(value: number): void {
    if (this.length === this.values.length) this.values = grown(this.values, INITIAL_ROWS);
    this.values[this.length++] = value;
  }

  finish(): FixedColumn {
    return { layout: 'fixed', ...this.finishHeader(), values: this.values };
  }

  protected appendPlaceholder(): void {
    this.append(0);
  }

  protected appendPresent(value: number): void {
    this.append(value);
  }

  protected copyRange(column: FixedColumn, start: number, end: number): void {
    const length = this.length + end - start;
    if (length > this.values.length) this.values = grown(this.values, length);
    this.values.set((column.values as NumberValues).subarray(start, end), this.length);
    this.length = length;
  }
}

/** Types whose values are bigints: long and timestamps (64 bits) and decimal (128 bits). */
export class WideBuilder extends ColumnBuilder {
  private values = new BigInt64Array(INITIAL_ROWS);
  private words = wordsOf(this.values);
  private readonly wordsPerRow: number = this.type.kind === 'decimal' ? 4 : 2;

  /** Appends a safe integer without making a bigint. */
  appendSafe(value: number): void {
    const at = this.reserve(1);
    const { words } = this;
    words[at] = value;
    words[at + 1] = Math.floor(value / 2 ** 32);
    if (this.wordsPerRow === 4) words[at + 2] = words[at + 3] = value < 0 ? -1 : 0;
  }

  append(value: bigint): void {
    const at = this.reserve(1) >>> 1;
    this.values[at] = value;
    if (this.wordsPerRow === 4) this.values[at + 1] = value >> 64n;
  }

  finish(): FixedColumn {
    return { layout: 'fixed', ...this.finishHeader(), values: this.values };
  }

  protected appendPlaceholder(): void {
    this.appendSafe(0);
  }

  protected appendPresent(value: bigint): void {
    this.append(value);
  }

  protected copyRange(column: FixedColumn, start: number, end: number): void {
    const at = this.reserve(end - start);
    this.words.set(wordsOf(column.values).subarray(start * this.wordsPerRow, end * this.wordsPerRow), at);
  }

  /** Adds rows and returns the index of their first word. */
  private reserve(rows: number): number {
    const at = this.length * this.wordsPerRow;
    this.length += rows;
    const needed = this.length * this.wordsPerRow;
    if (needed > this.words.length) {
      this.values = grown(this.values, needed >>> 1);
      this.words = wordsOf(this.values);
    }
    return at;
  }
}

export class BitBuilder extends ColumnBuilder {
  private bits = new Uint8Array(bitmapBytes(INITIAL_ROWS));

  append(value: boolean): void {
    const row = this.length++;
    if (row === this.bits.length * 8) this.bits = grown(this.bits, 0);
    const { bits } = this;
    // No branch on the value, which the processor cannot predict.
    bits[row >>> 3] = (bits[row >>> 3]! & ~(1 << (row & 7))) | (+value << (row & 7));
  }

  finish(): BitColumn {
    return { layout: 'bits', ...this.finishHeader(), bits: this.bits };
  }

  protected appendPlaceholder(): void {
    this.append(false);
  }

  protected appendPresent(value: boolean): void {
    this.append(value);
  }

  protected copyRange(column: BitColumn, start: number, end: number): void {
    const length = this.length + end - start;
    if (length >>> 3 >= this.bits.length) this.bits = grown(this.bits, (length >>> 3) + 1);
    clearBits(this.bits, this.length, length);
    addBits(this.bits, this.length, column.bits, start, end, 0);
    this.length = length;
  }
}

const utf8 = new TextEncoder();

/** Below this, a loop copies faster than making a view for `set`. */
const SHORT_COPY_BYTES = 48;

/** Strings and binary. To write in place: `reserve`, fill `bytes` from `contentLength`, then `endRow`. */
export class BytesBuilder extends OffsetBuilder {
  bytes: Uint8Array = new Uint8Array(8 * INITIAL_ROWS);
  /** The same memory as `bytes`, for writing several at once. */
  view: DataView = new DataView(this.bytes.buffer);

  /** Makes room for a next row of up to `byteCount` bytes. */
  reserve(byteCount: number): void {
    const needed = this.contentLength + byteCount;
    if (needed <= this.bytes.length) return;
    this.bytes = grown(this.bytes, needed);
    this.view = new DataView(this.bytes.buffer);
  }

  endRow(contentEnd: number): void {
    this.appendOffset(contentEnd);
  }

  appendRepeated(value: Uint8Array, count: number): void {
    const start = this.contentLength;
    this.reserve(count * value.length);
    if (value.length > 0) Buffer.from(this.bytes.buffer, start, count * value.length).fill(value);
    for (let row = 1; row <= count; row++) this.appendOffset(start + row * value.length);
  }

  append(source: Uint8Array, start: number, end: number): void {
    this.endRow(this.copyBytes(source, start, end));
  }

  appendString(text: string): void {
    this.reserve(text.length * 3);
    const at = this.contentLength;
    this.endRow(at + utf8.encodeInto(text, this.bytes.subarray(at)).written);
  }

  finish(): BytesColumn {
    return { layout: 'bytes', ...this.finishHeader(), offsets: this.offsets, bytes: this.bytes };
  }

  protected appendPresent(value: string | Uint8Array): void {
    if (typeof value === 'string') this.appendString(value);
    else this.append(value, 0, value.length);
  }

  protected copyRange(column: BytesColumn, start: number, end: number): void {
    this.copyBytes(column.bytes, column.offsets[start]!, column.offsets[end]!);
    this.copyOffsets(column.offsets, start, end);
  }

  private copyBytes(source: Uint8Array, start: number, end: number): number {
    this.reserve(end - start);
    const { bytes } = this;
    const shift = this.contentLength - start;
    if (end - start > SHORT_COPY_BYTES) bytes.set(source.subarray(start, end), start + shift);
    else for (let i = start; i < end; i++) bytes[i + shift] = source[i]!;
    return end + shift;
  }
}
