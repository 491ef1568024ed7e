/** Decodes the pages of any Parquet file, by way of parquet-wasm and Arrow. */

import { isUtf8 } from 'node:buffer';
import { createRequire } from 'node:module';
import {
  type BytesColumn,
  type Column,
  type ColumnType,
  type DecimalType,
  type Field,
  type FixedValues,
  nullColumn,
} from '@weir/columns';
import { type Data, DataType, Precision, RecordBatchReader, TimeUnit } from 'apache-arrow';
import type * as ParquetWasm from 'parquet-wasm';
import { type FieldLookup, INT96_BYTES, indexOfStored } from './projection.ts';

/** Wasm memory never shrinks, so an instance that an unusual file has blown up is replaced. */
const MAX_KEPT_MEMORY_BYTES = 192 << 20;

let instance: typeof ParquetWasm | undefined;

/** A damaged file can make an instance panic, which leaks its stack and may leave its heap in any state. */
function loadInstance(): typeof ParquetWasm {
  const load = createRequire(import.meta.url);
  const path = load.resolve('parquet-wasm');
  try {
    return load(path);
  } finally {
    // So that the next load makes a new one.
    delete load.cache[path];
  }
}

/** Decodes `limit` rows from row `offset` of a Parquet file into an Arrow IPC stream of one batch. */
function decodeToArrow(file: Uint8Array, offset: number, limit: number): Uint8Array {
  instance ??= loadInstance();
  try {
    const stream = instance.readParquet(file, { offset, limit, batchSize: limit }).intoIPCStream();
    if (instance.wasmMemory().buffer.byteLength > MAX_KEPT_MEMORY_BYTES) instance = undefined;
    return stream;
  } catch (error) {
    instance = undefined;
    const panicked = error instanceof Error && error.name === 'RuntimeError';
    throw panicked ? new Error('its pages are damaged', { cause: error }) : error;
  }
}

interface DecodedChunk {
  readonly columns: Column[];
  readonly sizeBytes: number;
}

/** `length` rows from row `offset` on. */
export function decodeColumns(
  file: Uint8Array,
  { offset, length }: { readonly offset: number; readonly length: number },
  fields: readonly Field[],
  lookup: FieldLookup,
): DecodedChunk {
  const stream = decodeToArrow(file, offset, length);
  const stored = RecordBatchReader.from(stream).readAll()[0]?.data;
  if (stored?.length !== length) throw new Error('it holds fewer rows than its footer says');
  return { columns: conformFields(stored, fields, { length, lookup, path: '' }), sizeBytes: stream.length };
}

// Turns the Arrow data that a file holds into columns of the types that the table has now.

interface Place {
  readonly length: number;
  readonly lookup: FieldLookup;
  /** Dotted, for error messages. */
  readonly path: string;
  /** The enclosing struct's validity. Arrow leaves a required child valid where its struct is null. */
  readonly enclosing?: Uint8Array | undefined;
}

function conformFields(struct: Data, fields: readonly Field[], place: Place): Column[] {
  const stored = (struct.type as DataType).children.map(({ name, metadata }) => {
    const id = metadata.get('PARQUET:field_id');
    return { name, id: id === undefined ? undefined : Number(id) };
  });
  return fields.map((field) => {
    const path = place.path ? `${place.path}.${field.name}` : field.name;
    const data = struct.children[indexOfStored(stored, field, place.lookup)];
    return conform(data, field.type, { ...place, path });
  });
}

function conform(data: Data | undefined, type: ColumnType, place: Place): Column {
  const { length } = place;
  if (!data || DataType.isNull(data.type)) return nullColumn(type, length);
  const base = { type, length, ...validityOf(data, place) };
  const child = (stored: Data | undefined, childType: ColumnType): Column =>
    conform(stored, childType, { ...place, length: stored?.length ?? 0, enclosing: undefined });

  switch (type.kind) {
    case 'struct': {
      if (!DataType.isStruct(data.type)) break;
      const children = conformFields(data, type.fields, { ...place, enclosing: base.validity });
      return { ...base, layout: 'struct', children };
    }
    case 'array': {
      if (!DataType.isList(data.type)) break;
      const elements = child(data.children[0], type.element);
      return { ...base, layout: 'list', offsets: data.valueOffsets, elements };
    }
    case 'map': {
      if (!DataType.isMap(data.type)) break;
      const [storedKeys, storedValues] = data.children[0]!.children;
      const [keys, values] = [child(storedKeys, type.key), child(storedValues, type.value)];
      return { ...base, layout: 'map', offsets: data.valueOffsets, keys, values };
    }
    case 'boolean':
      if (!DataType.isBool(data.type)) break;
      return { ...base, layout: 'bits', bits: data.values };
    case 'string':
    case 'binary': {
      const buffers = bytesOf(data, type.kind === 'string');
      if (!buffers) break;
      return { ...base, layout: 'bytes', ...buffers };
    }
    default: {
      const values = widenValues(data, type);
      if (values) return { ...base, layout: 'fixed', values };
    }
  }
  const wanted = type.kind === 'decimal' ? `decimal(${type.precision},${type.scale})` : type.kind;
  throw new Error(`its column ${place.path} holds ${data.type}, which does not fit the type ${wanted}`);
}

function validityOf(data: Data, { length, enclosing }: Place): Pick<Column, 'validity' | 'nullCount'> {
  const own: Uint8Array | undefined = data.nullCount > 0 ? data.nullBitmap : undefined;
  if (!enclosing) return { validity: own, nullCount: data.nullCount };
  const validity = own ? own.map((byte, index) => byte & enclosing[index]!) : enclosing;
  let nullCount = length;
  for (let row = 0; row < length; row++) nullCount -= (validity[row >> 3]! >> (row & 7)) & 1;
  return { validity, nullCount };
}

function bytesOf(data: Data, asText: boolean): Pick<BytesColumn, 'offsets' | 'bytes'> | undefined {
  const bytes: Uint8Array = data.values;
  if (DataType.isUtf8(data.type)) return { offsets: data.valueOffsets, bytes };
  let offsets: Int32Array;
  if (DataType.isBinary(data.type)) {
    offsets = data.valueOffsets;
  } else if (DataType.isFixedSizeBinary(data.type)) {
    const { byteWidth } = data.type;
    offsets = Int32Array.from({ length: data.length + 1 }, (_, row) => row * byteWidth);
  } else {
    return undefined;
  }
  // Old writers store text without saying that it is text.
  for (let row = 0; asText && row < data.length; row++) {
    if (!isUtf8(bytes.subarray(offsets[row], offsets[row + 1]))) return undefined;
  }
  return { offsets, bytes };
}

const MICROS_PER_DAY = 86_400_000_000n;
const JULIAN_DAY_OF_1970 = 2_440_588;

/** A stored column's values in a fixed-width type, or undefined if that type cannot hold them. */
function widenValues(data: Data, type: ColumnType): FixedValues | undefined {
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
