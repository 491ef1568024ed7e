import { isUtf8 } from 'node:buffer';
import { WeirError } from '@weir/runtime';
import type { Value } from '../column.ts';
import type { ColumnType } from '../schema.ts';
import { formatColumnType } from '../type-names.ts';
import { decodeUtf8 } from '../values.ts';
import { parseValue } from './text-appender.ts';

const MS_PER_DAY = 86_400_000;

/** Exact text for display: ISO times in UTC, binary as base64, nested values as JSON. */
export function formatValue(type: ColumnType, value: Value): string {
  if (value === null) return 'null';
  switch (type.kind) {
    case 'decimal':
      return formatDecimal(value as bigint, type.scale);
    case 'float':
      return formatFloat(value as number);
    case 'date':
      return formatDate(value as number);
    case 'timestamp':
      return `${formatDateTime(value as bigint).replace(/\.0{6}$|000$/, '')}Z`;
    case 'timestamp_ntz':
      return formatDateTime(value as bigint).replace(/\.0{6}$|000$/, '');
    case 'binary':
      return Buffer.from(value as Uint8Array).toString('base64');
    case 'struct':
    case 'array':
    case 'map':
      return formatValueAsJson(type, value);
    default:
      return String(value);
  }
}

/** JSON text in which longs and decimals keep every digit. */
export function formatValueAsJson(type: ColumnType, value: Value): string {
  if (value === null) return 'null';
  const items = value as readonly Value[];
  switch (type.kind) {
    case 'struct':
      return `{${type.fields.map((field, i) => member(field.name, field.type, items[i] ?? null)).join(',')}}`;
    case 'array':
      return `[${items.map((item) => formatValueAsJson(type.element, item)).join(',')}]`;
    case 'map': {
      const entries = value as readonly (readonly [Value, Value])[];
      return `{${entries.map(([key, item]) => member(formatValue(type.key, key), type.value, item)).join(',')}}`;
    }
    case 'string':
    case 'binary':
    case 'date':
    case 'timestamp':
    case 'timestamp_ntz':
      return JSON.stringify(formatValue(type, value));
    default:
      return typeof value === 'number' && !Number.isFinite(value) ? `"${value}"` : formatValue(type, value);
  }
}

function member(name: string, type: ColumnType, value: Value): string {
  return `${JSON.stringify(name)}:${formatValueAsJson(type, value)}`;
}

export function formatDecimal(unscaled: bigint, scale: number): string {
  if (scale === 0) return String(unscaled);
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** The fewest digits that read back as the same float. */
function formatFloat(value: number): string {
  for (let digits = 1; digits <= 9; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return String(shorter);
  }
  return String(value);
}

/** The calendar repeats every 400 years, which keeps any day within the range of `Date`. */
const DAYS_PER_400_YEARS = 146_097;

export function formatDate(days: number): string {
  const cycles = Math.floor(days / DAYS_PER_400_YEARS);
  const date = new Date((days - cycles * DAYS_PER_400_YEARS) * MS_PER_DAY);
  const year = date.getUTCFullYear() + 400 * cycles;
  const sign = year < 0 ? '-' : year > 9999 ? '+' : '';
  return `${sign}${String(Math.abs(year)).padStart(4, '0')}${date.toISOString().slice(4, 10)}`;
}

/** `2024-03-09T08:07:06.000005`: always six fraction digits, and no zone. */
export function formatDateTime(micros: bigint): string {
  const microsPerDay = BigInt(MS_PER_DAY) * 1000n;
  const ofDay = ((micros % microsPerDay) + microsPerDay) % microsPerDay;
  const time = new Date(Number(ofDay / 1000n)).toISOString().slice(11, 19);
  const fraction = String(ofDay % 1_000_000n).padStart(6, '0');
  return `${formatDate(Number((micros - ofDay) / microsPerDay))}T${time}.${fraction}`;
}

export type PartitionValues = Readonly<Record<string, string | null>>;

/** The text for an add action's `partitionValues`. Readers take an empty string for null, so we write null. */
export function partitionValueText(type: ColumnType, value: Value): string | null {
  if (value === null || value === '') return null;
  switch (type.kind) {
    case 'timestamp':
      return `${formatDateTime(value as bigint)}Z`;
    case 'timestamp_ntz':
      return formatDateTime(value as bigint).replace('T', ' ');
    case 'binary':
      return binaryPartitionText(value as Uint8Array);
    default:
      return formatValue(type, value);
  }
}

/** Spark and delta-kernel read a binary partition value as the UTF-8 of its text. */
function binaryPartitionText(bytes: Uint8Array): string | null {
  if (isUtf8(bytes)) return decodeUtf8(bytes, 0, bytes.length) || null;
  throw new WeirError('stop', 'binary_partition_value', 'A binary partition value is not valid UTF-8', {
    hint: 'Delta stores partition values as text. Partition by a string column instead.',
  });
}

/** Reads any writer's partition value. A timestamp with no zone is taken as UTC. */
export function parsePartitionValue(type: ColumnType, text: string | null | undefined): Value {
  if (!text) return text === '' && type.kind === 'string' ? text : null;
  const value = parseValue(type, text);
  if (value !== undefined) return value;
  const message = `The table's log has the partition value ${JSON.stringify(text)}, which is not a ${formatColumnType(type)}`;
  throw new WeirError('failed', 'invalid_partition_value', message);
}
