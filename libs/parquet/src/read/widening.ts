import type { ColumnType, DecimalType, FixedValues } from '@weir/columns';
import { type Data, DataType, Precision, TimeUnit } from 'apache-arrow';
import { INT96_BYTES } from './projection.ts';

const MICROS_PER_DAY = 86_400_000_000n;
const JULIAN_DAY_OF_1970 = 2_440_588;

/** A stored column's values in a fixed-width type, or undefined if that type cannot hold them. */
export function widenValues(data: Data, type: ColumnType): FixedValues | undefined {
  const stored: DataType = data.type;
  switch (type.kind) {
    case 'byte':
      return smallIntegers(data, Int8Array);
    case 'short':
      return smallIntegers(data, Int16Array);
    case 'integer':
      return smallIntegers(data, Int32Array);
    case 'long':
      return longs(data);
    case 'float':
      return DataType.isFloat(stored) && stored.precision === Precision.SINGLE ? data.values : undefined;
    case 'double':
      return doubles(data);
    case 'date':
      return DataType.isDate(stored) ? data.values : undefined;
    case 'timestamp':
    case 'timestamp_ntz':
      return micros(data);
    case 'decimal':
      return decimals(data, type);
    default:
      return undefined;
  }
}

/** Null rows are left 0: what a decoder leaves under a null means nothing. */
function forEachValue(data: Data, visit: (row: number) => boolean): boolean {
  for (let row = 0; row < data.length; row++) if (data.getValid(row) && !visit(row)) return false;
  return true;
}

function smallIntegers(
  data: Data,
  Values: typeof Int8Array | typeof Int16Array | typeof Int32Array,
): FixedValues | undefined {
  if (!DataType.isInt(data.type)) return undefined;
  const stored: ArrayLike<number | bigint> = data.values;
  if (stored instanceof Values) return stored;
  const values = new Values(data.length);
  const fits = forEachValue(data, (row) => {
    values[row] = Number(stored[row]);
    return values[row] === Number(stored[row]);
  });
  return fits ? values : undefined;
}

function longs(data: Data): FixedValues | undefined {
  if (!DataType.isInt(data.type)) return undefined;
  const stored: ArrayLike<number | bigint> = data.values;
  if (stored instanceof BigInt64Array) return stored;
  return mapToLongs(data, (row) => BigInt(stored[row]!));
}

function mapToLongs(data: Data, longAt: (row: number) => bigint): BigInt64Array | undefined {
  const values = new BigInt64Array(data.length);
  const fits = forEachValue(data, (row) => {
    const value = longAt(row);
    values[row] = value;
    return values[row] === value;
  });
  return fits ? values : undefined;
}

function doubles(data: Data): FixedValues | undefined {
  const stored: DataType = data.type;
  if (DataType.isFloat(stored) && stored.precision === Precision.DOUBLE) return data.values;
  const exact = DataType.isFloat(stored)
    ? stored.precision === Precision.SINGLE
    : DataType.isInt(stored) && stored.bitWidth <= 32;
  return exact ? Float64Array.from(data.values) : undefined;
}

function micros(data: Data): FixedValues | undefined {
  const stored: DataType = data.type;
  if (DataType.isDate(stored)) return mapToLongs(data, (row) => BigInt(data.values[row]) * MICROS_PER_DAY);
  if (DataType.isFixedSizeBinary(stored) && stored.byteWidth === INT96_BYTES) {
    const view = new DataView(data.values.buffer, data.values.byteOffset, data.values.byteLength);
    return mapToLongs(data, (row) => {
      const days = view.getInt32(row * INT96_BYTES + 8, true) - JULIAN_DAY_OF_1970;
      return BigInt(days) * MICROS_PER_DAY + floorToMicros(view.getBigInt64(row * INT96_BYTES, true));
    });
  }
  if (!DataType.isTimestamp(stored)) return undefined;
  const ticks: BigInt64Array = data.values;
  if (stored.unit === TimeUnit.MICROSECOND) return ticks;
  if (stored.unit === TimeUnit.MILLISECOND) return mapToLongs(data, (row) => ticks[row]! * 1000n);
  return mapToLongs(data, (row) => floorToMicros(ticks[row]!));
}

function floorToMicros(nanos: bigint): bigint {
  return nanos / 1000n - (nanos % 1000n < 0n ? 1n : 0n);
}

function decimals(data: Data, type: DecimalType): FixedValues | undefined {
  const stored: DataType = data.type;
  let unscaledAt: (row: number) => bigint;
  let addedDigits = type.scale;
  if (DataType.isInt(stored)) {
    unscaledAt = (row) => BigInt(data.values[row]);
  } else if (DataType.isDecimal(stored) && stored.bitWidth === 128 && stored.scale <= type.scale) {
    const words = new BigInt64Array(data.values.buffer, data.values.byteOffset, data.length * 2);
    if (stored.scale === type.scale && stored.precision <= type.precision) return words;
    unscaledAt = (row) => (words[2 * row + 1]! << 64n) | BigInt.asUintN(64, words[2 * row]!);
    addedDigits -= stored.scale;
  } else {
    return undefined;
  }
  const [factor, limit] = [10n ** BigInt(addedDigits), 10n ** BigInt(type.precision)];
  const values = new BigInt64Array(data.length * 2);
  const fits = forEachValue(data, (row) => {
    const unscaled = unscaledAt(row) * factor;
    values[2 * row] = unscaled;
    values[2 * row + 1] = unscaled >> 64n;
    return -limit < unscaled && unscaled < limit;
  });
  return fits ? values : undefined;
}
