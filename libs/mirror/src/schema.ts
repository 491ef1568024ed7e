/** A Delta schema as an Iceberg one. A column keeps its field id for as long as its values can be read by it. */
import {
  type ColumnType,
  type Field,
  formatColumnType,
  formatFieldPath,
  parseColumnType,
} from '@weir/columns';
import { columnMappingMode, type DeltaDefinition } from '@weir/delta';
import { ambiguousField, type IcebergField, type IcebergType, type Leaf, primitiveName } from '@weir/iceberg';
import { WeirError } from '@weir/runtime';

/** Tells readers the ids of the columns in files that have none. */
export interface MappedName {
  readonly 'field-id': number;
  readonly names: readonly string[];
  readonly fields?: readonly MappedName[] | undefined;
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

function fieldsOf(fields: readonly Field[], converted: readonly Converted[]): IcebergField[] {
  return fields.map(({ name, nullable }, index) => {
    const { id, type } = converted[index]!;
    return { id, name, required: !nullable, type };
  });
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
