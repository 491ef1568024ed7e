export const LF: u32 = 0x0a;
export const CR: u32 = 0x0d;
export const SPACE: u32 = 0x20;
export const QUOTE: u32 = 0x22;
export const PLUS: u32 = 0x2b;
export const MINUS: u32 = 0x2d;
export const DOT: u32 = 0x2e;
export const ZERO: u32 = 0x30;
export const COLON: u32 = 0x3a;
export const UPPER_T: u32 = 0x54;
export const UPPER_Z: u32 = 0x5a;
export const BACKSLASH: u32 = 0x5c;

export function byteAt(at: usize): u32 {
  return load<u8>(at);
}

/** As `LINE_END`. 0 if there is none. */
export function lineEndAt(at: usize): usize {
  if (byteAt(at) !== CR) return usize(byteAt(at) === LF);
  if (byteAt(at + 1) === LF) return 2;
  return byteAt(at + 1) === CR && byteAt(at + 2) === LF ? 3 : 1;
}

// Words of eight bytes stand in for SIMD, which not every processor has.

export const EACH_BYTE: u64 = 0x0101010101010101;
const HIGH_BITS: u64 = 0x8080808080808080;

/** Sets the high bit of the first byte that is below `limit`. Those of later bytes mean nothing. */
function marksBelow(word: u64, limit: u64): u64 {
  return (word - limit * EACH_BYTE) & ~word & HIGH_BITS;
}

/** The next quote, backslash, control character, or byte that `others` repeats. There must be one. */
export function nextSpecial(start: usize, others: u64): usize {
  let at = start;
  let marks: u64 = 0;
  for (; marks === 0; at += 8) {
    const word = load<u64>(at);
    marks =
      marksBelow(word, SPACE) |
      marksBelow(word ^ (EACH_BYTE * QUOTE), 1) |
      marksBelow(word ^ (EACH_BYTE * BACKSLASH), 1) |
      marksBelow(word ^ others, 1);
  }
  return at - 8 + (<usize>ctz(marks) >> 3);
}

export function endOfDigits(start: usize): usize {
  let at = start;
  let marks: u64 = 0;
  for (; marks === 0; at += 8) {
    const offsets = load<u64>(at) ^ (EACH_BYTE * ZERO);
    marks = ((offsets + 0x7676767676767676) | offsets) & HIGH_BITS;
  }
  return at - 8 + (<usize>ctz(marks) >> 3);
}
