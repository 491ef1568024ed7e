/** The Delta type of each Parquet column. A type that Delta lacks is read as it is stored, and then converted. */
import { type ColumnType, type Field, formatDecimal, MAX_DECIMAL_PRECISION, type Value } from '@weir/columns';
import type { SchemaElement, SchemaTree } from 'hyparquet';

export interface ParquetType {
  readonly type: ColumnType;
  /** Set together, if the values must be read as another type. `convert` is given no null. */
  readonly stored?: ColumnType;
  readonly convert?: (value: Value) => Value;
}

export interface ParquetColumn extends ParquetType {
  readonly name: string;
}

const TEXT_ANNOTATIONS = new Set(['UTF8', 'STRING', 'ENUM', 'JSON', 'NULL']);
/** An unsigned integer takes the next wider type. */
const INTEGER_TYPES: Readonly<Record<number, ColumnType>> = {
  8: { kind: 'byte' },
  16: { kind: 'short' },
  32: { kind: 'integer' },
  64: { kind: 'long' },
  128: { kind: 'decimal', precision: 20, scale: 0 },
};
const FRACTION_DIGITS: Readonly<Record<string, number>> = { MILLIS: 3, MICROS: 6, NANOS: 9 };

/** `13:05:09.25`. */
function timeOfDay(unit: string): ParquetType {
  const convert = (ticks: Value): string => {
    const [whole, fraction] = formatDecimal(ticks as bigint, FRACTION_DIGITS[unit]!).split('.');
    const seconds = Number(whole);
    const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60];
    const clock = parts.map((part) => String(Math.trunc(part)).padStart(2, '0')).join(':');
    return `${clock}.${fraction}`.replace(/\.?0*$/, '');
  };
  return { type: { kind: 'string' }, stored: { kind: 'long' }, convert };
}

function fromBytes(kind: 'string' | 'float', convert: (bytes: Buffer) => Value): ParquetType {
  return {
    type: { kind },
    stored: { kind: 'binary' },
    convert: (bytes) => convert(Buffer.from(bytes as Uint8Array)),
  };
}

/** In ISO 8601: `P1M2DT3.500S`. */
function intervalText(bytes: Buffer): string {
  const [months, days, millis] = [0, 4, 8].map((at) => bytes.readUInt32LE(at));
  return `P${months}M${days}DT${formatDecimal(BigInt(millis!), 3)}S`;
}

function halfFloat(bytes: Buffer): number {
  const bits = bytes.readUInt16LE();
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - 15);
}

function leafType(element: SchemaElement): ParquetType {
  const { logical_type: logical } = element;
  const annotation = element.converted_type ?? logical?.type ?? '';
  if (annotation === 'DECIMAL') {
    const { precision = 0, scale = 0 } = logical?.type === 'DECIMAL' ? logical : element;
    if (precision <= MAX_DECIMAL_PRECISION) return { type: { kind: 'decimal', precision, scale } };
    return fromBytes('string', (bytes) =>
      formatDecimal(BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString('hex')}`)), scale),
    );
  }
  if (logical?.type === 'TIME') return timeOfDay(logical.unit);
  if (annotation.startsWith('TIME_')) return timeOfDay(annotation.slice('TIME_'.length));
  if (annotation === 'INTERVAL') return fromBytes('string', intervalText);
  if (annotation === 'FLOAT16') return fromBytes('float', halfFloat);
  return { type: plainType(element, annotation) };
}

function plainType({ type, logical_type: logical }: SchemaElement, annotation: string): ColumnType {
  if (annotation === 'DATE') return { kind: 'date' };
  if (logical?.type === 'TIMESTAMP' && !logical.isAdjustedToUTC) return { kind: 'timestamp_ntz' };
  if (annotation.startsWith('TIMESTAMP') || type === 'INT96') return { kind: 'timestamp' };
  if (TEXT_ANNOTATIONS.has(annotation)) return { kind: 'string' };
  if (type === 'INT32' || type === 'INT64') {
    const [, unsigned, bits = type.slice('INT'.length)] = /^(U)?INT_(\d+)$/.exec(annotation) ?? [];
    return INTEGER_TYPES[Number(bits) * (unsigned ? 2 : 1)]!;
  }
  if (type === 'BOOLEAN') return { kind: 'boolean' };
  if (type === 'FLOAT' || type === 'DOUBLE') return { kind: type === 'FLOAT' ? 'float' : 'double' };
  return { kind: 'binary' };
}

export function converted({ convert }: ParquetType, value: Value): Value {
  return convert && value !== null ? convert(value) : value;
}

/** A struct, array or map of these parts. */
function nested(
  parts: readonly ParquetType[],
  typeWith: (types: ColumnType[]) => ColumnType,
  convert: (items: readonly Value[]) => Value,
): ParquetType {
  const type = typeWith(parts.map((part) => part.type));
  if (!parts.some((part) => part.convert)) return { type };
  const stored = typeWith(parts.map((part) => part.stored ?? part.type));
  return { type, stored, convert: (value) => convert(value as Value[]) };
}

function arrayOf(part: ParquetType): ParquetType {
  return nested(
    [part],
    ([element]) => ({ kind: 'array', element: element!, containsNull: true }),
    (items) => items.map((item) => converted(part, item)),
  );
}

function mapOf(parts: readonly ParquetType[]): ParquetType {
  return nested(
    parts,
    ([key, value]) => ({ kind: 'map', key: key!, value: value!, valueContainsNull: true }),
    (entries) =>
      entries.map((entry) => parts.map((part, index) => converted(part, (entry as Value[])[index]!))),
  );
}

function structOf(parts: readonly ParquetColumn[]): ParquetType {
  const fieldOf = (type: ColumnType, index: number): Field => ({
    name: parts[index]!.name,
    type,
    nullable: true,
  });
  return nested(
    parts,
    (types) => ({ kind: 'struct', fields: types.map(fieldOf) }),
    (items) => parts.map((part, index) => converted(part, items[index] ?? null)),
  );
}

function singleType({ element, children }: SchemaTree): ParquetType {
  const [repeated] = children;
  if (repeated === undefined) return leafType(element);
  const annotation = element.converted_type ?? element.logical_type?.type ?? '';
  const [first, second] = repeated.children;
  if (annotation.startsWith('MAP') && first && second) return mapOf([columnOf(first), columnOf(second)]);
  if (annotation !== 'LIST') return structOf(children.map(columnOf));
  // Old writers leave out the middle level of a list.
  const hasThreeLevels = first && !second && !/^array$|_tuple$/.test(repeated.element.name);
  return arrayOf(hasThreeLevels ? columnOf(first) : singleType(repeated));
}

export function columnOf(node: SchemaTree): ParquetColumn {
  const single = singleType(node);
  return {
    name: node.element.name,
    ...(node.element.repetition_type === 'REPEATED' ? arrayOf(single) : single),
  };
}
