import { DOT, MINUS, ZERO } from '../src/json/characters';
import { byteAt, DECLINED } from './memory';
import { readDigits, readWholePart } from './numbers';

let low: u64 = 0;
let high: u64 = 0;

/** A number with no exponent that the column holds exactly, as two words with the low one first. */
export function readDecimal(start: usize, cell: usize, precision: usize, scale: usize): usize {
  const isNegative = byteAt(start) === MINUS;
  const first = start + usize(isNegative);
  const wholeEnd = readWholePart(first);
  if (wholeEnd === DECLINED) return DECLINED;
  if (byteAt(first) !== ZERO && wholeEnd - first + scale > precision) return DECLINED;
  const fraction = wholeEnd + 1;
  const end = byteAt(wholeEnd) === DOT ? readDigits(fraction) : wholeEnd;
  if (end === fraction) return DECLINED;
  for (let at = fraction + scale; at < end; at++) if (byteAt(at) !== ZERO) return DECLINED;

  low = high = 0;
  for (let at = first; at < wholeEnd; at++) appendDigit(byteAt(at) - ZERO);
  for (let at = fraction; at < fraction + scale; at++) appendDigit(at < end ? byteAt(at) - ZERO : 0);
  store<u64>(cell, isNegative ? 0 - low : low);
  store<u64>(cell, isNegative ? ~high + u64(low === 0) : high, 8);
  return end;
}

function appendDigit(digit: u32): void {
  const lower = (low & 0xffffffff) * 10 + digit;
  const upper = (low >> 32) * 10 + (lower >> 32);
  low = (upper << 32) | (lower & 0xffffffff);
  high = high * 10 + (upper >> 32);
}
