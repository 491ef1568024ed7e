/** Makes the shape of a new table, or of one with other columns, partitioning or properties. Pure. */
import {
  type ColumnType,
  type Field,
  fieldsAlong,
  formatColumnType,
  innermostType,
  isSameName,
  withInnermostType,
} from '@weir/columns';
import { parsePartitionTerm, TRANSFORM_FORMS } from '@weir/config';
import { FIELD_ID, INNER_IDS } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import type { NewSchema, NewTable, PlainDefinition } from '@weir/table';
import type { Properties } from './catalog/catalog.ts';
import { DELETES_AFTER_COMMIT, PREVIOUS_VERSIONS } from './catalog/file-catalog.ts';
import type { IcebergField, IcebergType } from './format/metadata.ts';
import { bindTerm, isSameTerm, type PartitionTerm } from './format/partitions.ts';
import {
  ambiguousField,
  type ColumnNotes,
  childrenOf,
  columnsAlong,
  fieldsOf,
  idOf,
  NARROW_TYPE,
  primitiveName,
} from './format/schema.ts';
import { transformOf } from './format/transforms.ts';
import { badProperty, checkProperties, DELETE_MODE, FORMAT_VERSION, STORED } from './properties.ts';

/** A definition as plain data. It has no schema or spec id: those are the catalog's to give. */
export interface Shape extends PlainDefinition {
  readonly id: string;
  readonly formatVersion: number;
  readonly columns: readonly IcebergField[];
  readonly lastColumnId: number;
  readonly terms: readonly PartitionTerm[];
  /** The sources of `terms` that some live file is not partitioned by. */
  readonly unevenIds: readonly number[];
  /** The fields of all specs that the table has had. */
  readonly specFields: readonly (PartitionTerm & { readonly name: string })[];
  /** The columns that its sort order or its identifier names. */
  readonly orderIds: readonly number[];
  /** As stored, without the ledger. */
  readonly properties: Properties;
}

/** Left to the column that a catalog's table has until its first commit. */
export const PLACEHOLDER_ID = 1;
export const FORMAT_NAME = 'Iceberg';

const INTEGERS: readonly ColumnType['kind'][] = ['byte', 'short', 'integer', 'long'];

export function newShape(table: NewTable): Shape {
  const defaults = {
    // Every commit writes the whole metadata anew.
    [DELETES_AFTER_COMMIT]: 'true',
    [PREVIOUS_VERSIONS]: '20',
    // Some engines cannot read a table that has delete files.
    ...(!table.prefersDeletionVectors && { [DELETE_MODE]: 'copy-on-write' }),
  };
  const empty = {
    format: FORMAT_NAME,
    id: table.id,
    formatVersion: 2,
    columns: [],
    lastColumnId: PLACEHOLDER_ID,
    terms: [],
    unevenIds: [],
    specFields: [],
    orderIds: [],
    properties: defaults,
  };
  return withSchema(withProperties(empty, table.properties), { ...table, aboveColumnId: 0 });
}

export function notesOf(properties: Properties): ColumnNotes {
  try {
    return { ...JSON.parse(properties[STORED.columns] ?? '{}') };
  } catch {
    throw badProperty(properties, STORED.columns, 'the JSON that Weir wrote');
  }
}

export function withProperties(shape: Shape, changes: Readonly<Record<string, string | undefined>>): Shape {
  const own = Object.values<string>(STORED).find((name) => name in changes);
  if (own) throw badDefinition(`The table property ${own} is Weir's own`);
  const all = Object.fromEntries(
    Object.entries({ ...shape.properties, ...changes }).filter(([, text]) => text !== undefined),
  ) as Properties;
  try {
    checkProperties(Object.fromEntries(Object.entries(all).filter(([name]) => name in changes)));
  } catch (error) {
    throw error instanceof WeirError
      ? new WeirError('usage', error.code, error.message, { cause: error })
      : error;
  }
  const { [FORMAT_VERSION]: version = shape.formatVersion, ...properties } = all;
  if (Number(version) < shape.formatVersion)
    throw badDefinition('The format version of a table cannot be lowered');
  return { ...shape, formatVersion: Number(version), properties };
}

export function withFields(shape: Shape, wanted: readonly Field[]): Shape {
  const fields = mergeFields(fieldsOf(shape.columns, notesOf(shape.properties)), wanted, []);
  return withSchema(shape, { fields, partitionColumns: [], keepsPartitioning: true, aboveColumnId: 0 });
}

function mergeFields(
  existing: readonly Field[],
  wanted: readonly Field[],
  parent: readonly string[],
): Field[] {
  const fields = new Map(existing.map((field) => [field.name.toLowerCase(), field]));
  for (const field of wanted) {
    const match = fields.get(field.name.toLowerCase());
    const merged = match
      ? { ...match, type: mergeType(match.type, field.type, [...parent, match.name]) }
      : { ...withoutIds(field), nullable: true };
    fields.set(field.name.toLowerCase(), merged);
  }
  return [...fields.values()];
}

function mergeType(existing: ColumnType, wanted: ColumnType, path: readonly string[]): ColumnType {
  const outline = (type: ColumnType): string =>
    type.kind === 'array'
      ? `[${outline(type.element)}`
      : type.kind === 'map'
        ? `{${outline(type.value)}`
        : String(type.kind === 'struct');
  if (outline(existing) !== outline(wanted))
    throw badDefinition(`The table's column ${path.join('.')} has a type of another shape`);
  const [inner, more] = [innermostType(existing), innermostType(wanted)];
  if (inner.kind !== 'struct' || more.kind !== 'struct') return existing;
  return withInnermostType(existing, {
    kind: 'struct',
    fields: mergeFields(inner.fields, more.fields, path),
  });
}

export function withoutIds(field: Field): Field {
  const { [FIELD_ID]: _id, [INNER_IDS]: _innerIds, ...metadata } = field.metadata ?? {};
  return { ...field, metadata };
}

/** The same type, or one of the promotions that all format versions have. A struct's fields do not count. */
export function promotes(from: ColumnType, to: ColumnType): boolean {
  if (from.kind === 'array' && to.kind === 'array')
    return (to.containsNull || !from.containsNull) && promotes(from.element, to.element);
  if (from.kind === 'map' && to.kind === 'map')
    return (
      formatColumnType(from.key) === formatColumnType(to.key) &&
      (to.valueContainsNull || !from.valueContainsNull) &&
      promotes(from.value, to.value)
    );
  if (from.kind === 'decimal' && to.kind === 'decimal')
    return from.scale === to.scale && from.precision <= to.precision;
  if (INTEGERS.includes(from.kind)) return INTEGERS.indexOf(from.kind) <= INTEGERS.indexOf(to.kind);
  return from.kind === to.kind || (from.kind === 'float' && to.kind === 'double');
}

/** A field keeps its id if it stays in its struct and its files can still be read. The same fields always get the same ids. */
export function withSchema(
  shape: Shape,
  { fields, partitionColumns, keepsPartitioning, aboveColumnId }: NewSchema,
): Shape {
  const before = notesOf(shape.properties);
  const notes: Record<number, ColumnNotes[number]> = {};
  let { lastColumnId } = shape;
  const newId = (): number => {
    lastColumnId = Math.max(lastColumnId, aboveColumnId) + 1;
    return lastColumnId;
  };

  const columnsOf = (
    wanted: readonly Field[],
    earlier: readonly IcebergField[],
    parent: string,
  ): IcebergField[] => {
    checkNames(wanted, parent);
    const known = fieldsOf(earlier, before);
    return wanted.map((field) => {
      const was =
        earlier[known.findIndex((each) => idOf(each) === idOf(field) && promotes(each.type, field.type))];
      const id = was?.id ?? newId();
      const { metadata = {} } = withoutIds(field);
      if (Object.keys(metadata).length > 0) notes[id] = metadata;
      return {
        ...was,
        id,
        name: field.name,
        required: !field.nullable,
        type: typeOf(field.type, id, was?.type, `${parent}${field.name}.`),
      };
    });
  };

  const typeOf = (type: ColumnType, id: number, was: IcebergType | undefined, path: string): IcebergType => {
    const earlier = was === undefined ? [] : childrenOf(was);
    const child = (index: number, inner: ColumnType): [number, IcebergType] => {
      const childId = earlier[index]?.id ?? newId();
      return [childId, typeOf(inner, childId, earlier[index]?.type, path)];
    };
    if (type.kind === 'struct') return { type: 'struct', fields: columnsOf(type.fields, earlier, path) };
    if (type.kind === 'array') {
      const [elementId, element] = child(0, type.element);
      return { type: 'list', 'element-id': elementId, element, 'element-required': !type.containsNull };
    }
    if (type.kind === 'map') {
      const [[keyId, key], [valueId, value]] = [child(0, type.key), child(1, type.value)];
      return {
        type: 'map',
        'key-id': keyId,
        key,
        'value-id': valueId,
        value,
        'value-required': !type.valueContainsNull,
      };
    }
    if (type.kind === 'byte' || type.kind === 'short') notes[id] = { ...notes[id], [NARROW_TYPE]: type.kind };
    return primitiveName(type);
  };

  const columns = columnsOf(fields, shape.columns, '');
  const { [STORED.columns]: _, ...others } = shape.properties;
  const properties =
    Object.keys(notes).length > 0 ? { ...others, [STORED.columns]: JSON.stringify(notes) } : others;
  const terms = keepsPartitioning ? shape.terms : termsNamed(columns, partitionColumns);
  const isSamePartitioning =
    terms.length === shape.terms.length && terms.every((term, at) => isSameTerm(term, shape.terms[at]!));
  return checked(
    {
      ...shape,
      columns,
      lastColumnId,
      terms,
      unevenIds: isSamePartitioning ? shape.unevenIds : [],
      properties,
    },
    shape,
  );
}

/** The shape as it was `then`, but for Weir's own properties and for ids, which are never used twice. */
export function rewound(now: Shape, then: Shape): Shape {
  const staysAsNow = (name: string): boolean => name.startsWith('weir.') && name !== STORED.columns;
  const properties = Object.fromEntries([
    ...Object.entries(then.properties).filter(([name]) => !staysAsNow(name)),
    ...Object.entries(now.properties).filter(([name]) => staysAsNow(name)),
  ]);
  return checked(
    { ...now, columns: then.columns, terms: then.terms, unevenIds: then.unevenIds, properties },
    now,
  );
}

function termsNamed(columns: readonly IcebergField[], texts: readonly string[]): PartitionTerm[] {
  const fields = fieldsOf(columns, {});
  const terms = texts.map((text) => {
    const { column, transform } = parsePartitionTerm(text);
    const source = (fieldsAlong(fields, [column]) ?? fieldsAlong(fields, column.split('.')))?.at(-1);
    if (!source || !columnsAlong(columns, idOf(source)!))
      throw badDefinition(
        `The partition column ${column} is not a column of the table`,
        `Give a column, or ${TRANSFORM_FORMS}.`,
      );
    if (!transformOf(transform, source.type))
      throw badDefinition(
        `A table cannot be partitioned by ${text}: ${column} is a ${formatColumnType(source.type)} column`,
      );
    return { sourceId: idOf(source)!, transform };
  });
  // Iceberg takes two units of one time for the same field.
  const keys = terms.map(
    (term) => `${term.sourceId} ${bindTerm(term, columns).unit ? 'time' : term.transform}`,
  );
  if (new Set(keys).size < keys.length) throw badDefinition('A partition column is named twice');
  return terms;
}

function checkNames(fields: readonly Field[], parent: string): void {
  if (fields.length === 0)
    throw badDefinition(
      parent
        ? `The column ${parent.slice(0, -1)} is a struct with no fields`
        : 'A table needs at least one column',
    );
  const seen = new Set<string>();
  for (const { name } of fields) {
    if (name === '') throw badDefinition('A column has an empty name');
    if (seen.size === seen.add(name.toLowerCase()).size)
      throw badDefinition(`The column ${name} appears twice, ignoring letter case`);
  }
}

/** Refuses what would leave other engines unable to load the table. */
function checked(shape: Shape, before: Shape): Shape {
  const { columns, terms, specFields, orderIds } = shape;
  const ambiguous = ambiguousField(columns);
  if (ambiguous)
    throw badDefinition(
      `Two fields would have the full name ${ambiguous.join('.')}, which Iceberg does not allow`,
    );
  for (const id of [...[...terms, ...specFields].map(({ sourceId }) => sourceId), ...orderIds]) {
    const lost = !columnsAlong(columns, id) && columnsAlong(before.columns, id);
    if (!lost) continue;
    const message = `The column ${lost.map(({ name }) => name).join('.')} cannot be dropped or given that type: a partition spec, sort order or identifier of the table names it`;
    throw new WeirError('usage', 'cannot_alter', message, {
      hint: 'Iceberg can widen it from int to long, from float to double, or to more decimal digits.',
    });
  }
  for (const { name, sourceId } of specFields) {
    const isTaken = (list: readonly IcebergField[]): boolean =>
      list.some((column) => isSameName(column.name, name) && column.id !== sourceId);
    if (isTaken(columns) && !isTaken(before.columns))
      throw badDefinition(
        `A column cannot be called ${name}, as a partition field of the table is`,
        'Declare it under another name, with a `from`.',
      );
  }
  return shape;
}

function badDefinition(message: string, hint?: string): WeirError {
  return new WeirError('usage', 'bad_table_definition', message, { hint });
}
