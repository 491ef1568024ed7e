/** Single values as Iceberg stores them: in bounds, and in a manifest's partition record. */
import type { ColumnType, Value } from '@weir/columns';
import { decimalBytes } from '@weir/parquet';
import { longOf } from './avro.ts';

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

/** A bound keeps its old width when its column is promoted. */
export function boundValue(type: ColumnType, bytes: Buffer): Value {
  switch (type.kind) {
    case 'boolean':
      return bytes[0] !== 0;
    case 'byte':
    case 'short':
    case 'integer':
    case 'date':
      return bytes.readInt32LE();
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return bytes.length === 4 ? BigInt(bytes.readInt32LE()) : bytes.readBigInt64LE();
    case 'float':
    case 'double':
      return bytes.length === 4 ? bytes.readFloatLE() : bytes.readDoubleLE();
    case 'string':
      return bytes.toString();
    default:
      return fromAvroValue(type, bytes);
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
