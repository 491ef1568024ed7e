import { type ColumnType, type DecimalType, formatColumnType, formatValue } from '@weir/columns';
import { Incalculable } from './term.ts';
import { FLOAT, fitsIntegral, isIntegral } from './types.ts';

const POWERS_OF_TEN = Array.from({ length: 128 }, (_, exponent) => 10n ** BigInt(exponent));

export function powerOfTen(exponent: number): bigint {
  return POWERS_OF_TEN[exponent] ?? 10n ** BigInt(exponent);
}

export function magnitude(value: bigint): bigint {
  return value < 0n ? -value : value;
}

export function floorDivide(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor - (dividend % divisor < 0n ? 1n : 0n);
}

/** Halves round away from zero. */
export function divideRounding(dividend: bigint, divisor: bigint): bigint {
  const quotient = dividend / divisor;
  if (magnitude(dividend % divisor) * 2n < magnitude(divisor)) return quotient;
  return quotient + (dividend < 0n === divisor < 0n ? 1n : -1n);
}

export function rescale(unscaled: bigint, from: number, to: number): bigint {
  return to >= from ? unscaled * powerOfTen(to - from) : divideRounding(unscaled, powerOfTen(from - to));
}

export function overflow(type: ColumnType): Incalculable {
  return new Incalculable('out_of_range', `the number does not fit ${formatColumnType(type)}`);
}

/** A whole or unscaled number as a value of an exact type. */
export function fitExact(value: bigint, type: ColumnType): number | bigint {
  if (!isIntegral(type)) {
    if (magnitude(value) >= powerOfTen((type as DecimalType).precision)) throw overflow(type);
    return value;
  }
  if (!fitsIntegral(value, type.kind)) throw overflow(type);
  return type.kind === 'long' ? value : Number(value);
}

/** A finite number's shortest digits as an unscaled value, so that 1.005 rounds as written. */
export function scaleFloating(value: number, scale: number): bigint {
  const [mantissa = '', exponent] = value.toExponential().split('e');
  const [whole, fraction = ''] = mantissa.split('.');
  return rescale(BigInt(whole + fraction), fraction.length - Number(exponent), scale);
}

/** As Java prints it, and so Spark: `3.0`, `1.0E10`. */
export function formatFloating(value: number, isFloat: boolean): string {
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  const shortest = isFloat ? Number(formatValue(FLOAT, value)) : value;
  const withPoint = (digits: string): string => (digits.includes('.') ? digits : `${digits}.0`);
  if (Math.abs(shortest) >= 1e-3 && Math.abs(shortest) < 1e7) return withPoint(String(shortest));
  const [mantissa, exponent] = shortest.toExponential().split('e');
  return `${withPoint(mantissa!)}E${Number(exponent)}`;
}
