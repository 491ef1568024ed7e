/** What lies between values, and values that have no column. */
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  NEWLINE,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  RETURN,
  SPACE,
  TAB,
} from '../src/json/characters';
import { MAX_DEPTH } from '../src/json/kernel/contract';
import { byteAt, DECLINED } from './memory';
import { skipNumber } from './numbers';
import { skipString } from './strings';

/** Little-endian. `ALSE_WORD` is `false` without its first letter. */
export const NULL_WORD: u32 = 0x6c6c756e;
export const TRUE_WORD: u32 = 0x65757274;
const FALS_WORD: u32 = 0x736c6166;
const ALSE_WORD: u32 = 0x65736c61;

export function isFalseAt(at: usize): u32 {
  return u32(load<u32>(at) === FALS_WORD) & u32(load<u32>(at, 1) === ALSE_WORD);
}

export function skipSpace(start: usize): usize {
  let at = start;
  for (let byte = byteAt(at); byte <= <u32>SPACE; byte = byteAt(++at)) {
    if (byte !== SPACE && byte !== NEWLINE && byte !== RETURN && byte !== TAB) break;
  }
  return at;
}

/** From the end of a key to the start of its value. */
export function skipColon(keyEnd: usize): usize {
  const at = skipSpace(keyEnd);
  return byteAt(at) === COLON ? skipSpace(at + 1) : DECLINED;
}

/** From the end of a member or element to the start of the next, or to the closing byte. */
export function skipSeparator(valueEnd: usize, closer: u32): usize {
  const at = skipSpace(valueEnd);
  if (byteAt(at) !== COMMA) return byteAt(at) === closer ? at : DECLINED;
  const next = skipSpace(at + 1);
  return byteAt(next) === closer ? DECLINED : next;
}

/** `depth` counts the containers around it that have no column either. */
export function skipValue(at: usize, depth: i32): usize {
  const byte = byteAt(at);
  if (byte === QUOTE) return skipString(at + 1);
  if (byte === OPEN_BRACE || byte === OPEN_BRACKET) return skipContainer(at, depth + 1);
  const word = load<u32>(at);
  const falses = isFalseAt(at);
  return (u32(word === NULL_WORD) | u32(word === TRUE_WORD) | falses) === 0
    ? skipNumber(at)
    : at + 4 + falses;
}

function skipContainer(start: usize, depth: i32): usize {
  if (depth > MAX_DEPTH) return DECLINED;
  const closer: u32 = byteAt(start) === OPEN_BRACE ? CLOSE_BRACE : CLOSE_BRACKET;
  let at = skipSpace(start + 1);
  while (byteAt(at) !== closer) {
    if (closer === CLOSE_BRACE) {
      at = byteAt(at) === QUOTE ? skipString(at + 1) : DECLINED;
      if (at !== DECLINED) at = skipColon(at);
    }
    if (at !== DECLINED) at = skipValue(at, depth);
    if (at !== DECLINED) at = skipSeparator(at, closer);
    if (at === DECLINED) return DECLINED;
  }
  return at + 1;
}

/** The end of a valid value if it is null, `[]`, or an object of such. Otherwise it declines. */
export function skipVacant(start: usize): usize {
  if (load<u32>(start) === NULL_WORD) return start + 4;
  const byte = byteAt(start);
  if (byte !== OPEN_BRACKET && byte !== OPEN_BRACE) return DECLINED;
  let at = skipSpace(start + 1);
  if (byte === OPEN_BRACKET) return byteAt(at) === CLOSE_BRACKET ? at + 1 : DECLINED;
  while (byteAt(at) !== CLOSE_BRACE) {
    at = skipVacant(skipColon(skipString(at + 1)));
    if (at === DECLINED) return DECLINED;
    at = skipSeparator(at, CLOSE_BRACE);
  }
  return at + 1;
}
