import { BACKSLASH, isDigit, LOWER_U, ZERO } from './characters.ts';

/**
 * Looks at four bytes at once, read little-endian. Zero if all are plain string content; else the lowest set
 * bit marks the first quote, backslash, control character or byte beyond ASCII.
 */
export function specialBytes(word: number): number {
  const control = (word - 0x20202020) | 0;
  const quote = ((word ^ 0x22222222) - 0x01010101) | 0;
  const backslash = ((word ^ 0x5c5c5c5c) - 0x01010101) | 0;
  return (word | control | quote | backslash) & 0x80808080;
}

/** How many plain bytes come before the first that `specialBytes` marked. */
export function plainByteCount(marks: number): number {
  return (31 - Math.clz32(marks ^ (marks - 1))) >> 3;
}

/** The length of the multi-byte character at `at`, or 0 if it is cut short, overlong or a surrogate. */
export function utf8Length(bytes: Uint8Array, at: number): number {
  const lead = bytes[at]!;
  const second = bytes[at + 1]!;
  if (lead < 0xc2 || lead > 0xf4 || (second & 0xc0) !== 0x80) return 0;
  if (lead < 0xe0) return 2;
  if ((bytes[at + 2]! & 0xc0) !== 0x80) return 0;
  if (lead < 0xf0) return (lead === 0xe0 && second < 0xa0) || (lead === 0xed && second > 0x9f) ? 0 : 3;
  if ((bytes[at + 3]! & 0xc0) !== 0x80) return 0;
  return (lead === 0xf0 && second < 0x90) || (lead === 0xf4 && second > 0x8f) ? 0 : 4;
}

/** What each letter after a backslash stands for; 0 where it is no escape. */
const ESCAPED = new Uint8Array(256);
for (const [letter, character] of ['""', '\\\\', '//', 'b\b', 'f\f', 'n\n', 'r\r', 't\t']) {
  ESCAPED[letter!.charCodeAt(0)] = character!.charCodeAt(0);
}

export const BAD_ESCAPE = -1;
const LONE_SURROGATE = -2;

/** The code point that the escape at `at` stands for, or one of the two faults above. */
export function escapedCodePoint(bytes: Uint8Array, at: number): number {
  if (bytes[at + 1] !== LOWER_U) return ESCAPED[bytes[at + 1]!] || BAD_ESCAPE;
  const unit = hexUnit(bytes, at + 2);
  if (unit < 0xd800 || unit > 0xdfff) return unit;
  if (unit > 0xdbff || bytes[at + 6] !== BACKSLASH || bytes[at + 7] !== LOWER_U) return LONE_SURROGATE;
  const low = hexUnit(bytes, at + 8);
  return low < 0xdc00 || low > 0xdfff ? LONE_SURROGATE : 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

export function escapeLength(bytes: Uint8Array, at: number, codePoint: number): number {
  return bytes[at + 1] !== LOWER_U ? 2 : codePoint > 0xffff ? 12 : 6;
}

function hexUnit(bytes: Uint8Array, start: number): number {
  let unit = 0;
  for (let at = start; at < start + 4; at++) {
    const byte = bytes[at]!;
    const letter = (byte | 0x20) - 0x61;
    if (isDigit(byte)) unit = unit * 16 + byte - ZERO;
    else if (letter >= 0 && letter < 6) unit = unit * 16 + letter + 10;
    else return BAD_ESCAPE;
  }
  return unit;
}

/** Writes a checked string's content as plain UTF-8, which is never longer, and returns its length. */
export function unescapeInto(target: Uint8Array, bytes: Uint8Array, start: number, end: number): number {
  let length = 0;
  for (let at = start; at < end; ) {
    if (bytes[at] !== BACKSLASH) {
      target[length++] = bytes[at++]!;
      continue;
    }
    const codePoint = escapedCodePoint(bytes, at);
    at += escapeLength(bytes, at, codePoint);
    let following = codePoint < 0x80 ? 0 : codePoint < 0x800 ? 1 : codePoint < 0x10000 ? 2 : 3;
    target[length++] = following === 0 ? codePoint : (0xff80 >> following) | (codePoint >> (6 * following));
    while (following-- > 0) target[length++] = 0x80 | ((codePoint >> (6 * following)) & 0x3f);
  }
  return length;
}
