/** Reads levels and dictionary indexes: runs of one number, and stretches packed into few bits. */
import { need } from './not-simple.ts';

/** So that a number and the seven bits before it fit a positive 32-bit word. */
const MAX_BIT_WIDTH = 24;
const MAX_VARINT_BYTES = 4;

export function varintAt(bytes: Uint8Array, start: number): { value: number; end: number } {
  let value = 0;
  for (let at = start; ; at++) {
    need(at < Math.min(bytes.length, start + MAX_VARINT_BYTES));
    value |= (bytes[at]! & 127) << (7 * (at - start));
    if (bytes[at]! < 128) return { value, end: at + 1 };
  }
}

/** So many numbers, each below `limit`. */
export function readRuns(bytes: Uint8Array, bitWidth: number, count: number, limit: number): Int32Array {
  need(bitWidth <= MAX_BIT_WIDTH);
  const numbers = new Int32Array(count);
  for (let filled = 0, at = 0; filled < count; ) {
    const { value: header, end: start } = varintAt(bytes, at);
    const isPacked = (header & 1) === 1;
    const length = isPacked ? 8 * (header >> 1) : header >> 1;
    at = start + (isPacked ? (header >> 1) * bitWidth : (bitWidth + 7) >> 3);
    need(length > 0 && at <= bytes.length);
    const run = numbers.subarray(filled, filled + length);
    const stored = bytes.subarray(start, at);
    const greatest = isPacked ? unpack(stored, bitWidth, run) : repeat(stored, run);
    need(greatest < limit);
    filled += run.length;
  }
  return numbers;
}

function repeat(stored: Uint8Array, numbers: Int32Array): number {
  const number = stored.reduceRight((higher, byte) => (higher << 8) | byte, 0);
  numbers.fill(number);
  return number;
}

/** Returns the greatest. */
function unpack(stored: Uint8Array, bitWidth: number, numbers: Int32Array): number {
  const mask = (1 << bitWidth) - 1;
  let greatest = 0;
  for (let i = 0, at = 0, bits = 0, bitCount = 0; i < numbers.length; i++) {
    for (; bitCount < bitWidth; bitCount += 8) bits |= stored[at++]! << bitCount;
    const number = bits & mask;
    numbers[i] = number;
    if (number > greatest) greatest = number;
    bits >>= bitWidth;
    bitCount -= bitWidth;
  }
  return greatest;
}
