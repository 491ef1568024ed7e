import { allocateLike } from '@weir/columns';
import { MAX_RECORD_BYTES } from '../limits.ts';
import { Malformed } from './source.ts';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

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
