import { decodeUtf8 } from '../values.ts';

const PLUS = 0x2b;
const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const LOWER_E = 0x65;

/** The powers of ten that a double holds exactly. */
const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, n) => Number(`1e${n}`));
/** No column holds more digits, so longer results are never computed. */
const MAX_DIGITS = 39;
const BIG_POWERS_OF_TEN = Array.from({ length: MAX_DIGITS + 1 }, (_, n) => 10n ** BigInt(n));
const DIGITS_PER_CHUNK = 15;

export function bigPowerOfTen(exponent: number): bigint {
  return BIG_POWERS_OF_TEN[exponent]!;
}

/** Reads decimal numbers from bytes. One instance is reused, so the common cases allocate nothing. */
export class NumberText {
  /** Set by `toScaled`: whether digits other than zero were rounded away. */
  wasRounded = false;
  private negative = false;
  /** All the digits as one integer: exact if it is a safe integer. */
  private significand = 0;
  private digitCount = 0;
  /** The value is the digits times ten to this power. */
  private exponent = 0;

  /** Whether the whole range is a number: `-12`, `+1.50`, `.5`, `3.`, `1e-7`. */
  scan(bytes: Uint8Array, start: number, end: number): boolean {
    if (start >= end) return false;
    this.negative = bytes[start] === MINUS;
    const first = this.negative || bytes[start] === PLUS ? start + 1 : start;
    let significand = 0;
    let dot = -1;
    let at = first;
    for (; at < end; at++) {
      const digit = bytes[at]! - ZERO;
      if (digit >= 0 && digit <= 9) significand = significand * 10 + digit;
      else if (digit === DOT - ZERO && dot < 0) dot = at;
      else break;
    }
    this.significand = significand;
    this.digitCount = at - first - (dot < 0 ? 0 : 1);
    this.exponent = dot < 0 ? 0 : dot + 1 - at;
    return this.digitCount > 0 && (at === end || this.scanExponent(bytes, at, end));
  }

  /** The nearest double to the number just scanned from the same range. */
  toDouble(bytes: Uint8Array, start: number, end: number): number {
    const { significand, exponent } = this;
    if (significand > Number.MAX_SAFE_INTEGER || Math.abs(exponent) >= POWERS_OF_TEN.length) {
      return Number(decodeUtf8(bytes, start, end));
    }
    // Both operands are exact, so the one operation rounds correctly.
    const size =
      exponent < 0 ? significand / POWERS_OF_TEN[-exponent]! : significand * POWERS_OF_TEN[exponent]!;
    return this.negative ? -size : size;
  }

  /** The number times ten to the `scale`, if that is plainly a safe integer; else NaN, and ask `toScaled`. */
  toSafeScaled(scale: number): number {
    const shift = this.exponent + scale;
    if (shift < 0 || shift >= POWERS_OF_TEN.length) return Number.NaN;
    const size = this.significand * POWERS_OF_TEN[shift]!;
    if (size > Number.MAX_SAFE_INTEGER) return Number.NaN;
    return this.negative ? 0 - size : size;
  }

  /** The number times ten to the `scale`, halves rounded away from zero. Undefined beyond 39 digits. */
  toScaled(bytes: Uint8Array, start: number, scale: number): bigint | undefined {
    const shift = this.exponent + scale;
    const keptCount = this.digitCount + Math.min(shift, 0);
    let size = 0n;
    let chunk = 0;
    let chunkDigits = 0;
    let significantDigits = 0;
    let roundUp = false;
    this.wasRounded = false;
    for (let at = start, index = 0; index < this.digitCount; at++) {
      const digit = bytes[at]! - ZERO;
      if (digit < 0) continue; // the sign or the dot
      if (index >= keptCount) {
        if (index === keptCount) roundUp = digit >= 5;
        if (digit > 0) this.wasRounded = true;
      } else if (digit > 0 || significantDigits > 0) {
        if (++significantDigits + Math.max(shift, 0) > MAX_DIGITS) return undefined;
        chunk = chunk * 10 + digit;
        if (++chunkDigits === DIGITS_PER_CHUNK) {
          size = size * bigPowerOfTen(chunkDigits) + BigInt(chunk);
          chunk = chunkDigits = 0;
        }
      }
      index++;
    }
    size = size * bigPowerOfTen(chunkDigits) + BigInt(roundUp ? chunk + 1 : chunk);
    if (shift > 0 && significantDigits > 0) size *= bigPowerOfTen(shift);
    return this.negative ? -size : size;
  }

  private scanExponent(bytes: Uint8Array, start: number, end: number): boolean {
    if ((bytes[start]! | 0x20) !== LOWER_E) return false;
    const sign = bytes[start + 1];
    let at = sign === MINUS || sign === PLUS ? start + 2 : start + 1;
    if (at >= end) return false;
    let exponent = 0;
    for (; at < end; at++) {
      const digit = bytes[at]! - ZERO;
      if (digit < 0 || digit > 9) return false;
      exponent = Math.min(exponent * 10 + digit, 1e9);
    }
    this.exponent += sign === MINUS ? -exponent : exponent;
    return true;
  }
}
