/** Reads and writes the bytes of one binary message. */
import { isUtf8 } from 'node:buffer';
import { allocateLike, type RowFault } from '@weir/columns';
import { BACKSLASH, QUOTE } from '../json/characters.ts';
import { MAX_NESTING_DEPTH, MAX_RECORD_BYTES } from '../record-decoder.ts';

/** A message that its schema does not describe. The text follows "The message", and quotes no value. */
export class Malformed extends Error {
  constructor(
    problem: string,
    private readonly code:
      | 'invalid_encoding'
      | 'invalid_utf8'
      | 'type_mismatch'
      | 'record_too_large'
      | 'nesting_too_deep' = 'invalid_encoding',
  ) {
    super(`The message ${problem}`);
  }

  get fault(): RowFault {
    return { code: this.code, message: this.message };
  }
}

export function checkDepth(depth: number): void {
  if (depth <= MAX_NESTING_DEPTH) return;
  throw new Malformed(`is nested more than ${MAX_NESTING_DEPTH} levels deep`, 'nesting_too_deep');
}

/** Items that take no bytes, such as nulls, would let a few bytes claim billions of them. */
const MAX_EMPTY_ITEMS = 1024;
const MAX_SAFE_HIGH_WORD = 2 ** 21 - 1;

/** A position in one binary message. Every read checks the message's end, and throws `Malformed`. */
export class BinarySource {
  bytes: Uint8Array = new Uint8Array(0);
  view: DataView = new DataView(this.bytes.buffer);
  at = 0;
  end = 0;
  /** The halves of the last 64-bit value. */
  low = 0;
  high = 0;
  private itemsLeft = 0;

  load(bytes: Uint8Array, start: number, end: number): void {
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    this.at = start;
    this.end = end;
    this.itemsLeft = end - start + MAX_EMPTY_ITEMS;
  }

  /** Moves past `count` bytes, and returns where they start. */
  take(count: number): number {
    const start = this.at;
    if (!(count >= 0 && count <= this.end - start))
      throw new Malformed('is cut off, or has a wrong length in it');
    this.at = start + count;
    return start;
  }

  /** Leaves the bits in `low` and `high`. */
  varint(): void {
    const { bytes, end } = this;
    let { at } = this;
    let low = 0;
    let high = 0;
    for (let shift = 0; at < end; shift += 7) {
      const byte = bytes[at++]!;
      if (shift === 63 && byte > 1) throw new Malformed('has a number of more than 64 bits');
      if (shift < 32) low |= (byte & 0x7f) << shift;
      if (shift >= 28) high |= shift === 28 ? (byte & 0x7f) >> 4 : (byte & 0x7f) << (shift - 32);
      if (byte >= 0x80) continue;
      this.at = at;
      this.low = low;
      this.high = high;
      return;
    }
    throw new Malformed('is cut off');
  }

  /** A zigzag varint. NaN if a number cannot hold it exactly; `bigLong` then has it. */
  long(): number {
    const first = this.bytes[this.at]!;
    if (first < 0x80 && this.at < this.end) {
      this.at++;
      return (first >>> 1) ^ -(first & 1);
    }
    this.varint();
    const sign = -(this.low & 1);
    const low = ((this.low >>> 1) | (this.high << 31)) ^ sign;
    const high = (this.high >>> 1) ^ sign;
    this.low = low;
    this.high = high;
    if (high === low >> 31) return low;
    return Math.abs(high) <= MAX_SAFE_HIGH_WORD ? high * 2 ** 32 + (low >>> 0) : Number.NaN;
  }

  /** The value in `low` and `high`, as signed. */
  bigLong(): bigint {
    return (BigInt(this.high) << 32n) | BigInt(this.low >>> 0);
  }

  exactLong(): bigint {
    const value = this.long();
    return Number.isNaN(value) ? this.bigLong() : BigInt(value);
  }

  int(): number {
    const value = this.long();
    if ((value | 0) !== value) throw new Malformed('has an int of more than 32 bits');
    return value;
  }

  /** Which of a union's branches, or of an enum's symbols. */
  choice<T>(options: readonly T[]): T {
    const index = this.long();
    if (!(index >= 0 && index < options.length))
      throw new Malformed('picks a branch or symbol that its schema lacks');
    return options[index]!;
  }

  /** How many items the next block of an array or map has. Zero after the last block. */
  block(): number {
    let count = this.long();
    if (count < 0) {
      count = -count;
      this.long();
    }
    if (!(count <= this.itemsLeft)) throw new Malformed('counts more items than it has room for');
    this.itemsLeft -= count;
    return count;
  }

  /** Moves past a length and that much UTF-8, and returns where the text starts. */
  text(): number {
    const start = this.take(this.long());
    const { bytes, view, at: end } = this;
    let bits = 0;
    let at = start;
    for (; at + 4 <= end; at += 4) bits |= view.getInt32(at, true);
    for (; at < end; at++) bits |= bytes[at]!;
    if ((bits & 0x80808080) !== 0 && !isUtf8(bytes.subarray(start, end))) {
      throw new Malformed('has a string that is not valid UTF-8', 'invalid_utf8');
    }
    return start;
  }

  expectEnd(): void {
    if (this.at !== this.end) throw new Malformed('goes on after the end of its value');
  }
}

/** One message in another encoding. The buffer is reused, and never grows beyond the limit for a message. */
export class Output {
  bytes: Uint8Array = new Uint8Array(256);
  length = 0;

  byte(value: number): void {
    if (this.length === this.bytes.length) this.reserve(1);
    this.bytes[this.length++] = value;
  }

  copy(from: Uint8Array, start = 0, end: number = from.length): void {
    this.reserve(end - start);
    const { bytes } = this;
    const shift = this.length - start;
    if (end - start > 48) bytes.set(from.subarray(start, end), this.length);
    else for (let at = start; at < end; at++) bytes[at + shift] = from[at]!;
    this.length = end + shift;
  }

  ascii(text: string): void {
    this.reserve(text.length);
    for (let i = 0; i < text.length; i++) this.bytes[this.length++] = text.charCodeAt(i);
  }

  /** Text that needs no escapes. */
  quoted(text: string): void {
    this.byte(QUOTE);
    this.ascii(text);
    this.byte(QUOTE);
  }

  jsonString(from: Uint8Array, start: number, end: number): void {
    this.byte(QUOTE);
    let plainStart = start;
    for (let at = start; at < end; at++) {
      const byte = from[at]!;
      if (byte >= 0x20 && byte !== QUOTE && byte !== BACKSLASH) continue;
      this.copy(from, plainStart, at);
      this.ascii(JSON.stringify(String.fromCharCode(byte)).slice(1, -1));
      plainStart = at + 1;
    }
    this.copy(from, plainStart, end);
    this.byte(QUOTE);
  }

  /** A zigzag varint, from the halves of a signed value. */
  long(low: number, high: number = low >> 31): void {
    const sign = high >> 31;
    let lower = (low << 1) ^ sign;
    let upper = ((high << 1) | (low >>> 31)) ^ sign;
    while (upper !== 0 || lower >>> 7 !== 0) {
      this.byte((lower & 0x7f) | 0x80);
      lower = (lower >>> 7) | (upper << 25);
      upper >>>= 7;
    }
    this.byte(lower);
  }

  private reserve(count: number): void {
    const needed = this.length + count;
    if (needed <= this.bytes.length) return;
    if (needed > MAX_RECORD_BYTES) {
      throw new Malformed(`has more than ${MAX_RECORD_BYTES} bytes when written out`, 'record_too_large');
    }
    const larger = allocateLike(
      this.bytes,
      Math.min(MAX_RECORD_BYTES, Math.max(needed, 2 * this.bytes.length)),
    );
    larger.set(this.bytes);
    this.bytes = larger;
  }
}
