import {
  BACKSLASH,
  LOWER_F,
  LOWER_N,
  LOWER_T,
  LOWER_U,
  NEWLINE,
  QUOTE,
  RETURN,
  SPACE,
  TAB,
  ZERO,
} from '../src/json/characters';
import { BLOCK, byteAt, DECLINED } from './memory';

const BACKSPACE = 0x08;
const FORM_FEED = 0x0c;
const SLASH = 0x2f;
const LOWER_B = 0x62;
const LOWER_R = 0x72;

/** After `readString`: where its content ends. */
export let contentEnd: usize = 0;

/** The first quote, backslash, control character or byte beyond ASCII. A message's closing zero is one. */
export function endOfPlainText(start: usize): usize {
  let at = start;
  let marks = 0;
  do {
    const block = v128.load(at);
    // As signed bytes, those beyond ASCII are negative.
    const isOdd = i8x16.lt_s(block, i8x16.splat(<i8>SPACE));
    const isMark = v128.or(
      i8x16.eq(block, i8x16.splat(<i8>QUOTE)),
      i8x16.eq(block, i8x16.splat(<i8>BACKSLASH)),
    );
    marks = i8x16.bitmask(v128.or(isOdd, isMark));
    at += BLOCK;
  } while (marks === 0);
  return at - BLOCK + ctz(marks);
}

/** The first quote, backslash, control character or byte that is not valid UTF-8. */
export function endOfText(start: usize): usize {
  let at = endOfPlainText(start);
  while (byteAt(at) >= 0x80) {
    const next = skipCharacters(at);
    if (next === at) break;
    at = endOfPlainText(next);
  }
  return at;
}

/** From just past the opening quote to just past the closing one. Escapes are replaced where they stand. */
export function readString(start: usize): usize {
  let at = endOfText(start);
  contentEnd = at;
  while (byteAt(at) !== QUOTE) {
    const next = readEscape(at);
    if (next === DECLINED) return DECLINED;
    writeCodePoint(escaped);
    at = endOfText(next);
    keep(next, at);
  }
  return at + 1;
}

/** As `readString`, but it changes nothing. */
export function skipString(start: usize): usize {
  let at = endOfText(start);
  while (byteAt(at) !== QUOTE) {
    const next = readEscape(at);
    if (next === DECLINED) return DECLINED;
    at = endOfText(next);
  }
  return at + 1;
}

/** The pieces are mostly short, and `memory.copy` is a call out of the module. */
function keep(start: usize, end: usize): void {
  let from = start;
  let to = contentEnd;
  for (; from + 8 <= end; from += 8, to += 8) store<u64>(to, load<u64>(from));
  while (from < end) store<u8>(to++, byteAt(from++));
  contentEnd = to;
}

/** Passes characters of several bytes, up to one that is cut short, overlong, a surrogate or beyond Unicode. */
function skipCharacters(start: usize): usize {
  let at = start;
  for (let size = characterSize(load<u32>(at)); size > 0; size = characterSize(load<u32>(at))) at += size;
  return at;
}

function characterSize(word: u32): usize {
  if ((word & 0xc0c0f0) === 0x8080e0) return (word & 0x200f) === 0 || (word & 0x200f) === 0x200d ? 0 : 3;
  if ((word & 0xc0e0) === 0x80c0) return (word & 0x1e) === 0 ? 0 : 2;
  const plane = ((word & 7) << 2) | ((word >> 12) & 3);
  return (word & 0xc0c0c0f8) === 0x808080f0 && plane - 1 <= 15 ? 4 : 0;
}

/** After `readEscape`: its code point. */
let escaped = 0;

function readEscape(at: usize): usize {
  if (byteAt(at) !== BACKSLASH) return DECLINED;
  const isUnit = byteAt(at + 1) === LOWER_U;
  escaped = isUnit ? hexUnit(at + 2) : escapedByte(byteAt(at + 1));
  if (escaped < 0) return DECLINED;
  if (escaped < 0xd800 || escaped > 0xdfff) return at + (isUnit ? 6 : 2);
  if (escaped > 0xdbff || byteAt(at + 6) !== BACKSLASH || byteAt(at + 7) !== LOWER_U) return DECLINED;
  const low = hexUnit(at + 8);
  if (low < 0xdc00 || low > 0xdfff) return DECLINED;
  escaped = 0x10000 + ((escaped - 0xd800) << 10) + (low - 0xdc00);
  return at + 12;
}

/** Negative for a letter that is no escape. */
function escapedByte(letter: u32): i32 {
  if (letter === QUOTE || letter === BACKSLASH || letter === SLASH) return letter;
  if (letter === LOWER_N) return NEWLINE;
  if (letter === LOWER_T) return TAB;
  if (letter === LOWER_R) return RETURN;
  if (letter === LOWER_B) return BACKSPACE;
  return letter === LOWER_F ? FORM_FEED : -1;
}

/** Negative unless there are four hexadecimal digits. */
function hexUnit(start: usize): i32 {
  let unit = 0;
  for (let at = start; at < start + 4; at++) {
    const digit = byteAt(at) - ZERO;
    const letter = (byteAt(at) | 0x20) - 0x61;
    if (digit > 9 && letter > 5) return -1;
    unit = unit * 16 + (digit <= 9 ? digit : letter + 10);
  }
  return unit;
}

/** UTF-8 is never longer than the escape, so it overwrites nothing that is yet to be read. */
function writeCodePoint(codePoint: i32): void {
  let following = codePoint < 0x80 ? 0 : codePoint < 0x800 ? 1 : codePoint < 0x10000 ? 2 : 3;
  store<u8>(
    contentEnd++,
    following === 0 ? codePoint : (0xff80 >> following) | (codePoint >> (6 * following)),
  );
  while (following-- > 0) store<u8>(contentEnd++, 0x80 | ((codePoint >> (6 * following)) & 0x3f));
}
