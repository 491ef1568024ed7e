/** How column types are spelt in a Parquet footer. The numbers are those of parquet.thrift. */
import type { ColumnType, DecimalType, Field } from '@weir/columns';
import { CONVERTED, ELEMENT, PHYSICAL, REPETITION } from '../metadata.ts';
import { bool, byte, i32, struct, type ThriftField, type ThriftStruct, text } from '../thrift.ts';

const LOGICAL = { string: 1, map: 2, list: 3, decimal: 5, date: 6, timestamp: 8, integer: 10 } as const;
const MICROS_UNIT = 2;

/** The inner names are those of Parquet's specification, which some readers insist on. */
export const INNER_NAMES = {
  list: 'list',
  element: 'element',
  map: 'key_value',
  key: 'key',
  value: 'value',
} as const;

const MAX_INT32_DIGITS = 9;
const MAX_INT64_DIGITS = 18;

type Members = Record<number, ThriftField | undefined>;

/** For a type that has no parts. */
export function physicalTypeOf(type: ColumnType): number {
  switch (type.kind) {
    case 'boolean':
    case 'float':
    case 'double':
      return PHYSICAL[type.kind];
    case 'byte':
    case 'short':
    case 'integer':
    case 'date':
      return PHYSICAL.int32;
    case 'long':
    case 'timestamp':
    case 'timestamp_ntz':
      return PHYSICAL.int64;
    case 'string':
    case 'binary':
      return PHYSICAL.bytes;
    case 'decimal':
      if (type.precision > MAX_INT64_DIGITS) return PHYSICAL.fixedBytes;
      return type.precision > MAX_INT32_DIGITS ? PHYSICAL.int64 : PHYSICAL.int32;
    default:
      throw new Error(`A ${type.kind} has no physical type`);
  }
}

/** The fewest bytes that hold so many digits and a sign. */
export function decimalBytes({ precision }: DecimalType): number {
  return Math.ceil((precision * Math.log2(10) + 1) / 8);
}

/** In a field's metadata: its Parquet field id. */
export const FIELD_ID = 'parquet.fieldId';
/** In a field's metadata: the ids of the elements, keys and values in its type, depth first, outside any struct. */
export const INNER_IDS = 'parquet.innerIds';

/** The tree, depth first. */
export function schemaElements(fields: readonly Field[]): ThriftStruct[] {
  const root = struct({ [ELEMENT.name]: text('schema'), [ELEMENT.numChildren]: i32(fields.length) });
  return [root.value, ...fields.flatMap(elementsOf)];
}

function elementsOf(field: Field): ThriftStruct[] {
  const { [FIELD_ID]: id, [INNER_IDS]: innerIds = [] } = field.metadata ?? {};
  return elementsWithIds(field, [id, ...(innerIds as number[])]);
}

/** Takes its ids from the front of `ids`. */
function elementsWithIds({ name, type, nullable }: Field, ids: unknown[]): ThriftStruct[] {
  const id = ids.shift();
  const own = (members: Members): ThriftStruct =>
    struct({
      ...members,
      [ELEMENT.repetition]: i32(nullable ? REPETITION.optional : REPETITION.required),
      [ELEMENT.name]: text(name),
      [ELEMENT.fieldId]: id === undefined ? undefined : i32(Number(id)),
    }).value;
  switch (type.kind) {
    case 'struct':
      if (type.fields.length === 0) throw new Error(`Parquet cannot hold ${name}, a struct with no fields`);
      return [own({ [ELEMENT.numChildren]: i32(type.fields.length) }), ...type.fields.flatMap(elementsOf)];
    case 'array':
      return [
        own({ [ELEMENT.numChildren]: i32(1), ...annotation(LOGICAL.list, CONVERTED.list) }),
        ...repeatedGroup(INNER_NAMES.list, ids, [
          { name: INNER_NAMES.element, type: type.element, nullable: type.containsNull },
        ]),
      ];
    case 'map':
      return [
        own({ [ELEMENT.numChildren]: i32(1), ...annotation(LOGICAL.map, CONVERTED.map) }),
        ...repeatedGroup(INNER_NAMES.map, ids, [
          { name: INNER_NAMES.key, type: type.key, nullable: false },
          { name: INNER_NAMES.value, type: type.value, nullable: type.valueContainsNull },
        ]),
      ];
    default:
      return [own({ [ELEMENT.type]: i32(physicalTypeOf(type)), ...leafAnnotation(type) })];
  }
}

function repeatedGroup(name: string, ids: unknown[], fields: readonly Field[]): ThriftStruct[] {
  const group = struct({
    [ELEMENT.repetition]: i32(REPETITION.repeated),
    [ELEMENT.name]: text(name),
    [ELEMENT.numChildren]: i32(fields.length),
  });
  return [group.value, ...fields.flatMap((field) => elementsWithIds(field, ids))];
}

function annotation(logical: number, converted: number, parameters: Members = {}): Members {
  return {
    [ELEMENT.convertedType]: i32(converted),
    [ELEMENT.logicalType]: struct({ [logical]: struct(parameters) }),
  };
}

function leafAnnotation(type: ColumnType): Members {
  const signed = (bits: number): Members => ({ 1: byte(bits), 2: bool(true) });
  const micros = (isUtc: boolean): Members => ({ 1: bool(isUtc), 2: struct({ [MICROS_UNIT]: struct({}) }) });
  switch (type.kind) {
    case 'byte':
      return annotation(LOGICAL.integer, CONVERTED.int8, signed(8));
    case 'short':
      return annotation(LOGICAL.integer, CONVERTED.int16, signed(16));
    case 'string':
      return annotation(LOGICAL.string, CONVERTED.utf8);
    case 'date':
      return annotation(LOGICAL.date, CONVERTED.date);
    case 'timestamp':
      return annotation(LOGICAL.timestamp, CONVERTED.micros, micros(true));
    case 'timestamp_ntz':
      return annotation(LOGICAL.timestamp, CONVERTED.micros, micros(false));
    case 'decimal': {
      const [scale, precision] = [i32(type.scale), i32(type.precision)];
      return {
        ...annotation(LOGICAL.decimal, CONVERTED.decimal, { 1: scale, 2: precision }),
        [ELEMENT.typeLength]: type.precision > MAX_INT64_DIGITS ? i32(decimalBytes(type)) : undefined,
        [ELEMENT.scale]: scale,
        [ELEMENT.precision]: precision,
      };
    }
    default:
      return {};
  }
}
