import { DOT, QUOTE, ZERO } from '../src/json/characters';
import { byteAt, DECLINED } from './memory';
import { digits, powerOfTen, readDigits } from './numbers';

const UPPER_Z = 0x5a;
/** `+00:00"`, little-endian. */
const ZERO_OFFSET: u64 = 0x2230303a30302b;
const MICRO_DIGITS: usize = 6;
const DAYS_IN_MONTH = memory.data<u8>([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]);
/** From 1 March of the year 0. */
const DAYS_BEFORE_1970 = 719_468;

function twoDigits(at: usize): u32 {
  return (byteAt(at) - ZERO) * 10 + (byteAt(at + 1) - ZERO);
}

/** Whether the sixteen bytes are `0000-00-00T00:00` with any digits. */
function hasDateAndTimeShape(at: usize): bool {
  const least = i8x16(48, 48, 48, 48, 45, 48, 48, 45, 48, 48, 84, 48, 48, 58, 48, 48);
  const range = i8x16(9, 9, 9, 9, 0, 9, 9, 0, 9, 9, 0, 9, 9, 0, 9, 9);
  return i8x16.all_true(i8x16.le_u(i8x16.sub(v128.load(at), least), range));
}

/** `"YYYY-MM-DDThh:mm:ss"` with up to six digits of fraction and then `Z` or `+00:00`, as microseconds. */
export function readTimestamp(quote: usize, cell: usize): usize {
  const start = quote + 1;
  if (byteAt(quote) !== QUOTE || !hasDateAndTimeShape(start) || byteAt(start + 16) !== byteAt(start + 13)) {
    return DECLINED;
  }
  const year = twoDigits(start) * 100 + twoDigits(start + 2);
  const month = twoDigits(start + 5);
  const day = twoDigits(start + 8);
  const hour = twoDigits(start + 11);
  const minute = twoDigits(start + 14);
  if (year < 1 || month - 1 > 11 || day - 1 >= daysInMonth(year, month) || hour > 23 || minute > 59)
    return DECLINED;
  if (byteAt(start + 17) - ZERO > 5 || byteAt(start + 18) - ZERO > 9) return DECLINED;
  const seconds =
    <i64>daysSince1970(year, month, day) * 86_400 + (hour * 3600 + minute * 60 + twoDigits(start + 17));

  let at = start + 19;
  let micros: i64 = 0;
  if (byteAt(at) === DOT) {
    const count = readDigits(at + 1) - (at + 1);
    if (count === 0 || count > MICRO_DIGITS) return DECLINED;
    micros = digits * <i64>powerOfTen(MICRO_DIGITS - count);
    at += 1 + count;
  }
  store<i64>(cell, seconds * 1_000_000 + micros);
  if (byteAt(at) === UPPER_Z && byteAt(at + 1) === QUOTE) return at + 2;
  return (load<u64>(at) & 0xffffffffffffff) === ZERO_OFFSET ? at + 7 : DECLINED;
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
