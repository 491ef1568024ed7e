/** Iceberg's schemas, and the fields that Weir makes of them. */
import { type ColumnType, type Field, MAX_DECIMAL_PRECISION, type PrimitiveKind } from '@weir/columns';
import { FIELD_ID, INNER_IDS } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import type { IcebergField, IcebergType } from './metadata.ts';

/** By field id, what Weir knows of a column and Iceberg has no place for: its metadata, and `NARROW_TYPE`. */
export type ColumnNotes = Readonly<Record<number, Readonly<Record<string, unknown>>>>;

/** `byte` or `short`, for a column that Iceberg knows as an int. */
export const NARROW_TYPE = 'weir.type';

/** A primitive column outside any list or map: the kind that has bounds. */
export interface Leaf {
  readonly id: number;
  /** Of the names that statistics use. */
  readonly path: readonly string[];
  readonly type: ColumnType;
}

const RENAMED: Partial<Record<ColumnType['kind'], string>> = {
  byte: 'int',
  short: 'int',
  integer: 'int',
  timestamp: 'timestamptz',
  timestamp_ntz: 'timestamp',
};

const KINDS = new Map<string, PrimitiveKind>(
  (
    [
      'boolean',
      'integer',
      'long',
      'float',
      'double',
      'string',
      'binary',
      'date',
      'timestamp',
      'timestamp_ntz',
    ] as const
  ).map((kind) => [RENAMED[kind] ?? kind, kind]),
);

export function primitiveName(type: ColumnType): string {
  return type.kind === 'decimal'
    ? `decimal(${type.precision}, ${type.scale})`
    : (RENAMED[type.kind] ?? type.kind);
}

export function unsupported(
  what: string,
  hint: string = 'Change that with the engine that made the table, or use another table.',
): WeirError {
  return new WeirError('stop', 'unsupported_table', `Weir cannot use an Iceberg table that has ${what}`, {
    hint,
  });
}

/** Their metadata holds their ids. */
export function fieldsOf(columns: readonly IcebergField[], notes: ColumnNotes): Field[] {
  return columns.map((column) => {
    if ((column['initial-default'] ?? column['write-default'] ?? null) !== null)
      throw unsupported(`a default value (column ${column.name})`);
    const { [NARROW_TYPE]: _, ...noted } = notes[column.id] ?? {};
    const innerIds = innerIdsOf(column.type);
    const metadata = {
      ...noted,
      [FIELD_ID]: column.id,
      ...(innerIds.length > 0 && { [INNER_IDS]: innerIds }),
    };
    return {
      name: column.name,
      type: typeOf(column, notes, column.name),
      nullable: !column.required,
      metadata,
    };
  });
}

function typeOf({ id, type }: IcebergField, notes: ColumnNotes, name: string): ColumnType {
  if (typeof type !== 'string') {
    if (type.type === 'struct') return { kind: 'struct', fields: fieldsOf(type.fields, notes) };
    const [first, second] = childrenOf(type).map((child) => typeOf(child, notes, name));
    return type.type === 'list'
      ? { kind: 'array', element: first!, containsNull: !type['element-required'] }
      : { kind: 'map', key: first!, value: second!, valueContainsNull: !type['value-required'] };
  }
  const narrow = notes[id]?.[NARROW_TYPE];
  const kind = type === 'int' && (narrow === 'byte' || narrow === 'short') ? narrow : KINDS.get(type);
  if (kind) return { kind };
  const [, precision, scale] = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/.exec(type) ?? [];
  if (Number(precision) <= MAX_DECIMAL_PRECISION)
    return { kind: 'decimal', precision: Number(precision), scale: Number(scale) };
  throw unsupported(`the type ${type} (column ${name})`);
}

function innerIdsOf(type: IcebergType): number[] {
  if (typeof type === 'string' || type.type === 'struct') return [];
  return childrenOf(type).flatMap((child) => [child.id, ...innerIdsOf(child.type)]);
}

export function idOf({ metadata }: Field): number | undefined {
  return metadata?.[FIELD_ID] as number | undefined;
}

export function leavesOf(fields: readonly Field[], parent: readonly string[] = []): Leaf[] {
  return fields.flatMap((field) => {
    const { type } = field;
    const path = [...parent, field.name];
    if (type.kind === 'struct') return leavesOf(type.fields, path);
    return type.kind === 'array' || type.kind === 'map' ? [] : { id: idOf(field)!, path, type };
  });
}

/** The columns on the way down to one that lies in no list or map. */
export function columnsAlong(columns: readonly IcebergField[], id: number): IcebergField[] | undefined {
  for (const column of columns) {
    if (column.id === id) return [column];
    const { type } = column;
    const rest =
      typeof type !== 'string' && type.type === 'struct' ? columnsAlong(type.fields, id) : undefined;
    if (rest) return [column, ...rest];
  }
  return undefined;
}

/**
 * Iceberg's readers index fields by their names joined with dots, and refuse two that are equal. PyIceberg does so
 * with each data file's own names too, so another name in the Iceberg schema would not help. This gives the path,
 * up to its first name with a dot, of one of two such fields.
 */
export function ambiguousField(fields: readonly IcebergField[]): string[] | undefined {
  const pathsOf = (
    list: readonly IcebergField[],
    full: string,
    path: string[],
    isNamed: boolean,
  ): [string, string[]][] =>
    list.flatMap(({ name, type }) => {
      const own = isNamed && !path.at(-1)?.includes('.') ? [...path, name] : path;
      const isStruct = typeof type !== 'string' && type.type === 'struct';
      return [[`${full}.${name}`, own], ...pathsOf(childrenOf(type), `${full}.${name}`, own, isStruct)];
    });
  const seen = new Map<string, string[]>();
  for (const [full, path] of pathsOf(fields, '', [], true)) {
    const other = seen.get(full);
    if (other) return other.at(-1)!.includes('.') ? other : path;
    seen.set(full, path);
  }
  return undefined;
}

/** Two fields of one struct whose names differ only in letter case. Iceberg tells them apart, and Weir does not. */
export function caseTwins(fields: readonly IcebergField[]): [string, string] | undefined {
  const seen = new Map<string, string>();
  for (const { name, type } of fields) {
    const twin = seen.get(name.toLowerCase());
    const twins: ReturnType<typeof caseTwins> =
      twin === undefined ? caseTwins(childrenOf(type)) : [twin, name];
    if (twins) return twins;
    seen.set(name.toLowerCase(), name);
  }
  return undefined;
}

export function fieldIdsOf(fields: readonly IcebergField[]): number[] {
  return fields.flatMap(({ id, type }) => [id, ...fieldIdsOf(childrenOf(type))]);
}

/** One line for each field at any depth, in a form that does not depend on who wrote the JSON. */
export function describeFields(fields: readonly IcebergField[], parent: string = ''): string[] {
  return fields.flatMap(({ id, name, required, type }) => {
    const path = `${parent}/${JSON.stringify(name)}`;
    const kind = typeof type === 'string' ? type.replaceAll(' ', '') : type.type;
    return [`${id} ${path} ${kind} ${required}`, ...describeFields(childrenOf(type), path)];
  });
}

export function childrenOf(type: IcebergType): readonly IcebergField[] {
  if (typeof type === 'string') return [];
  if (type.type === 'struct') return type.fields;
  if (type.type === 'list')
    return [
      { id: type['element-id'], name: 'element', required: type['element-required'], type: type.element },
    ];
  return [
    { id: type['key-id'], name: 'key', required: true, type: type.key },
    { id: type['value-id'], name: 'value', required: type['value-required'], type: type.value },
  ];
}
