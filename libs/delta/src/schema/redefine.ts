/** Makes the metadata and protocol for a new table, new columns or new properties. */
import { type Field, formatColumnType, isSameName } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import type { NewSchema, NewTable } from '@weir/table';
import type { LogDefinition, Metadata, Protocol } from '../actions.ts';
import { assertWritable, featuresNeededBy, withFeatures } from '../features.ts';
import {
  booleanProperty,
  type ColumnMappingMode,
  checkpointInterval,
  columnMappingMode,
  durationPropertyMs,
  indexedColumnCount,
  isolationLevel,
  statsColumnPaths,
  textProperty,
} from '../properties.ts';
import { withColumnIds } from './column-mapping.ts';
import {
  innerTypes,
  type JsonStruct,
  type JsonType,
  nestedFields,
  parseSchema,
  toJsonStruct,
} from './schema-json.ts';

/** `protocol` is present only when it has to change. */
export interface Redefinition {
  readonly metadata: Metadata;
  readonly protocol?: Protocol;
}

const DELETION_VECTORS = 'delta.enableDeletionVectors';

/** Properties that coordinate today's writers, or that count something which must never be reused. */
const NEVER_REWOUND =
  /^(?:weir\.|delta\.(?:columnMapping\.maxColumnId|enableInCommitTimestamps|inCommitTimestampEnablement|enableRowTracking|rowTracking))/;

const PLAIN_PROTOCOL: Protocol = { minReaderVersion: 1, minWriterVersion: 2 };

export function newTable(table: NewTable): { protocol: Protocol; metadata: Metadata } {
  return asUsage(() => {
    const isStated = textProperty({ configuration: table.properties }, DELETION_VECTORS) !== undefined;
    const properties = {
      ...table.properties,
      ...(table.prefersDeletionVectors && !isStated && { [DELETION_VECTORS]: 'true' }),
    };
    checkProperties(properties);
    const metadata = withColumnIds({
      id: table.id,
      format: { provider: 'parquet', options: {} },
      schemaString: JSON.stringify(toJsonStruct(table.fields)),
      partitionColumns: checkPartitionColumns(table.fields, table.partitionColumns),
      createdTime: table.nowMs,
      configuration: Object.fromEntries(Object.entries(properties).map(asStored)),
    });
    checkFields(table.fields, columnMappingMode(metadata));
    return { protocol: PLAIN_PROTOCOL, ...redefine(PLAIN_PROTOCOL, metadata, featuresNeededBy(metadata)) };
  });
}

export function withFields(table: LogDefinition, fields: readonly Field[]): Redefinition {
  const merged = mergeType(JSON.parse(table.metadata.schemaString) as JsonStruct, toJsonStruct(fields), []);
  const metadata = withColumnIds({ ...table.metadata, schemaString: JSON.stringify(merged) });
  checkFields(parseSchema(metadata.schemaString), columnMappingMode(metadata), table.fields);
  return redefine(table.protocol, metadata, newlyNeeded(table.metadata, metadata));
}

export function withSchema(table: LogDefinition, schema: NewSchema): Redefinition {
  const { fields, partitionColumns, aboveColumnId } = schema;
  checkFields(fields, columnMappingMode(table.metadata), table.fields);
  const replaced = {
    ...table.metadata,
    schemaString: JSON.stringify(toJsonStruct(fields)),
    partitionColumns: checkPartitionColumns(fields, partitionColumns),
  };
  const metadata = withColumnIds(replaced, aboveColumnId);
  return redefine(table.protocol, metadata, newlyNeeded(table.metadata, metadata));
}

export function withProperties(
  table: LogDefinition,
  changes: Readonly<Record<string, string | undefined>>,
): Redefinition {
  const isSet = (entry: [string, string | undefined]): entry is [string, string] => entry[1] !== undefined;
  return asUsage(() => {
    checkProperties(Object.fromEntries(Object.entries(changes).filter(isSet)));
    // Delta's own names match in any letter case, so another spelling must not stay behind.
    const folded = (key: string): string => (/^delta\./i.test(key) ? key.toLowerCase() : key);
    const changed = new Set(Object.keys(changes).map(folded));
    const kept = Object.entries(table.metadata.configuration).filter(([key]) => !changed.has(folded(key)));
    const configuration = Object.fromEntries([
      ...kept,
      ...Object.entries(changes).filter(isSet).map(asStored),
    ]);
    const metadata = { ...table.metadata, configuration };
    const needed = newlyNeeded(table.metadata, metadata);
    if (columnMappingMode(metadata) !== columnMappingMode(table.metadata)) {
      throw badDefinition('Weir cannot change the column mapping of an existing table');
    }
    if (
      Object.keys(changes).some((key) => /^delta\.constraints\./i.test(key) && changes[key] !== undefined)
    ) {
      throw badDefinition('Weir cannot add a constraint to an existing table, whose rows may break it');
    }
    return redefine(table.protocol, metadata, needed);
  });
}

export function rewoundMetadata(now: Metadata, then: Metadata): Metadata {
  const configuration = Object.fromEntries([
    ...Object.entries(then.configuration).filter(([key]) => !NEVER_REWOUND.test(key)),
    ...Object.entries(now.configuration).filter(([key]) => NEVER_REWOUND.test(key)),
  ]);
  const { name, description, schemaString, partitionColumns } = then;
  return { ...now, name, description, schemaString, partitionColumns, configuration };
}

/** delta-rs takes `True` for false, and would then ignore `delta.appendOnly` or the change data feed. */
function asStored([name, text]: [string, string]): [string, string] {
  const isSwitch = /^delta\./i.test(name) && /^(true|false)$/i.test(text);
  return [name, isSwitch ? text.toLowerCase() : text];
}

/** A switch that another engine set without its feature has no effect, and is left that way. */
function newlyNeeded(before: Metadata, after: Metadata): string[] {
  const neededBefore = featuresNeededBy(before);
  return featuresNeededBy(after).filter((feature) => !neededBefore.includes(feature));
}

function redefine(current: Protocol, metadata: Metadata, features: readonly string[]): Redefinition {
  const protocol = withFeatures(current, features);
  assertWritable({ protocol, metadata, fields: parseSchema(metadata.schemaString) });
  return protocol === current ? { metadata } : { metadata, protocol };
}

function mergeType(existing: JsonType, wanted: JsonType, path: readonly string[]): JsonType {
  if (typeof existing === 'string' && typeof wanted === 'string') return existing;
  if (typeof existing !== 'string' && typeof wanted !== 'string') {
    if (existing.type === 'struct' && wanted.type === 'struct') return mergeStruct(existing, wanted, path);
    if (existing.type === 'array' && wanted.type === 'array') {
      return { ...existing, elementType: mergeType(existing.elementType, wanted.elementType, path) };
    }
    if (existing.type === 'map' && wanted.type === 'map') {
      return { ...existing, valueType: mergeType(existing.valueType, wanted.valueType, path) };
    }
  }
  throw badDefinition(`The table's column ${path.join('.')} has a type of another shape`);
}

function mergeStruct(existing: JsonStruct, wanted: JsonStruct, path: readonly string[]): JsonStruct {
  const fields = new Map(existing.fields.map((field) => [field.name.toLowerCase(), field]));
  for (const field of wanted.fields) {
    const match = fields.get(field.name.toLowerCase());
    fields.set(
      field.name.toLowerCase(),
      match
        ? { ...match, type: mergeType(match.type, field.type, [...path, match.name]) }
        : { ...field, nullable: true },
    );
  }
  return { ...existing, fields: [...fields.values()] };
}

/** What would stop work on an existing table is, in a definition, the user's mistake. */
function asUsage<T>(define: () => T): T {
  try {
    return define();
  } catch (error) {
    if (!(error instanceof WeirError) || error.kind !== 'stop') throw error;
    throw new WeirError('usage', error.code, error.message, { cause: error });
  }
}

const NEEDS_MAPPING = /[ ,;{}()\n\t=]/;
const BOOLEAN_PROPERTY = /^delta\.(enable[A-Z]|appendOnly$|checkpoint\.writeStatsAs)/i;
const DURATION_PROPERTY = /^delta\.\w+RetentionDuration$/i;
/** Each needs hidden columns or a protocol that only another engine can set up. */
const REFUSED_PROPERTY = /^delta\.(enableRowTracking|min(Reader|Writer)Version|universalFormat\..*)$/i;

function badDefinition(message: string, hint?: string): WeirError {
  return new WeirError('usage', 'bad_table_definition', message, { hint });
}

/** Names in `accepted` pass as they are, since other engines allow more than Spark does. */
function checkFields(
  fields: readonly Field[],
  mapping: ColumnMappingMode,
  accepted: readonly Field[] = [],
): void {
  if (fields.length === 0) throw badDefinition('A table needs at least one column');
  checkUnique(fields);
  const acceptedPaths = new Set([...nestedFields(accepted)].map(({ path }) => JSON.stringify(path)));
  for (const { field, path } of nestedFields(fields)) {
    for (const type of innerTypes(field.type)) {
      if (type.kind !== 'struct') continue;
      if (type.fields.length === 0)
        throw badDefinition(`The column ${path.join('.')} is a struct with no fields`);
      checkUnique(type.fields);
    }
    if (acceptedPaths.has(JSON.stringify(path))) continue;
    if (field.name === '') throw badDefinition('A column has an empty name');
    if (mapping === 'none' && NEEDS_MAPPING.test(field.name)) {
      throw badDefinition(
        `The column name ${JSON.stringify(path.join('.'))} has white space or one of ,;{}()=`,
        'Rename it, or create the table with the property delta.columnMapping.mode: name.',
      );
    }
  }
}

/** Returns the names as the fields spell them. */
function checkPartitionColumns(fields: readonly Field[], columns: readonly string[]): string[] {
  const names = columns.map((column) => {
    const field = fields.find(({ name }) => isSameName(name, column));
    if (field === undefined)
      throw badDefinition(`The partition column ${column} is not a column of the table`);
    if (['struct', 'array', 'map', 'binary'].includes(field.type.kind)) {
      throw badDefinition(
        `A table cannot be partitioned by ${column}, a ${formatColumnType(field.type)} column`,
      );
    }
    return field.name;
  });
  if (new Set(names).size < names.length) throw badDefinition('A partition column is named twice');
  if (names.length > 0 && names.length === fields.length) {
    throw badDefinition('A table needs at least one column that is not a partition column');
  }
  return names;
}

function checkProperties(configuration: Readonly<Record<string, string>>): void {
  const configured = { configuration };
  for (const read of [
    checkpointInterval,
    columnMappingMode,
    indexedColumnCount,
    isolationLevel,
    statsColumnPaths,
  ]) {
    read(configured);
  }
  for (const [name, value] of Object.entries(configuration)) {
    if (BOOLEAN_PROPERTY.test(name)) booleanProperty(configured, name);
    if (DURATION_PROPERTY.test(name)) durationPropertyMs(configured, name);
    if (REFUSED_PROPERTY.test(name) && value.toLowerCase() !== 'false') {
      throw badDefinition(
        `Weir cannot set the table property ${name}`,
        'Set it with another engine, or leave it out.',
      );
    }
  }
}

function checkUnique(fields: readonly Field[]): void {
  const seen = new Set<string>();
  for (const { name } of fields) {
    if (seen.has(name.toLowerCase()))
      throw badDefinition(`The column ${name} appears twice, ignoring letter case`);
    seen.add(name.toLowerCase());
  }
}
