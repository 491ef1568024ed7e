/** Single values as Iceberg stores them: in bounds, and in a manifest's partition record. */
import { type ColumnType, parseValue, type Value } from '@weir/columns';
import type { AddFile } from '@weir/delta';
import { decimalBytes } from '@weir/parquet';
import { parseStats } from '@weir/table';
import { longOf } from './avro.ts';
import type { ContentFile } from './manifests.ts';
import type { Leaf } from './schema.ts';

/** A value of a partition record, as Avro reads and writes it. */
export type AvroValue = null | boolean | number | bigint | string | Buffer;

export function boundBytes(type: ColumnType, value: Value): Buffer {
  const bytes = Buffer.alloc(8);
  switch (type.kind) {
    case 'boolean':
      return Buffer.of(Number(value));
    case 'byte':
    case 'short':
    case 'integer':
    case 'date':
      return bytes.subarray(0, bytes.writeInt32LE(value as number));
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return bytes.subarray(0, bytes.writeBigInt64LE(value as bigint));
    case 'float':
      return bytes.subarray(0, bytes.writeFloatLE(value as number));
    case 'double':
      return bytes.subarray(0, bytes.writeDoubleLE(value as number));
    case 'decimal':
      return twosComplement(value as bigint, bytesToHold(value as bigint));
    case 'string':
      return Buffer.from(value as string);
    default:
      return Buffer.from(value as Uint8Array);
  }
}

export function avroTypeOf(type: ColumnType, fieldId: number): string | object {
  switch (type.kind) {
    case 'byte':
    case 'short':
    case 'integer':
      return 'int';
    case 'date':
      return { type: 'int', logicalType: 'date' };
    case 'timestamp':
    case 'timestamp_ntz':
      return { type: 'long', logicalType: 'timestamp-micros', 'adjust-to-utc': type.kind === 'timestamp' };
    case 'decimal': {
      const { precision, scale } = type;
      const size = decimalBytes(type);
      return { type: 'fixed', name: `decimal_${fieldId}`, size, logicalType: 'decimal', precision, scale };
    }
    case 'binary':
      return 'bytes';
    default:
      return type.kind;
  }
}

export function toAvroValue(type: ColumnType, value: Value): AvroValue {
  if (value instanceof Uint8Array) return Buffer.from(value);
  if (typeof value !== 'bigint') return value as AvroValue;
  return type.kind === 'decimal' ? twosComplement(value, decimalBytes(type)) : longOf(value);
}

export function fromAvroValue(type: ColumnType, value: AvroValue): Value {
  if (value === null) return null;
  if (type.kind === 'decimal') {
    const bytes = value as Buffer;
    return BigInt.asIntN(8 * bytes.length, BigInt(`0x${bytes.toString('hex')}`));
  }
  return type.kind === 'long' || type.kind.startsWith('timestamp') ? BigInt(value as number) : value;
}

/** Iceberg's order of two values of one type, neither null nor NaN: text by its UTF-8, and -0 before 0. */
export function compareValues(a: Value, b: Value): number {
  if (typeof a === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b as string));
  if (a instanceof Uint8Array) return Buffer.compare(a, b as Uint8Array);
  if (a === b) return Number(Object.is(b, -0)) - Number(Object.is(a, -0));
  return (a as number) < (b as number) ? -1 : 1;
}

function bytesToHold(value: bigint): number {
  let size = 1;
  while (BigInt.asIntN(8 * size, value) !== value) size++;
  return size;
}

function twosComplement(value: bigint, size: number): Buffer {
  return Buffer.from(
    BigInt.asUintN(8 * size, value)
      .toString(16)
      .padStart(2 * size, '0'),
    'hex',
  );
}

// Delta's statistics as Iceberg's metrics. A wrong bound hides rows, so a doubtful one is widened or left out.

export type Metrics = Pick<
  ContentFile,
  'value_counts' | 'null_value_counts' | 'lower_bounds' | 'upper_bounds'
>;
type Side = 'min' | 'max';

/** From this length on, a maximum may be only the start of the greatest string. */
const CUT_STRING_LENGTH = 32;
const KEPT_CHARACTERS = 16;
/** Some writers pass decimals through a double, which keeps this many. */
const EXACT_IN_A_DOUBLE = 10n ** 15n;

export function metricsOf(add: AddFile, recordCount: number, leaves: readonly Leaf[]): Metrics {
  const metrics = { value_counts: [], null_value_counts: [], lower_bounds: [], upper_bounds: [] } as {
    [Name in keyof Metrics]: NonNullable<Metrics[Name]>;
  };
  const stats = parseStats(add);
  // Tight statistics leave out deleted rows, which a restore can bring back under the same entry.
  if (!stats || (add.deletionVector && stats.tightBounds)) return metrics;
  for (const { id: key, path, type } of leaves) {
    const { min, max, nullCount } = stats.column(path);
    if (nullCount !== undefined && (stats.tightBounds || nullCount === 0)) {
      metrics.value_counts.push({ key, value: recordCount });
      metrics.null_value_counts.push({ key, value: nullCount });
    }
    const [lower, upper] = [boundOf(type, min, 'min'), boundOf(type, max, 'max')];
    if (lower === undefined || upper === undefined) continue;
    metrics.lower_bounds.push({ key, value: boundBytes(type, lower) });
    metrics.upper_bounds.push({ key, value: boundBytes(type, upper) });
  }
  return metrics;
}

function boundOf(type: ColumnType, text: string | undefined, side: Side): Value | undefined {
  if (text === undefined || type.kind === 'binary') return undefined;
  if (type.kind === 'string') return stringBound(text, side);
  const value = parseValue(type, text);
  if (value === undefined) return undefined;
  switch (type.kind) {
    case 'float':
    case 'double':
      if (value === 0) return side === 'min' ? -0 : 0;
      return Number.isFinite(value) ? value : undefined;
    case 'timestamp':
    case 'timestamp_ntz':
      // Other writers cut it to milliseconds.
      return side === 'max' ? (value as bigint) + 999n : value;
    case 'decimal':
      return decimalBound(value as bigint, type.precision, side);
    default:
      return value;
  }
}

function stringBound(text: string, side: Side): string | undefined {
  // Half of a surrogate pair has no place in UTF-8's order.
  if (/\p{Surrogate}/u.test(text)) return undefined;
  if (side === 'min' || text.length < CUT_STRING_LENGTH) return text;
  const kept = Array.from(text, (character) => character.codePointAt(0)!).slice(0, KEPT_CHARACTERS);
  const last = kept.findLastIndex((code) => code !== 0xd7ff && code !== 0x10ffff);
  return last < 0 ? undefined : String.fromCodePoint(...kept.slice(0, last), kept[last]! + 1);
}

function decimalBound(unscaled: bigint, precision: number, side: Side): bigint {
  const margin = (unscaled < 0n ? -unscaled : unscaled) / EXACT_IN_A_DOUBLE;
  const greatest = 10n ** BigInt(precision) - 1n;
  if (side === 'max') return unscaled + margin > greatest ? greatest : unscaled + margin;
  return unscaled - margin < -greatest ? -greatest : unscaled - margin;
}
