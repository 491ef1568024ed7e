/** A leaf's values in the form of their physical type, and their PLAIN encoding. */
import { type BytesColumn, bitAt, bitmapBytes, bytesOf, wordsOf } from '@weir/columns';
import type { ByteSink } from '../byte-sink.ts';
import { PHYSICAL } from '../metadata.ts';
import { decimalBytes, physicalTypeOf } from './schema.ts';
import type { Leaf } from './shred.ts';

/** Numbers of one or two words. A decimal that fits them has them at the start of its four. */
export interface Words {
  readonly kind: 'words';
  /** Bytes and shorts become words as they are read. */
  readonly words: Int32Array | Int16Array | Int8Array;
  readonly wordsPerRow: number;
  readonly wordsPerValue: number;
}

export interface Strings extends Pick<BytesColumn, 'bytes' | 'offsets'> {
  readonly kind: 'strings';
  readonly view: DataView;
}

export type Values =
  | Words
  | Strings
  | { readonly kind: 'bits'; readonly bits: Uint8Array }
  | { readonly kind: 'decimals'; readonly bytes: Uint8Array; readonly bytesPerValue: number };

const DECIMAL_BYTES = 16;
const COPY_STEP_BYTES = 8;
/** Up to this length, a loop copies faster than making a view for `set`. */
const SHORT_STRING_BYTES = 160;

export function valuesOf({ type, column }: Leaf): Values {
  if (column.layout === 'bits') return { kind: 'bits', bits: column.bits };
  if (column.layout === 'bytes') {
    const { bytes, offsets } = column;
    return {
      kind: 'strings',
      bytes,
      offsets,
      view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length),
    };
  }
  const physicalType = physicalTypeOf(type);
  if (type.kind === 'decimal' && physicalType === PHYSICAL.fixedBytes) {
    return { kind: 'decimals', bytes: bytesOf(column.values), bytesPerValue: decimalBytes(type) };
  }
  const wordsPerValue = physicalType === PHYSICAL.int64 || physicalType === PHYSICAL.double ? 2 : 1;
  const wordsPerRow = column.type.kind === 'decimal' ? DECIMAL_BYTES / 4 : wordsPerValue;
  const { values } = column;
  const words = values instanceof Int8Array || values instanceof Int16Array ? values : wordsOf(values);
  return { kind: 'words', words, wordsPerRow, wordsPerValue };
}

export function plainByteLength(values: Values, rows: Int32Array): number {
  if (values.kind === 'words') return 4 * values.wordsPerValue * rows.length;
  if (values.kind === 'bits') return bitmapBytes(rows.length);
  if (values.kind === 'decimals') return values.bytesPerValue * rows.length;
  const { offsets } = values;
  let byteCount = 0;
  for (let i = 0; i < rows.length; i++) byteCount += 4 + offsets[rows[i]! + 1]! - offsets[rows[i]!]!;
  return byteCount;
}

/** The rows ascend. */
export function writePlain(sink: ByteSink, values: Values, rows: Int32Array): void {
  if (rows.length === 0) return;
  sink.reserve(plainByteLength(values, rows) + COPY_STEP_BYTES);
  if (values.kind === 'words') writeWords(sink, values, rows);
  else if (values.kind === 'strings') writeStrings(sink, values, rows);
  else if (values.kind === 'bits') writeBits(sink, values.bits, rows);
  else writeDecimals(sink, values.bytes, values.bytesPerValue, rows);
}

function writeWords(sink: ByteSink, { words, wordsPerRow, wordsPerValue }: Words, rows: Int32Array): void {
  const [first, end] = [rows[0]!, rows.at(-1)! + 1];
  if (words instanceof Int32Array && wordsPerRow === wordsPerValue && end - first === rows.length) {
    sink.write(bytesOf(words.subarray(first * wordsPerRow, end * wordsPerRow)));
    return;
  }
  const { view } = sink;
  let at = sink.length;
  for (let i = 0; i < rows.length; i++, at += 4 * wordsPerValue) {
    const word = rows[i]! * wordsPerRow;
    view.setInt32(at, words[word]!, true);
    if (wordsPerValue === 2) view.setInt32(at + 4, words[word + 1]!, true);
  }
  sink.length = at;
}

function writeStrings(sink: ByteSink, { bytes, view, offsets }: Strings, rows: Int32Array): void {
  // Words are copied two at a time, past the end of a string, and the next string overwrites the excess.
  const lastSafeEnd = bytes.length - COPY_STEP_BYTES;

  const target = sink.view;
  let at = sink.length;
  for (let i = 0; i < rows.length; i++) {
    const start = offsets[rows[i]!]!;
    const end = offsets[rows[i]! + 1]!;
    target.setInt32(at, end - start, true);
    const shift = at + 4 - start;
    at = end + shift;
    if (end - start > SHORT_STRING_BYTES || end > lastSafeEnd) {
      sink.bytes.set(bytes.subarray(start, end), start + shift);
      continue;
    }
    for (let from = start; from < end; from += COPY_STEP_BYTES) {
      target.setInt32(from + shift, view.getInt32(from, true), true);
      target.setInt32(from + shift + 4, view.getInt32(from + 4, true), true);
    }
  }
  sink.length = at;
}

function writeBits(sink: ByteSink, bits: Uint8Array, rows: Int32Array): void {
  for (let first = 0; first < rows.length; first += 8) {
    const count = Math.min(8, rows.length - first);
    let byte = 0;
    for (let i = 0; i < count; i++) byte |= +bitAt(bits, rows[first + i]!) << i;
    sink.writeByte(byte);
  }
}

/** Unlike every other number, these have their highest byte first. */
function writeDecimals(sink: ByteSink, decimals: Uint8Array, bytesPerValue: number, rows: Int32Array): void {
  const { bytes } = sink;
  let at = sink.length;
  for (let i = 0; i < rows.length; i++) {
    const start = rows[i]! * DECIMAL_BYTES;
    for (let from = start + bytesPerValue - 1; from >= start; from--) bytes[at++] = decimals[from]!;
  }
  sink.length = at;
}

// Parquet's encoding of levels and dictionary indexes: runs of one number, and stretches packed into few bits.

/** Numbers are packed in groups of eight. */
const GROUP = 8;
/** So that the header of a packed stretch is one byte. */
const MAX_PACKED = 63 * GROUP;

/** At most 16. Never 0, which not every reader takes. */
export function bitWidthOf(greatest: number): number {
  return Math.max(1, 32 - Math.clz32(greatest));
}

export function writeRuns(sink: ByteSink, numbers: Int32Array, bitWidth: number): void {
  const { length } = numbers;
  let packedFrom = 0;
  for (let at = 0; at + GROUP <= length; ) {
    const first = numbers[at]!;
    let differences = 0;
    for (let i = 1; i < GROUP; i++) differences |= numbers[at + i]! ^ first;
    if (differences !== 0) {
      at += GROUP;
      continue;
    }
    let end = at + GROUP;
    while (end < length && numbers[end] === first) end++;
    writePacked(sink, numbers, packedFrom, at, bitWidth);
    writeRun(sink, first, end - at, bitWidth);
    packedFrom = at = end;
  }
  writePacked(sink, numbers, packedFrom, length, bitWidth);
}

export function writeRun(sink: ByteSink, number: number, count: number, bitWidth: number): void {
  sink.writeVarint(2 * count);
  sink.writeByte(number);
  if (bitWidth > 8) sink.writeByte(number >>> 8);
}

/** A last group that is not full is filled with zeros, so only the end of all numbers may have one. */
function writePacked(
  sink: ByteSink,
  numbers: Int32Array,
  start: number,
  end: number,
  bitWidth: number,
): void {
  for (let from = start; from < end; from += MAX_PACKED) {
    const to = Math.min(end, from + MAX_PACKED);
    const groups = (to - from + GROUP - 1) >>> 3;
    const packedBytes = groups * bitWidth;
    sink.reserve(1 + packedBytes + 4);
    const { bytes, view } = sink;
    bytes[sink.length] = (groups << 1) | 1;
    let at = sink.length + 1;
    sink.length = at + packedBytes;
    let bits = 0;
    let bitCount = 0;
    for (let i = from; i < to; i++) {
      bits |= numbers[i]! << bitCount;
      bitCount += bitWidth;
      view.setInt32(at, bits, true);
      at += bitCount >>> 3;
      bits >>= bitCount & ~7;
      bitCount &= 7;
    }
    for (; at < sink.length; at++, bits = 0) bytes[at] = bits;
  }
}
