/** A Delta schema as an Iceberg one. A column keeps its field id for as long as its values can be read by it. */
import {
  type ColumnType,
  type Field,
  formatColumnType,
  formatFieldPath,
  parseColumnType,
} from '@weir/columns';
import { columnMappingMode, type DeltaDefinition } from '@weir/delta';
import { WeirError } from '@weir/runtime';
import type { IcebergField, IcebergType } from './metadata.ts';

/** Tells readers the ids of the columns in files that have none. */
export interface MappedName {
  readonly 'field-id': number;
  readonly names: readonly string[];
  readonly fields?: readonly MappedName[] | undefined;
}

/** A primitive column outside any list or map: the kind that Delta has statistics for. */
export interface Leaf {
  readonly id: number;
  /** Of physical names. */
  readonly path: readonly string[];
  readonly type: ColumnType;
}

export interface ConvertedSchema {
  readonly fields: IcebergField[];
  readonly nameMapping: readonly MappedName[];
  readonly leaves: readonly Leaf[];
  readonly lastColumnId: number;
}

type Earlier = Pick<IcebergField, 'id' | 'type'> | undefined;
/** Undefined inside a list or a map. */
type Path = readonly string[] | undefined;

interface Converted {
  readonly id: number;
  readonly type: IcebergType;
  readonly mapped: MappedName;
}

const RENAMED: Partial<Record<ColumnType['kind'], string>> = {
  byte: 'int',
  short: 'int',
  integer: 'int',
  timestamp: 'timestamptz',
  timestamp_ntz: 'timestamp',
};

export function convertSchema(
  table: DeltaDefinition,
  earlier: { readonly fields: readonly IcebergField[]; readonly lastColumnId: number },
): ConvertedSchema {
  const mapsColumns = columnMappingMode(table.metadata) !== 'none';
  const leaves: Leaf[] = [];
  let { lastColumnId } = earlier;

  const convertFields = (
    fields: readonly Field[],
    before: readonly IcebergField[],
    parent: Path,
  ): Converted[] =>
    fields.map((field) => {
      assertReadableWidening(field);
      const name = table.storedName(field);
      // Such a table's files carry these ids, and readers prefer them to names.
      const fixedId = mapsColumns ? Number(field.metadata?.['delta.columnMapping.id']) : undefined;
      const was = before.find((each) => each.name === field.name);
      return convert(name, field.type, was, parent && [...parent, name], fixedId);
    });

  const convert = (
    name: string,
    type: ColumnType,
    was: Earlier,
    path?: Path,
    fixedId?: number,
  ): Converted => {
    const kept = was && isReadableAs(was.type, type) ? was : undefined;
    const id = fixedId ?? kept?.id ?? lastColumnId + 1;
    lastColumnId = Math.max(lastColumnId, id);
    const before = typeof kept?.type === 'object' ? kept.type : undefined;
    const result = (converted: IcebergType, children?: readonly Converted[]): Converted => ({
      id,
      type: converted,
      mapped: { 'field-id': id, names: [name], fields: children?.map(({ mapped }) => mapped) },
    });
    if (mapsColumns && (type.kind === 'array' || type.kind === 'map')) {
      throw unsupported(
        'it maps columns and has an array or a map, whose elements have no field ids in its files',
      );
    }
    switch (type.kind) {
      case 'struct': {
        const children = convertFields(type.fields, before?.type === 'struct' ? before.fields : [], path);
        return result({ type: 'struct', fields: fieldsOf(type.fields, children) }, children);
      }
      case 'array': {
        const list = before?.type === 'list' ? before : undefined;
        const element = convert(
          'element',
          type.element,
          list && { id: list['element-id'], type: list.element },
        );
        const members = { 'element-id': element.id, 'element-required': !type.containsNull };
        return result({ type: 'list', ...members, element: element.type }, [element]);
      }
      case 'map': {
        const map = before?.type === 'map' ? before : undefined;
        const key = convert('key', type.key, map && { id: map['key-id'], type: map.key });
        const value = convert('value', type.value, map && { id: map['value-id'], type: map.value });
        const members = { 'key-id': key.id, 'value-id': value.id, 'value-required': !type.valueContainsNull };
        return result({ type: 'map', ...members, key: key.type, value: value.type }, [key, value]);
      }
      default:
        if (path) leaves.push({ id, path, type });
        return result(primitiveName(type));
    }
  };

  const columns = convertFields(table.fields, earlier.fields, []);
  const nameMapping = columns.map(({ mapped }) => mapped);
  const fields = fieldsOf(table.fields, columns);
  const ambiguous = ambiguousField(fields);
  if (ambiguous) {
    const rename = `${formatFieldPath(ambiguous)}=${ambiguous.at(-1)!.replaceAll('.', '_')}`;
    throw unsupported(
      `two of its fields have the full name ${ambiguous.join('.')}`,
      `Rename the one with a dot in its name, with the --rename of weir table alter: ${rename}`,
    );
  }
  return { fields, nameMapping, leaves, lastColumnId };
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

function childrenOf(type: IcebergType): readonly IcebergField[] {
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

function fieldsOf(fields: readonly Field[], converted: readonly Converted[]): IcebergField[] {
  return fields.map(({ name, nullable }, index) => {
    const { id, type } = converted[index]!;
    return { id, name, required: !nullable, type };
  });
}

function primitiveName(type: ColumnType): string {
  return type.kind === 'decimal'
    ? `decimal(${type.precision}, ${type.scale})`
    : (RENAMED[type.kind] ?? type.kind);
}

/** The same type, or one of the three promotions of format version 2. */
function isReadableAs(stored: IcebergType, type: ColumnType): boolean {
  if (typeof stored !== 'string') return stored.type === (type.kind === 'array' ? 'list' : type.kind);
  if (type.kind !== 'decimal')
    return [stored, { int: 'long', float: 'double' }[stored]].includes(primitiveName(type));
  const [, precision, scale] = /^decimal\((\d+), *(\d+)\)$/.exec(stored) ?? [];
  return Number(precision) <= type.precision && Number(scale) === type.scale;
}

/** Delta widens more types than Iceberg does, and leaves the old files as they are. */
function assertReadableWidening({ name, metadata }: Field): void {
  const changes = (metadata?.['delta.typeChanges'] ?? []) as { fromType: string; toType: string }[];
  for (const change of changes) {
    const [from, to] = [parseColumnType(change.fromType), parseColumnType(change.toType)];
    if (isReadableAs(primitiveName(from), to)) continue;
    throw unsupported(`${name} was widened from ${formatColumnType(from)} to ${formatColumnType(to)}`);
  }
}

function unsupported(reason: string, hint?: string): WeirError {
  const message = `Iceberg readers could not read this table: ${reason}`;
  return new WeirError('stop', 'iceberg_unsupported', message, { hint });
}
