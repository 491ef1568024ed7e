import { COLON, DOT, MINUS, PLUS, QUOTE, SPACE, ZERO } from '../src/json/characters';
import { EXACT, LOCAL_TIME } from '../src/json/kernel/contract';
import { byteAt, DECLINED } from './memory';
import { Node } from './nodes';
import { digits, powerOfTen, readDigits } from './numbers';

const UPPER_T = 0x54;
const UPPER_Z = 0x5a;
const MICRO_DIGITS: usize = 6;
const MAX_FRACTION_DIGITS: usize = 15;
const DAYS_IN_MONTH = memory.data<u8>([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]);
/** From 1 March of the year 0. */
const DAYS_BEFORE_1970 = 719_468;
/** The years 1 to 9999, in seconds since 1970. */
const FIRST_SECOND: i64 = -62_135_596_800;
const LAST_SECOND: i64 = 253_402_300_799;
const NO_DAY = i32.MIN_VALUE;
/** The first bytes of `"0000-00-00T00:00`, after the quote, that each type must have. Any byte stands for `T`. */
const DATE_SHAPE = 0x3ff;
const TIME_SHAPE = 0xffff;

function twoDigits(at: usize): u32 {
  return (byteAt(at) - ZERO) * 10 + (byteAt(at + 1) - ZERO);
}

function isUnderSixty(at: usize): bool {
  return byteAt(at) - ZERO <= 5 && byteAt(at + 1) - ZERO <= 9;
}

/** The day of a string that has the shape, or `NO_DAY`. */
function dayOf(quote: usize, shape: i32): i32 {
  const start = quote + 1;
  const least = i8x16(48, 48, 48, 48, 45, 48, 48, 45, 48, 48, 0, 48, 48, 58, 48, 48);
  const range = i8x16(9, 9, 9, 9, 0, 9, 9, 0, 9, 9, 127, 9, 9, 0, 9, 9);
  const fitting = i8x16.bitmask(i8x16.le_u(i8x16.sub(v128.load(start), least), range));
  if (byteAt(quote) !== QUOTE || (fitting & shape) !== shape) return NO_DAY;
  const year = twoDigits(start) * 100 + twoDigits(start + 2);
  const month = twoDigits(start + 5);
  const day = twoDigits(start + 8);
  if (year < 1 || month - 1 > 11 || day - 1 >= daysInMonth(year, month)) return NO_DAY;
  return daysSince1970(year, month, day);
}

/** `"YYYY-MM-DD"`. */
export function readDate(quote: usize, cell: usize): usize {
  const day = dayOf(quote, DATE_SHAPE);
  store<i32>(cell, day);
  return day !== NO_DAY && byteAt(quote + 11) === QUOTE ? quote + 12 : DECLINED;
}

/** `"YYYY-MM-DDThh:mm:ss"`, perhaps with a space for `T`, a fraction, and `Z`, `+hh:mm` or `+hhmm`; as microseconds. */
export function readTimestamp(node: Node, quote: usize, cell: usize): usize {
  const start = quote + 1;
  const day = dayOf(quote, TIME_SHAPE);
  if (day === NO_DAY || (byteAt(start + 10) !== UPPER_T && byteAt(start + 10) !== SPACE)) return DECLINED;
  const hour = twoDigits(start + 11);
  const minute = twoDigits(start + 14);
  if (hour > 23 || minute > 59 || byteAt(start + 16) !== COLON || !isUnderSixty(start + 17)) return DECLINED;
  let seconds = <i64>day * 86_400 + (hour * 3600 + minute * 60 + twoDigits(start + 17));

  let at = start + 19;
  let micros: i64 = 0;
  if (byteAt(at) === DOT) {
    const count = readDigits(at + 1) - (at + 1);
    if (count === 0 || count > MAX_FRACTION_DIGITS) return DECLINED;
    if (count <= MICRO_DIGITS) micros = digits * <i64>powerOfTen(MICRO_DIGITS - count);
    else micros = digits / <u64>powerOfTen(count - MICRO_DIGITS);
    at += 1 + count;
  }

  const sign = byteAt(at);
  const isLocal = node.kind === LOCAL_TIME;
  const hasOffset = sign !== QUOTE;
  if (node.fit === EXACT ? hasOffset === isLocal : !hasOffset && !isLocal && node.bound === 0)
    return DECLINED;
  if (sign === PLUS || sign === MINUS) {
    const minutesAt = at + 3 + usize(byteAt(at + 3) === COLON);
    if (!isUnderSixty(at + 1) || twoDigits(at + 1) > 18 || !isUnderSixty(minutesAt)) return DECLINED;
    const offset = <i64>(twoDigits(at + 1) * 3600 + twoDigits(minutesAt) * 60);
    if (!isLocal) seconds += sign === MINUS ? offset : -offset;
    if (seconds < FIRST_SECOND || seconds > LAST_SECOND) return DECLINED;
    at = minutesAt + 2;
  } else if (sign === UPPER_Z) at++;
  store<i64>(cell, seconds * 1_000_000 + micros);
  return byteAt(at) === QUOTE ? at + 1 : DECLINED;
}

function daysInMonth(year: u32, month: u32): u32 {
  const isLeapMonth = month === 2 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  return byteAt(DAYS_IN_MONTH + month - 1) + u32(isLeapMonth);
}

/** Years are counted from March, so that a leap day is the last of its year. */
function daysSince1970(year: u32, month: u32, day: u32): i32 {
  const years = month > 2 ? year : year - 1;
  const months = month > 2 ? month - 3 : month + 9;
  const leapDays = years / 4 - years / 100 + years / 400;
  return <i32>(365 * years + leapDays + (153 * months + 2) / 5 + day - 1) - DAYS_BEFORE_1970;
}
