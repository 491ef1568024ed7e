import { createHash } from 'node:crypto';
import type { Field } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import type { Metadata } from '../actions.ts';
import { columnMappingMode, integerProperty } from '../properties.ts';
import { type JsonStruct, type JsonType, nestedFields, parseSchema } from './schema-json.ts';

export const COLUMN_ID = 'delta.columnMapping.id';
const PHYSICAL_NAME = 'delta.columnMapping.physicalName';
const MAX_COLUMN_ID = 'delta.columnMapping.maxColumnId';

/** The name that a field has in files, statistics and partition values. */
export function physicalName(metadata: Metadata, field: Field): string {
  if (columnMappingMode(metadata) === 'none') return field.name;
  const name = field.metadata?.[PHYSICAL_NAME];
  if (typeof name === 'string') return name;
  throw new WeirError(
    'stop',
    'damaged_log',
    `The table maps columns, but ${field.name} has no physical name`,
  );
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
