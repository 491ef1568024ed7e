/** Delta's `schemaString`, to and from column types. */
import { type ColumnType, type Field, MAX_DECIMAL_PRECISION, type PrimitiveKind } from '@weir/columns';
import { messageOf, WeirError } from '@weir/runtime';

export interface JsonField {
  readonly name: string;
  readonly type: JsonType;
  readonly nullable: boolean;
  readonly metadata?: Readonly<Record<string, unknown>> | undefined;
}

export interface JsonStruct {
  readonly type: 'struct';
  readonly fields: readonly JsonField[];
}

export type JsonType =
  | string
  | JsonStruct
  | { readonly type: 'array'; readonly elementType: JsonType; readonly containsNull: boolean }
  | {
      readonly type: 'map';
      readonly keyType: JsonType;
      readonly valueType: JsonType;
      readonly valueContainsNull: boolean;
    };

const PRIMITIVES: readonly PrimitiveKind[] = [
  'boolean',
  'byte',
  'short',
  'integer',
  'long',
  'float',
  'double',
  'string',
  'binary',
  'date',
  'timestamp',
  'timestamp_ntz',
];

/** A `void` column is left out: it is never stored, and always null. */
export function parseSchema(schemaString: string): Field[] {
  try {
    return fieldsOf(JSON.parse(schemaString) as JsonStruct);
  } catch (cause) {
    if (cause instanceof WeirError) throw cause;
    throw new WeirError('stop', 'damaged_log', `The table's schema cannot be read: ${messageOf(cause)}`, {
      cause,
    });
  }
}

export function toJsonStruct(fields: readonly Field[]): JsonStruct {
  return {
    type: 'struct',
    fields: fields.map(({ name, type, nullable, metadata = {} }) => ({
      name,
      type: toJsonType(type),
      nullable,
      metadata,
    })),
  };
}

export interface NestedField {
  readonly field: Field;
  /** Names from the top; an array or map on the way adds none. */
  readonly path: readonly string[];
}

/** Every field at every depth, parents first. */
export function* nestedFields(
  fields: readonly Field[],
  parent: readonly string[] = [],
): Iterable<NestedField> {
  for (const field of fields) {
    const path = [...parent, field.name];
    yield { field, path };
    for (const type of innerTypes(field.type)) {
      if (type.kind === 'struct') yield* nestedFields(type.fields, path);
    }
  }
}

/** The primitives and structs that a type is made of, looking through arrays and maps. */
export function innerTypes(type: ColumnType): ColumnType[] {
  if (type.kind === 'array') return innerTypes(type.element);
  return type.kind === 'map' ? [...innerTypes(type.key), ...innerTypes(type.value)] : [type];
}

function fieldsOf(struct: JsonStruct): Field[] {
  return struct.fields
    .filter((field) => field.type !== 'void')
    .map(({ name, type, nullable, metadata }) => {
      if (typeof name !== 'string') throw new Error('a field has no name');
      const field = { name, type: typeOf(type, name), nullable: nullable !== false };
      return metadata && Object.keys(metadata).length > 0 ? { ...field, metadata } : field;
    });
}

function typeOf(json: JsonType, name: string): ColumnType {
  if (typeof json === 'string') {
    const kind = PRIMITIVES.find((primitive) => primitive === json);
    if (kind) return { kind };
    const [, precision, scale] = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/.exec(json) ?? [];
    if (Number(precision) <= MAX_DECIMAL_PRECISION) {
      return { kind: 'decimal', precision: Number(precision), scale: Number(scale) };
    }
  } else if (json.type === 'struct') {
    return { kind: 'struct', fields: fieldsOf(json) };
  } else if (json.type === 'array') {
    return {
      kind: 'array',
      element: typeOf(json.elementType, name),
      containsNull: json.containsNull !== false,
    };
  } else if (json.type === 'map') {
    const valueContainsNull = json.valueContainsNull !== false;
    return {
      kind: 'map',
      key: typeOf(json.keyType, name),
      value: typeOf(json.valueType, name),
      valueContainsNull,
    };
  }
  const typeName = typeof json === 'string' ? json : (json as JsonStruct).type;
  const message = `The column ${name} has the type ${typeName}, which Weir does not support`;
  throw new WeirError('stop', 'unsupported_table', message);
}

function toJsonType(type: ColumnType): JsonType {
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'struct':
      return toJsonStruct(type.fields);
    case 'array':
      return { type: 'array', elementType: toJsonType(type.element), containsNull: type.containsNull };
    case 'map':
      return {
        type: 'map',
        keyType: toJsonType(type.key),
        valueType: toJsonType(type.value),
        valueContainsNull: type.valueContainsNull,
      };
    default:
      return type.kind;
  }
}
