/** Bare numbers. Each reader stores its value in `cell` and returns the number's end. */
import { DOT, LOWER_E, MINUS, PLUS, ZERO } from '../src/json/characters';
import { CONVERTED } from '../src/json/kernel/contract';
import { byteAt, DECLINED } from './memory';

/** The nearest double to a number that is valid JSON, or NaN if it does not fit. The caller supplies it. */
declare function parseDouble(start: usize, end: usize, fit: i32): f64;

/** So many digits are exact in a double, as is their power of ten, so one division rounds correctly. */
const MAX_EXACT_DIGITS: usize = 15;
/** So many digits fit 64 bits, sign aside. */
const MAX_LONG_DIGITS: usize = 19;
const POWERS_OF_TEN = memory.data<f64>([
  1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
]);

/** After `readDigits`: their value, if it fits. */
export let digits: u64 = 0;

export function powerOfTen(exponent: usize): f64 {
  return load<f64>(POWERS_OF_TEN + 8 * exponent);
}

/** The first eight are read at once: a loop would end at a place that the processor cannot predict. */
export function readDigits(start: usize): usize {
  const offsets = load<u64>(start) ^ 0x3030303030303030;
  const count = <usize>ctz(((offsets + 0x7676767676767676) | offsets) & 0x8080808080808080) >> 3;
  // With no digit this shifts by 64, which does nothing, and the value means nothing.
  let value = offsets << (64 - 8 * count);
  value = (value * 10 + (value >> 8)) & 0x00ff00ff00ff00ff;
  value = (value * 100 + (value >> 16)) & 0x0000ffff0000ffff;
  value = (value * 10_000 + (value >> 32)) & 0xffffffff;
  let at = start + count;
  if (count === 8) for (; byteAt(at) - ZERO <= 9; at++) value = value * 10 + (byteAt(at) - ZERO);
  digits = value;
  return at;
}

/** The digits before any point: at least one, and no zero ahead of others. */
export function readWholePart(first: usize): usize {
  const end = readDigits(first);
  return (i32(end === first) | (i32(byteAt(first) === ZERO) & i32(end > first + 1))) === 0 ? end : DECLINED;
}

function signSize(at: usize): usize {
  return usize(byteAt(at) === MINUS);
}

/** A point or an exponent after it is no separator, so the caller then declines. */
export function readWhole(start: usize, cell: usize, max: u64): usize {
  const minuses = signSize(start);
  const end = readWholePart(start + minuses);
  const greatest: u64 = max + minuses;
  if (end === DECLINED || end - start - minuses > MAX_LONG_DIGITS || digits > greatest) return DECLINED;
  // An integer's cell is half of this, and the next row overwrites the rest.
  store<u64>(cell, (digits ^ (0 - <u64>minuses)) + minuses);
  return end;
}

export function readFloating(start: usize, cell: usize, isDouble: bool, fit: i32): usize {
  const first = start + signSize(start);
  let end = readWholePart(first);
  if (end === DECLINED) return DECLINED;
  let value = <f64>(<i64>digits);
  const shortWholeEnd = end - first > MAX_EXACT_DIGITS ? DECLINED : end;
  if (byteAt(end) === DOT) {
    const fraction = end + 1;
    end = readDigits(fraction);
    if (end === fraction) return DECLINED;
    const scale = powerOfTen(min(end - fraction, MAX_EXACT_DIGITS));
    value = (value * scale + <f64>(<i64>digits)) / scale;
  }
  value = reinterpret<f64>(reinterpret<u64>(value) | ((<u64>(first - start)) << 63));
  if (end - first > MAX_EXACT_DIGITS || (byteAt(end) | 0x20) === LOWER_E) {
    end = skipExponent(end);
    if (end === DECLINED) return DECLINED;
    value = parseDouble(start, end, isDouble ? fit : CONVERTED);
  }
  if (!isDouble && end !== shortWholeEnd && mayBeHalfway(value)) return DECLINED;
  if (isDouble) store<f64>(cell, value);
  else store<f32>(cell, <f32>value);
  return isFinite(isDouble ? value : <f64>(<f32>value)) ? end : DECLINED;
}

/** Rounding a double that lies halfway between two floats may round the number twice. */
function mayBeHalfway(value: f64): bool {
  const isTiny = value !== 0 && abs(value) < <f64>f32.MIN_NORMAL_VALUE;
  return isTiny || (reinterpret<u64>(value) & 0x1fffffff) === 0x10000000;
}

export function skipNumber(start: usize): usize {
  const wholeEnd = readWholePart(start + signSize(start));
  if (wholeEnd === DECLINED) return DECLINED;
  if (byteAt(wholeEnd) !== DOT) return skipExponent(wholeEnd);
  const end = readDigits(wholeEnd + 1);
  return end === wholeEnd + 1 ? DECLINED : skipExponent(end);
}

function skipExponent(at: usize): usize {
  if ((byteAt(at) | 0x20) !== LOWER_E) return at;
  const first = byteAt(at + 1) === MINUS || byteAt(at + 1) === PLUS ? at + 2 : at + 1;
  const end = readDigits(first);
  return end === first ? DECLINED : end;
}
