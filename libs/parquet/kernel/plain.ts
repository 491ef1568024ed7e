/** The PLAIN encoding of the values in these rows, of which there is at least one. They ascend. */
import { bitAt, indexAt } from './arrays';

/** From this length on, the call that `memory.copy` makes out of the module pays. */
const LONG_STRING_BYTES: u32 = 256;
const DECIMAL_BYTES: u32 = 16;

/** Each value is the first `width` bytes, four or eight, of a row's `stride`. */
export function writeWords(
  target: usize,
  values: usize,
  stride: u32,
  width: u32,
  rows: usize,
  count: u32,
): void {
  const first = indexAt(rows, 0);
  if (stride === width && indexAt(rows, count - 1) - first === count - 1) {
    memory.copy(target, values + first * width, count * width);
    return;
  }
  for (let i: u32 = 0; i < count; i++)
    store<u64>(target + i * width, load<u64>(values + indexAt(rows, i) * stride));
}

/** Whole words are copied, past the end of a string, and the next string overwrites the excess. */
export function writeStrings(target: usize, bytes: usize, offsets: usize, rows: usize, count: u32): void {
  let out = target;
  for (let i: u32 = 0; i < count; i++) {
    const row = indexAt(rows, i);
    const start = bytes + indexAt(offsets, row);
    const length = indexAt(offsets, row + 1) - indexAt(offsets, row);
    store<u32>(out, length);
    out += 4;
    if (length >= LONG_STRING_BYTES) memory.copy(out, start, length);
    else {
      for (let done: u32 = 0; done < length; done += 24) {
        store<u64>(out + done, load<u64>(start + done));
        store<u64>(out + done, load<u64>(start + done, 8), 8);
        store<u64>(out + done, load<u64>(start + done, 16), 16);
      }
    }
    out += length;
  }
}

export function writeBits(target: usize, bits: usize, rows: usize, count: u32): void {
  let byte: u32 = 0;
  for (let i: u32 = 0; i < count; i++) {
    byte = ((i & 7) === 0 ? 0 : byte) | (bitAt(bits, indexAt(rows, i)) << (i & 7));
    store<u8>(target + (i >> 3), byte);
  }
}

/** Unlike every other number, these have their highest byte first. */
export function writeDecimals(target: usize, values: usize, width: u32, rows: usize, count: u32): void {
  let out = target;
  for (let i: u32 = 0; i < count; i++) {
    const value = values + indexAt(rows, i) * DECIMAL_BYTES;
    for (let left = width; left > 0; left--) store<u8>(out++, load<u8>(value + left - 1));
  }
}
