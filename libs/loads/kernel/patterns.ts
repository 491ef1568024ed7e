/** Gives a pattern to `true`, `false`, plain numbers and valid ISO times. Having none only makes a cell slower. */
import { LONG_FRACTION, LONG_INTEGER, NO_PATTERN } from '../src/csv/kernel/contract';
import { byteAt, COLON, DOT, endOfDigits, MINUS, PLUS, SPACE, UPPER_T, UPPER_Z, ZERO } from './characters';

const BOOLEAN = 3;
const DATE = 4;
/** The first of four: with or without a fraction, and an offset. */
const TIME = 5;
/** The first of those for numbers such as `1.10`. Either part may be 0 to 9, or 00 to 99. */
const VERSION = 16;
const VERSION_PARTS = 110;
/** The first of those for other numbers. */
const NUMBER = 0x4000;

/** A double holds every number of this size, and a count of its digits fits four bits. */
const MAX_SHORT_BYTES: usize = 15;
const MAX_NUMBER_BYTES: usize = 40;
const LOWER_CASE: u32 = 0x20202020;
const TRUE_WORD: u32 = 0x65757274;
const FALS_WORD: u32 = 0x736c6166;
const ALSE_WORD: u32 = 0x65736c61;
/** 29 February goes without a pattern. */
const DAYS_OF_MONTH = memory.data<u8>([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]);

/** A delimiter may be a digit or a point, so what lies beyond `end` must decide nothing. */
export function patternOf(start: usize, end: usize): i32 {
  const first = start + usize(byteAt(start) === MINUS);
  if (byteAt(first) - ZERO > 9 || first >= end) return isBoolean(start, end - start) ? BOOLEAN : NO_PATTERN;
  const point = endOfDigits(first);
  if (point === end) return patternOfNumber(start, first, end, end);
  if (byteAt(point) === DOT)
    return point + 1 < end && endOfDigits(point + 1) === end
      ? patternOfNumber(start, first, point, end)
      : NO_PATTERN;
  return first === start && point === start + 4 ? patternOfTime(start, end) : NO_PATTERN;
}

function isBoolean(at: usize, size: usize): bool {
  const word = load<u32>(at) | LOWER_CASE;
  if (size === 4) return word === TRUE_WORD;
  return size === 5 && word === FALS_WORD && (load<u32>(at + 1) | LOWER_CASE) === ALSE_WORD;
}

/** By its sign, a zero in front, its digits on each side of the point, and the zeros that end its fraction. */
function patternOfNumber(start: usize, first: usize, point: usize, end: usize): i32 {
  if (end - start > MAX_NUMBER_BYTES) return NO_PATTERN;
  if (end - start > MAX_SHORT_BYTES) return point === end ? LONG_INTEGER : LONG_FRACTION;
  const whole = i32(point - first);
  const fraction = point === end ? 0 : i32(end - point - 1);
  if (first === start && whole <= 2 && u32(fraction - 1) <= 1)
    return VERSION + VERSION_PARTS * versionPart(first, whole) + versionPart(point + 1, fraction);
  let zeros = 0;
  while (zeros < fraction && byteAt(end - 1 - zeros) === ZERO) zeros++;
  const front = (i32(first - start) << 1) | i32(byteAt(first) === ZERO);
  return NUMBER | (front << 12) | (whole << 8) | (fraction << 4) | zeros;
}

function versionPart(at: usize, digits: i32): i32 {
  return digits === 1 ? byteAt(at) - ZERO : 10 + twoDigits(at);
}

/** Above 99 if they are not digits. */
function twoDigits(at: usize): u32 {
  const tens = byteAt(at) - ZERO;
  const units = byteAt(at + 1) - ZERO;
  return max(tens, units) > 9 ? 100 : 10 * tens + units;
}

/** Whether `:00` to `:59` stands here. */
function isSixtieths(at: usize): bool {
  return byteAt(at) === COLON && twoDigits(at + 1) <= 59;
}

/** Of a cell that starts with four digits. */
function patternOfTime(start: usize, end: usize): i32 {
  const month = twoDigits(start + 5);
  const hasDashes = byteAt(start + 4) === MINUS && byteAt(start + 7) === MINUS;
  if (!hasDashes || byteAt(start) === ZERO || month > 12) return NO_PATTERN;
  if (twoDigits(start + 8) - 1 >= byteAt(DAYS_OF_MONTH + month)) return NO_PATTERN;
  if (end === start + 10) return DATE;

  const hasClock = byteAt(start + 10) === UPPER_T || byteAt(start + 10) === SPACE;
  if (!hasClock || twoDigits(start + 11) > 23 || !isSixtieths(start + 13)) return NO_PATTERN;
  const hasSeconds = isSixtieths(start + 16);
  let at = start + (hasSeconds ? 19 : 16);
  const hasFraction = hasSeconds && byteAt(at) === DOT && byteAt(at + 1) - ZERO <= 9;
  if (hasFraction) at = endOfDigits(at + 1);
  const local = TIME + 2 * i32(hasFraction);
  if (at === end) return local;
  if (byteAt(at) === UPPER_Z) return at + 1 === end ? local + 1 : NO_PATTERN;
  const hasSign = byteAt(at) === PLUS || byteAt(at) === MINUS;
  return hasSign && at + 6 === end && twoDigits(at + 1) <= 14 && isSixtieths(at + 3) ? local + 1 : NO_PATTERN;
}
