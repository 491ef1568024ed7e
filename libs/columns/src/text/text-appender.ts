import { createBuilder } from '../builders.ts';
import type { Value } from '../column.ts';
import type {
  BitBuilder,
  BytesBuilder,
  ColumnBuilder,
  NumberBuilder,
  WideBuilder,
} from '../column-builder.ts';
import type { ColumnType } from '../schema.ts';
import { decodeUtf8, valueAt } from '../values.ts';
import { DateTimeText, MAX_EPOCH_DAY, MIN_EPOCH_DAY } from './date-time-text.ts';
import { nearestFloat } from './exact-numbers.ts';
import { bigPowerOfTen, NumberText } from './number-text.ts';
import { SECONDS_PER_DAY, type TimeZone, UTC } from './time-zone.ts';

/** Why text is not a value: it is misspelled, too large or small, or has more fraction digits than fit. */
export type TextFault = 'malformed' | 'out_of_range' | 'inexact';

/** Appends the value that the bytes spell, or appends nothing and returns why not. */
export type TextAppender = (bytes: Uint8Array, start: number, end: number) => TextFault | undefined;

export interface TextOptions {
  /** For times with no offset, and dates taken from timestamps. UTC by default. */
  readonly timeZone?: TimeZone;
  /** Round a decimal's extra fraction digits half up, as a SQL cast does, rather than refuse them. */
  readonly roundDecimals?: boolean;
}

const number = new NumberText();
const dateTime = new DateTimeText();

/**
 * Parses text straight into a builder. Strings and binary take the bytes as they are, and no text spells a
 * nested type. Spaces around a value are the caller's to remove.
 */
export function createTextAppender(builder: ColumnBuilder, options: TextOptions = {}): TextAppender {
  const { type } = builder;
  const zone = options.timeZone ?? UTC;
  switch (type.kind) {
    case 'boolean':
      return booleanAppender(builder as BitBuilder);
    case 'byte':
      return integerAppender(builder as NumberBuilder, 2 ** 7);
    case 'short':
      return integerAppender(builder as NumberBuilder, 2 ** 15);
    case 'integer':
      return integerAppender(builder as NumberBuilder, 2 ** 31);
    case 'long':
      return scaledAppender(builder as WideBuilder, { scale: 0, min: -(2n ** 63n), max: 2n ** 63n - 1n });
    case 'decimal': {
      const max = bigPowerOfTen(type.precision) - 1n;
      const rounds = options.roundDecimals ?? false;
      return scaledAppender(builder as WideBuilder, { scale: type.scale, min: -max, max, rounds });
    }
    case 'float':
    case 'double':
      return floatingAppender(builder as NumberBuilder);
    case 'date':
      return dateAppender(builder as NumberBuilder, zone);
    case 'timestamp':
      return timestampAppender(builder as WideBuilder, zone);
    case 'timestamp_ntz':
      return timestampAppender(builder as WideBuilder, undefined);
    case 'string':
    case 'binary':
      return (bytes, start, end) => {
        (builder as BytesBuilder).append(bytes, start, end);
        return undefined;
      };
    default:
      return () => 'malformed';
  }
}

/** The same rules for one value, off the hot path. Undefined if the text is not a value of the type. */
export function parseValue(type: ColumnType, text: string, options: TextOptions = {}): Value | undefined {
  const builder = createBuilder(type);
  const bytes = Buffer.from(text);
  const fault = createTextAppender(builder, options)(bytes, 0, bytes.length);
  return fault ? undefined : valueAt(builder.finish(), 0);
}

function spells(bytes: Uint8Array, start: number, end: number, lowerCaseWord: string): boolean {
  if (end - start !== lowerCaseWord.length) return false;
  for (let at = start; at < end; at++) {
    if ((bytes[at]! | 0x20) !== lowerCaseWord.charCodeAt(at - start)) return false;
  }
  return true;
}

const BOOLEAN_WORDS = new Map([
  ...['t', 'yes', 'y', '1'].map((word) => [word, true] as const),
  ...['f', 'no', 'n', '0'].map((word) => [word, false] as const),
]);

function booleanAppender(builder: BitBuilder): TextAppender {
  return (bytes, start, end) => {
    let value: boolean | undefined;
    if (spells(bytes, start, end, 'true')) value = true;
    else if (spells(bytes, start, end, 'false')) value = false;
    else if (end - start <= 3) value = BOOLEAN_WORDS.get(decodeUtf8(bytes, start, end).toLowerCase());
    if (value === undefined) return 'malformed';
    builder.append(value);
    return undefined;
  };
}

function integerAppender(builder: NumberBuilder, limit: number): TextAppender {
  return (bytes, start, end) => {
    if (!number.scan(bytes, start, end)) return 'malformed';
    let value = number.toSafeScaled(0);
    if (Number.isNaN(value)) {
      value = Number(number.toScaled(bytes, start, 0) ?? limit);
      if (number.wasRounded) return 'inexact';
    }
    if (value < -limit || value >= limit) return 'out_of_range';
    builder.append(value);
    return undefined;
  };
}

interface ScaledRange {
  readonly scale: number;
  readonly min: bigint;
  readonly max: bigint;
  readonly rounds?: boolean;
}

function scaledAppender(builder: WideBuilder, { scale, min, max, rounds }: ScaledRange): TextAppender {
  const safeMax = Math.min(Number(max), Number.MAX_SAFE_INTEGER);
  return (bytes, start, end) => {
    if (!number.scan(bytes, start, end)) return 'malformed';
    const safe = number.toSafeScaled(scale);
    if (Math.abs(safe) <= safeMax) {
      builder.appendSafe(safe);
      return undefined;
    }
    const value = number.toScaled(bytes, start, scale);
    if (value === undefined || value < min || value > max) return 'out_of_range';
    if (number.wasRounded && !rounds) return 'inexact';
    builder.append(value);
    return undefined;
  };
}

function floatingAppender(builder: NumberBuilder): TextAppender {
  const isFloat = builder.type.kind === 'float';
  return (bytes, start, end) => {
    if (number.scan(bytes, start, end)) {
      const double = number.toDouble(bytes, start, end);
      const value = isFloat ? nearestFloat(double, () => decodeUtf8(bytes, start, end)) : double;
      if (!Number.isFinite(value)) return 'out_of_range';
      builder.append(value);
      return undefined;
    }
    const word = end - start <= '-infinity'.length ? decodeUtf8(bytes, start, end) : '';
    if (/^nan$/i.test(word)) builder.append(Number.NaN);
    else if (/^[-+]?inf(inity)?$/i.test(word)) builder.append(word.startsWith('-') ? -Infinity : Infinity);
    else return 'malformed';
    return undefined;
  };
}

function dateAppender(builder: NumberBuilder, zone: TimeZone): TextAppender {
  return (bytes, start, end) => {
    if (!dateTime.scan(bytes, start, end)) return 'malformed';
    const day = dateTime.epochDay(zone);
    if (day < MIN_EPOCH_DAY || day > MAX_EPOCH_DAY) return 'out_of_range';
    builder.append(day);
    return undefined;
  };
}

/** With no zone, keeps the wall-clock time as written. */
function timestampAppender(builder: WideBuilder, zone: TimeZone | undefined): TextAppender {
  return (bytes, start, end) => {
    if (!dateTime.scan(bytes, start, end)) return 'malformed';
    const seconds = zone ? dateTime.epochSeconds(zone) : dateTime.localSeconds();
    if (Math.abs(seconds) < 9e9) {
      builder.appendSafe(seconds * 1e6 + dateTime.micros);
      return undefined;
    }
    const day = Math.floor(seconds / SECONDS_PER_DAY);
    if (day < MIN_EPOCH_DAY || day > MAX_EPOCH_DAY) return 'out_of_range';
    builder.append(BigInt(seconds) * 1_000_000n + BigInt(dateTime.micros));
    return undefined;
  };
}
