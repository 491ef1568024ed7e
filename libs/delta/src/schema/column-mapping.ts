/** Column mapping: the ids and physical names of fields, and the layout of data files that follows from them. */
import { createHash } from 'node:crypto';
import { type ColumnType, type Field, isSameName } from '@weir/columns';
import { BY_NAME, FIELD_ID, type FieldLookup, type FileLayout } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import type { Metadata } from '../actions.ts';
import { columnMappingMode, indexedColumnCount, integerProperty, statsColumnPaths } from '../properties.ts';
import { type JsonStruct, type JsonType, nestedFields, parseSchema } from './schema-json.ts';

const COLUMN_ID = 'delta.columnMapping.id';
const PHYSICAL_NAME = 'delta.columnMapping.physicalName';
const MAX_COLUMN_ID = 'delta.columnMapping.maxColumnId';

/** The name that a field has in files, statistics and partition values. */
export function physicalName(metadata: Metadata, field: Field): string {
  if (columnMappingMode(metadata) === 'none') return field.name;
  const name = field.metadata?.[PHYSICAL_NAME];
  if (typeof name === 'string') return name;
  const message = `The table maps columns, but ${field.name} has no physical name`;
  throw new WeirError('stop', 'damaged_log', message);
}

/** A hidden column, such as a row id, goes by its name in every mode. */
export function fieldLookup(metadata: Metadata): FieldLookup {
  const mode = columnMappingMode(metadata);
  if (mode === 'none') return BY_NAME;
  return (field) => {
    const { [COLUMN_ID]: id, [PHYSICAL_NAME]: name } = field.metadata ?? {};
    if (mode === 'id') return id === undefined ? BY_NAME(field) : { id: Number(id), names: undefined };
    return typeof name === 'string' ? { names: [name] } : BY_NAME(field);
  };
}

/** The field as a new one, which gets an id and a physical name of its own where the table maps columns. */
export function withoutColumnId(field: Field): Field {
  const {
    [COLUMN_ID]: _id,
    [PHYSICAL_NAME]: _name,
    'delta.typeChanges': _changes,
    ...metadata
  } = field.metadata ?? {};
  return { ...field, metadata };
}

export function highestColumnId(metadata: Metadata): number {
  let maxId = integerProperty(metadata, MAX_COLUMN_ID, 0) ?? 0;
  for (const { field } of nestedFields(parseSchema(metadata.schemaString))) {
    maxId = Math.max(maxId, Number(field.metadata?.[COLUMN_ID] ?? 0));
  }
  return maxId;
}

/**
 * Gives an id above `aboveId` and a physical name to each field that has none. The same schema always gets the
 * same ones.
 */
export function withColumnIds(metadata: Metadata, aboveId: number = 0): Metadata {
  if (columnMappingMode(metadata) === 'none') return metadata;
  let maxId = highestColumnId(metadata);
  const assign = (type: JsonType): JsonType => {
    if (typeof type === 'string') return type;
    if (type.type === 'array') return { ...type, elementType: assign(type.elementType) };
    if (type.type === 'map')
      return { ...type, keyType: assign(type.keyType), valueType: assign(type.valueType) };
    const fields = type.fields.map((field) => {
      if (field.metadata?.[COLUMN_ID] !== undefined) return { ...field, type: assign(field.type) };
      maxId = Math.max(maxId, aboveId) + 1;
      const id = maxId;
      const mapping = { [COLUMN_ID]: id, [PHYSICAL_NAME]: `col-${uuidOf([metadata.id, id, field.name])}` };
      return { ...field, type: assign(field.type), metadata: { ...field.metadata, ...mapping } };
    });
    return { ...type, fields };
  };
  const schemaString = JSON.stringify(assign(JSON.parse(metadata.schemaString) as JsonStruct));
  return {
    ...metadata,
    schemaString,
    configuration: { ...metadata.configuration, [MAX_COLUMN_ID]: String(maxId) },
  };
}

function uuidOf(seed: readonly unknown[]): string {
  const hex = createHash('sha256').update(JSON.stringify(seed)).digest('hex');
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}

/** Audits find offsets by these columns' bounds, so they get statistics wherever they stand. */
const ALWAYS_INDEXED = new Set(['_kafka_topic', '_kafka_partition', '_kafka_offset', '_kafka_timestamp']);

interface Leaf {
  readonly logical: readonly string[];
  readonly physical: readonly string[];
}

/** The table's fields in their own order, under the names that files, statistics and partition values use. */
export function fileLayout(metadata: Metadata): FileLayout {
  const fields = parseSchema(metadata.schemaString);
  const partitionFields = metadata.partitionColumns.flatMap((column) =>
    fields.filter((field) => isSameName(field.name, column)),
  );
  const stored = fields.filter((field) => !partitionFields.includes(field));
  const leaves = [...leavesOf(metadata, stored, { logical: [], physical: [] })];
  const listed = statsColumnPaths(metadata);
  const count = indexedColumnCount(metadata);
  const isIndexed = ({ logical }: Leaf, position: number): boolean => {
    if (ALWAYS_INDEXED.has(logical[0]!)) return true;
    if (listed === undefined) return count === -1 || position < count;
    return listed.some((path) => path.every((name, depth) => isSameName(name, logical[depth] ?? '')));
  };
  return {
    fields: fields.map((field) => physicalField(metadata, field)),
    partitionColumns: partitionFields.map((field) => physicalName(metadata, field)),
    statsColumns: leaves.filter(isIndexed).map((leaf) => leaf.physical),
  };
}

/** An array or a map counts as one leaf. */
function* leavesOf(metadata: Metadata, fields: readonly Field[], parent: Leaf): Iterable<Leaf> {
  for (const field of fields) {
    const leaf = {
      logical: [...parent.logical, field.name],
      physical: [...parent.physical, physicalName(metadata, field)],
    };
    if (field.type.kind === 'struct') yield* leavesOf(metadata, field.type.fields, leaf);
    else yield leaf;
  }
}

function physicalField(metadata: Metadata, field: Field): Field {
  const name = physicalName(metadata, field);
  const physical = { name, type: physicalType(metadata, field.type), nullable: field.nullable };
  if (columnMappingMode(metadata) === 'none') return physical;
  return { ...physical, metadata: { [FIELD_ID]: field.metadata?.[COLUMN_ID] } };
}

function physicalType(metadata: Metadata, type: ColumnType): ColumnType {
  switch (type.kind) {
    case 'struct':
      return { ...type, fields: type.fields.map((field) => physicalField(metadata, field)) };
    case 'array':
      return { ...type, element: physicalType(metadata, type.element) };
    case 'map':
      return { ...type, key: physicalType(metadata, type.key), value: physicalType(metadata, type.value) };
    default:
      return type;
  }
}
