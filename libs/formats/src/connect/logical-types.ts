import { type ColumnType, decodeUtf8, formatDecimal } from '@weir/columns';
import { Malformed } from '../binary/bytes.ts';
import { decimalType, type TimeUnit, unscaledOf } from '../binary/leaves.ts';
import { OPEN_BRACE, QUOTE } from '../json/characters.ts';
import type { JsonSource } from '../json/source.ts';
import { membersAt } from '../json/walk.ts';

/** Kafka Connect's and Debezium's names for dates and times, with Avro's name for the same encoding. */
export const CONNECT_TIMES: ReadonlyMap<unknown, string> = new Map([
  ['org.apache.kafka.connect.data.Date', 'date'],
  ['org.apache.kafka.connect.data.Timestamp', 'timestamp-millis'],
  ['io.debezium.time.Date', 'date'],
  ['io.debezium.time.Timestamp', 'timestamp-millis'],
  ['io.debezium.time.MicroTimestamp', 'timestamp-micros'],
  ['io.debezium.time.NanoTimestamp', 'timestamp-nanos'],
]);

export const CONNECT_DECIMAL = 'org.apache.kafka.connect.data.Decimal';
/** A struct of `scale` and `value`. No decimal column holds every scale, so it is read as text. */
export const VARIABLE_DECIMAL = 'io.debezium.data.VariableScaleDecimal';
export const ZONED_TIMESTAMP = 'io.debezium.time.ZonedTimestamp';

/** Counted from midnight. Delta has no type for them, so they are read as text. */
export const TIMES_OF_DAY: ReadonlyMap<unknown, TimeUnit> = new Map([
  ['org.apache.kafka.connect.data.Time', 'millis'],
  ['io.debezium.time.Time', 'millis'],
  ['io.debezium.time.MicroTime', 'micros'],
  ['io.debezium.time.NanoTime', 'nanos'],
]);

const FRACTION_DIGITS = { millis: 3, micros: 6, nanos: 9 };
const MAX_SCALE = 1000;
const BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;
const MAX_DECIMAL_TEXT = 1000;

/** MySQL's times may be negative, or longer than a day. */
export function timeOfDayText(value: bigint, unit: TimeUnit): string {
  const digits = FRACTION_DIGITS[unit];
  const size = value < 0n ? -value : value;
  const perSecond = 10n ** BigInt(digits);
  const seconds = size / perSecond;
  const clock = [seconds / 3600n, (seconds / 60n) % 60n, seconds % 60n].map((part) =>
    String(part).padStart(2, '0'),
  );
  const fraction = `.${String(size % perSecond).padStart(digits, '0')}`.replace(/\.?0*$/, '');
  return `${value < 0n ? '-' : ''}${clock.join(':')}${fraction}`;
}

export function isScale(scale: number): boolean {
  return Number.isInteger(scale) && Math.abs(scale) <= MAX_SCALE;
}

/** With no stated precision it has 38 digits. A negative scale stands for zeros before the point. */
export function decimalTypeOf(statedPrecision: unknown, scale: number): ColumnType {
  const stated = Number(statedPrecision);
  const precision = Number.isInteger(stated) && stated > 0 ? stated - Math.min(scale, 0) : 38;
  return decimalType(Math.max(precision, scale), Math.max(scale, 0));
}

export function checkedScale(scale: number): number {
  if (isScale(scale)) return scale;
  throw new Malformed('has a decimal with no valid scale');
}

export function scaledText(unscaled: bigint, scale: number): string {
  return checkedScale(scale) < 0 ? String(unscaled * 10n ** BigInt(-scale)) : formatDecimal(unscaled, scale);
}

export function isBase64(text: string): boolean {
  return text !== '' && text.length <= MAX_DECIMAL_TEXT && BASE64.test(text);
}

/** From the unscaled value in base64. */
export function decimalText(base64: string, scale: number): string {
  if (!isBase64(base64)) throw new Malformed('has a decimal that is not base64');
  const bytes = Buffer.from(base64, 'base64');
  return scaledText(unscaledOf(bytes, 0, bytes.length), scale);
}

/** Undefined if the value has another shape. */
export function variableDecimalAt(source: JsonSource, at: number): string | undefined {
  const members = source.bytes[at] === OPEN_BRACE ? membersAt(source, at) : [];
  const [scale, value] = ['scale', 'value'].map((wanted) => members.find(({ name }) => name === wanted));
  if (!scale || !value || source.bytes[value.valueStart] !== QUOTE) return undefined;
  return decimalText(
    source.stringAt(value.valueStart),
    Number(decodeUtf8(source.bytes, scale.valueStart, scale.valueEnd)),
  );
}

// Postgres's `infinity` and `-infinity`, as Debezium encodes them. They are stored as the bounds of their type.

const LATEST = { date: '9999-12-31', timestamp: '9999-12-31T23:59:59.999999Z' };
const EARLIEST = { date: '0001-01-01', timestamp: '0001-01-01T00:00:00Z' };
/** The exact numbers depend on the unit and on Debezium's version. No date or time of Postgres's is this far out. */
const LEAST_INFINITE = { date: 2_146_000_000n, timestamp: 9_223_372_036_000_000_000n };

export function isDebeziumTime(name: unknown): boolean {
  return String(name).startsWith('io.debezium.time.');
}

/** The bound, in ISO 8601, for a count of days or of any unit, or for a time's text. Undefined if that is finite. */
export function boundFor(kind: 'date' | 'timestamp', value: bigint | string): string | undefined {
  if (typeof value === 'string')
    return value === 'infinity' ? LATEST[kind] : value === '-infinity' ? EARLIEST[kind] : undefined;
  if (value >= LEAST_INFINITE[kind]) return LATEST[kind];
  return value <= -LEAST_INFINITE[kind] ? EARLIEST[kind] : undefined;
}
