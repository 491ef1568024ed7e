/** Which numeric types hold a number exactly. A double stands for the shortest decimal that reads back as it. */
import type { ColumnType } from '../schema.ts';
import { MAX_DECIMAL_PRECISION } from '../type-names.ts';

/** What a set of numbers asks of a type. */
export interface NumberRange {
  /** The most digits before the point, and after it. */
  readonly wholeDigits: number;
  readonly scale: number;
  readonly fitsLong: boolean;
  readonly fitsDouble: boolean;
}

export const NO_NUMBERS: NumberRange = { wholeDigits: 0, scale: 0, fitsLong: true, fitsDouble: true };
/** For NaN and the infinities. */
const NOT_FINITE: NumberRange = { wholeDigits: 999, scale: 999, fitsLong: false, fitsDouble: true };

/** A double keeps any number of so many digits. */
const DOUBLE_DIGITS = 15;
/** Leaves room on both sides of the point, so that a column is seldom widened twice. */
const USUAL_SCALE = 18;
/** A number that needs more zeros than this has no text without an exponent. */
const MAX_PADDING = 40;

const NUMBER = /^(?:\+|(-))?(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([-+]?\d+))?$/i;
const CANONICAL = /^(?!-0$)-?(0|[1-9]\d*)(\.\d*[1-9])?$/;

/** The number is `digits`, which neither start nor end with 0, times ten to the `exponent`. Zero has none. */
interface Digits {
  readonly sign: string;
  readonly digits: string;
  readonly exponent: number;
}

function digitsOf(text: string): Digits | undefined {
  const [, sign = '', whole, fraction = '', power = '0'] = NUMBER.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const all = whole + fraction;
  let [start, end] = [0, all.length];
  while (start < end && all[start] === '0') start++;
  while (start < end && all[end - 1] === '0') end--;
  if (start === end) return { sign: '', digits: '', exponent: 0 };
  return { sign, digits: all.slice(start, end), exponent: Number(power) + whole.length - end };
}

/** Whether the text is how `canonicalNumber` writes some number, so that reading it as one loses nothing. */
export function isCanonicalNumber(text: string): boolean {
  return CANONICAL.test(text);
}

/** A JSON number with no exponent and no spare zero: `1.50` is `1.5`, and `1e3` is `1000`. */
export function canonicalNumber(text: string): string | undefined {
  if (isCanonicalNumber(text)) return text;
  const number = digitsOf(text);
  if (!number) return undefined;
  const { sign, digits, exponent } = number;
  const wholeDigits = digits.length + exponent;
  if (exponent > MAX_PADDING || wholeDigits < -MAX_PADDING) return undefined;
  if (exponent >= 0) return sign + (digits || '0') + '0'.repeat(exponent);
  if (wholeDigits <= 0) return `${sign}0.${'0'.repeat(-wholeDigits)}${digits}`;
  return `${sign}${digits.slice(0, wholeDigits)}.${digits.slice(wholeDigits)}`;
}

/** Whether the nearest double to a number prints as that number again. */
export function printsBackAsDouble(text: string): boolean {
  if (text.length <= DOUBLE_DIGITS && !/e/i.test(text)) return true;
  const shortest = String(Number(text));
  if (shortest === text) return true;
  const [written, read] = [digitsOf(text), digitsOf(shortest)];
  return read !== undefined && written?.digits === read.digits && written.exponent === read.exponent;
}

/** An id must also come back if a reader casts the double to an integer. */
export function isExactDouble(text: string): boolean {
  if (!printsBackAsDouble(text)) return false;
  return text.length <= DOUBLE_DIGITS || !/^-?\d+$/.test(text) || BigInt(Number(text)) === BigInt(text);
}

/** Every point halfway between two floats is a whole number of times 2^-150, and has fewer digits than this. */
const FLOAT_GRAIN = 150;
const MAX_FLOAT_DIGITS = 200;

/**
 * The nearest float to a number, given the nearest double. A double that lies halfway between two floats no
 * longer shows on which side the number was, so the text decides.
 */
export function nearestFloat(double: number, textOf: () => string): number {
  const size = Math.abs(double);
  const near = Math.min(Math.fround(size), 2 ** 128);
  const other = 2 * size - near;
  if (near === size || Math.fround(other) !== other || size > 2 ** 128) return Math.fround(double);
  const { digits, exponent } = digitsOf(textOf())!;
  // The last digit is not 0, so it stands for all that are cut.
  const kept = digits.length > MAX_FLOAT_DIGITS ? digits.slice(0, MAX_FLOAT_DIGITS) + digits.at(-1) : digits;
  const power = exponent + digits.length - kept.length;
  const written = (BigInt(kept) << BigInt(FLOAT_GRAIN)) * 10n ** BigInt(Math.max(power, 0));
  const halfway = BigInt(size * 2 ** FLOAT_GRAIN) * 10n ** BigInt(Math.max(-power, 0));
  if (written === halfway) return Math.fround(double);
  return Math.sign(double) * Math.fround(written > halfway ? Math.max(near, other) : Math.min(near, other));
}

/** Of a JSON number, or of a stored one as `formatValue` writes it. */
export function rangeOfNumber(text: string): NumberRange {
  const number = digitsOf(text);
  if (!number) return NOT_FINITE;
  const { sign, digits, exponent } = number;
  const wholeDigits = Math.max(0, digits.length + exponent);
  const isLong = (value: bigint): boolean => BigInt.asIntN(64, value) === value;
  const fitsLong =
    exponent >= 0 &&
    (wholeDigits < 19 || (wholeDigits === 19 && isLong(BigInt(sign + digits + '0'.repeat(exponent)))));
  return { wholeDigits, scale: Math.max(0, -exponent), fitsLong, fitsDouble: isExactDouble(text) };
}

export function joinRanges(a: NumberRange, b: NumberRange): NumberRange {
  return {
    wholeDigits: Math.max(a.wholeDigits, b.wholeDigits),
    scale: Math.max(a.scale, b.scale),
    fitsLong: a.fitsLong && b.fitsLong,
    fitsDouble: a.fitsDouble && b.fitsDouble,
  };
}

const NUMERIC_KINDS = ['byte', 'short', 'integer', 'long', 'float', 'double', 'decimal'];

export function isNumeric({ kind }: ColumnType): boolean {
  return NUMERIC_KINDS.includes(kind);
}

/**
 * The type that Weir chooses for such numbers, if any holds them all. Whole numbers never get `double`. Given
 * the `current` type, an integer type is chosen only in place of a narrower one.
 */
export function typeForNumbers(range: NumberRange, current?: ColumnType): ColumnType | undefined {
  const { wholeDigits, scale, fitsLong, fitsDouble } = range;
  const hasFractions = current?.kind === 'float' || current?.kind === 'double';
  const isDecimal = current?.kind === 'decimal';
  if (fitsLong && !hasFractions && !isDecimal) return { kind: 'long' };
  const room = MAX_DECIMAL_PRECISION - wholeDigits;
  const prefersDouble = current?.kind === 'float' || (scale > 0 && !isDecimal);
  if (scale > room || (fitsDouble && prefersDouble)) return fitsDouble ? { kind: 'double' } : undefined;
  const isWhole = scale === 0 && !hasFractions && !(isDecimal && current.scale > 0);
  const chosen = isWhole ? 0 : Math.max(scale, Math.min(USUAL_SCALE, room));
  return { kind: 'decimal', precision: MAX_DECIMAL_PRECISION, scale: chosen };
}

/** Adds to `base` each of the ranges in turn that some type can still hold. */
export function holdableRange(base: NumberRange, more: readonly NumberRange[]): NumberRange {
  return more.reduce((held, range) => {
    const joined = joinRanges(held, range);
    return typeForNumbers(joined) ? joined : held;
  }, base);
}

const INTEGER_DIGITS: Partial<Record<ColumnType['kind'], number>> = {
  byte: 3,
  short: 5,
  integer: 10,
  long: 19,
};

/** The narrowest type for the values of two numeric ones. Beyond 38 digits, or a double's 15, some may not fit. */
export function widerNumber(a: ColumnType, b: ColumnType): ColumnType {
  if (a.kind === b.kind && a.kind !== 'decimal') return a;
  if ([a, b].some(({ kind }) => kind === 'float' || kind === 'double')) return { kind: 'double' };
  const wholeDigits = (type: ColumnType): number =>
    type.kind === 'decimal' ? type.precision - type.scale : INTEGER_DIGITS[type.kind]!;
  if (a.kind !== 'decimal' && b.kind !== 'decimal') return wholeDigits(a) >= wholeDigits(b) ? a : b;
  const scale = Math.max(...[a, b].map((type) => (type.kind === 'decimal' ? type.scale : 0)));
  const precision = Math.min(MAX_DECIMAL_PRECISION, Math.max(wholeDigits(a), wholeDigits(b)) + scale);
  return { kind: 'decimal', precision, scale };
}
