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

/** From just past the opening quote to just past the closing one. Escapes are replaced where they stand. */
export function readString(start: usize): usize {
  let at = endOfPlainText(start);
  contentEnd = at;
  while (byteAt(at) !== QUOTE) {
    const next = byteAt(at) === BACKSLASH ? readEscape(at) : readCharacter(at);
    if (next === DECLINED) return DECLINED;
    at = endOfPlainText(next);
    keep(next, at - next);
  }
  return at + 1;
}

function keep(start: usize, size: usize): void {
  if (contentEnd !== start) memory.copy(contentEnd, start, size);
  contentEnd += size;
}

function isContinuation(at: usize): bool {
  return (byteAt(at) & 0xc0) === 0x80;
}

/** One of several bytes, unless it is cut short, overlong, a surrogate or beyond Unicode. */
function readCharacter(at: usize): usize {
  const lead = byteAt(at);
  const second = byteAt(at + 1);
  if (lead < 0xc2 || lead > 0xf4) return DECLINED;
  const size: usize = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (let i: usize = 1; i < size; i++) if (!isContinuation(at + i)) return DECLINED;
  if ((lead === 0xe0 && second < 0xa0) || (lead === 0xed && second > 0x9f)) return DECLINED;
  if ((lead === 0xf0 && second < 0x90) || (lead === 0xf4 && second > 0x8f)) return DECLINED;
  keep(at, size);
  return at + size;
}

function readEscape(at: usize): usize {
  if (byteAt(at + 1) !== LOWER_U) return writeCodePoint(escapedByte(byteAt(at + 1)), at + 2);
  const unit = hexUnit(at + 2);
  if (unit < 0xd800 || unit > 0xdfff) return writeCodePoint(unit, at + 6);
  if (unit > 0xdbff || byteAt(at + 6) !== BACKSLASH || byteAt(at + 7) !== LOWER_U) return DECLINED;
  const low = hexUnit(at + 8);
  if (low < 0xdc00 || low > 0xdfff) return DECLINED;
  return writeCodePoint(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00), at + 12);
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
function writeCodePoint(codePoint: i32, escapeEnd: usize): usize {
  if (codePoint < 0) return DECLINED;
  let following = codePoint < 0x80 ? 0 : codePoint < 0x800 ? 1 : codePoint < 0x10000 ? 2 : 3;
  store<u8>(
    contentEnd++,
    following === 0 ? codePoint : (0xff80 >> following) | (codePoint >> (6 * following)),
  );
  while (following-- > 0) store<u8>(contentEnd++, 0x80 | ((codePoint >> (6 * following)) & 0x3f));
  return escapeEnd;
}
