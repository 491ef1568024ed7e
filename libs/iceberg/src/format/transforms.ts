/** Partition transforms, and their values as the text that folders and `PartitionValues` have. */
import {
  type ColumnType,
  formatDate,
  formatValue,
  parsePartitionValue,
  partitionValueText,
  type Value,
} from '@weir/columns';
import type { TablePartition } from '@weir/table';
import murmurhash from 'murmurhash';
import { boundBytes } from './values.ts';

/** None of these is given a null. */
export interface Transform {
  /** Of its values. */
  readonly type: ColumnType;
  readonly unit?: TablePartition['unit'];
  apply(value: Value): Value;
  format(value: Value): string;
  parse(text: string): Value;
}

const INTEGER = { kind: 'integer' } as const;
const DATE = { kind: 'date' } as const;
const MICROS_PER_HOUR = 3_600_000_000n;
const MS_PER_DAY = 86_400_000;
const SMALL_INTEGERS = ['byte', 'short', 'integer'];
const TIMESTAMPS = ['timestamp', 'timestamp_ntz'];

/** `name` is as a spec has it, such as `bucket[16]`. Undefined if Iceberg has no such transform of that type. */
export function transformOf(name: string, source: ColumnType): Transform | undefined {
  const [, kind, digits] = /^([a-z]+)(?:\[([1-9]\d{0,8})\])?$/.exec(name) ?? [];
  if (['struct', 'array', 'map'].includes(source.kind)) return undefined;
  if (digits === undefined)
    return kind === 'identity' ? valuesOfType(source, (value) => value) : timeTransform(name, source);
  if (['boolean', 'float', 'double'].includes(source.kind)) return undefined;
  if (kind === 'bucket')
    return valuesOfType(INTEGER, (value) => (hashOf(source, value) & 0x7fffffff) % Number(digits));
  const isTime = source.kind === 'date' || TIMESTAMPS.includes(source.kind);
  return kind === 'truncate' && !isTime
    ? valuesOfType(SMALL_INTEGERS.includes(source.kind) ? INTEGER : source, (value) =>
        truncated(source, value, Number(digits)),
      )
    : undefined;
}

function valuesOfType(type: ColumnType, apply: Transform['apply']): Transform {
  switch (type.kind) {
    case 'binary':
      return {
        type,
        apply,
        format: (value) => formatValue(type, value),
        parse: (text) => Buffer.from(text, 'base64'),
      };
    case 'float':
    case 'double':
      return { type, apply, format: (value) => (Object.is(value, -0) ? '-0' : String(value)), parse: Number };
    default:
      return {
        type,
        apply,
        format: (value) => partitionValueText(type, value) ?? '',
        parse: (text) => parsePartitionValue(type, text),
      };
  }
}

/** Integers and dates hash as longs, so that a promotion moves no row. */
function hashOf(type: ColumnType, value: Value): number {
  return murmurhash.v3(
    typeof value === 'number' ? boundBytes({ kind: 'long' }, BigInt(value)) : boundBytes(type, value),
    0,
  );
}

function truncated(type: ColumnType, value: Value, width: number): Value {
  if (typeof value === 'string')
    return value.length <= width
      ? value
      : Array.from(value.slice(0, 2 * width))
          .slice(0, width)
          .join('');
  if (value instanceof Uint8Array) return value.subarray(0, width);
  const rounded = floorDivide(BigInt(value as number | bigint), BigInt(width)) * BigInt(width);
  // The least integers wrap around, as they do in Java.
  if (typeof value === 'number') return Number(BigInt.asIntN(32, rounded));
  return type.kind === 'long' ? BigInt.asIntN(64, rounded) : rounded;
}

function floorDivide(value: bigint, divisor: bigint): bigint {
  return (value < 0n ? value - divisor + 1n : value) / divisor;
}

function timeTransform(unit: string, source: ColumnType): Transform | undefined {
  const isDate = source.kind === 'date';
  if (!isDate && !TIMESTAMPS.includes(source.kind)) return undefined;
  const hourOf = (value: Value): number => Number(floorDivide(value as bigint, MICROS_PER_HOUR));
  const dayOf = (value: Value): number => (isDate ? (value as number) : Math.floor(hourOf(value) / 24));
  const monthOf = (value: Value): number => {
    const date = new Date(dayOf(value) * MS_PER_DAY);
    return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
  };
  const yearText = (years: number): string => String(1970 + years).padStart(4, '0');
  switch (unit) {
    case 'year':
      return {
        type: INTEGER,
        unit,
        apply: (value) => Math.floor(monthOf(value) / 12),
        format: (years) => yearText(years as number),
        parse: (text) => Number(text) - 1970,
      };
    case 'month':
      return {
        type: INTEGER,
        unit,
        apply: monthOf,
        format: (months) => withPart(months as number, 12, yearText, 1),
        parse: (text) => (Number(text.slice(0, -3)) - 1970) * 12 + Number(text.slice(-2)) - 1,
      };
    case 'day':
      return { ...valuesOfType(DATE, dayOf), unit };
    case 'hour':
      if (isDate) return undefined;
      return {
        type: INTEGER,
        unit,
        apply: hourOf,
        format: (hours) => withPart(hours as number, 24, formatDate, 0),
        parse: (text) =>
          (parsePartitionValue(DATE, text.slice(0, -3)) as number) * 24 + Number(text.slice(-2)),
      };
    default:
      return undefined;
  }
}

/** The text of the greater unit, a hyphen, and two digits for the place within it. */
function withPart(
  count: number,
  perWhole: number,
  wholeText: (whole: number) => string,
  first: number,
): string {
  const whole = Math.floor(count / perWhole);
  return `${wholeText(whole)}-${String(count - whole * perWhole + first).padStart(2, '0')}`;
}
