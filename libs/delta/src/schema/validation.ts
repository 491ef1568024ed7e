import { type Field, formatColumnType } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import {
  booleanProperty,
  type ColumnMappingMode,
  checkpointInterval,
  columnMappingMode,
  durationPropertyMs,
  indexedColumnCount,
  isolationLevel,
  statsColumnPaths,
} from '../properties.ts';
import { innerTypes, nestedFields } from './schema-json.ts';

const NEEDS_MAPPING = /[ ,;{}()\n\t=]/;
const BOOLEAN_PROPERTY = /^delta\.(enable[A-Z]|appendOnly$|checkpoint\.writeStatsAs)/i;
const DURATION_PROPERTY = /^delta\.\w+RetentionDuration$/i;
/** Each needs hidden columns or a protocol that only another engine can set up. */
const REFUSED_PROPERTY = /^delta\.(enableRowTracking|min(Reader|Writer)Version|universalFormat\..*)$/i;

export function badDefinition(message: string, hint?: string): WeirError {
  return new WeirError('usage', 'bad_table_definition', message, { hint });
}

/** Names in `accepted` pass as they are, since other engines allow more than Spark does. */
export function checkFields(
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
    if (mapping === 'none' && !isPlainColumnName(field.name)) {
      throw badDefinition(
        `The column name ${JSON.stringify(path.join('.'))} has white space or one of ,;{}()=`,
        'Rename it, or create the table with the property delta.columnMapping.mode: name.',
      );
    }
  }
}

/** Whether a table without column mapping may have a column of this name. */
export function isPlainColumnName(name: string): boolean {
  return name !== '' && !NEEDS_MAPPING.test(name);
}

/** Returns the names as the fields spell them. */
export function checkPartitionColumns(fields: readonly Field[], columns: readonly string[]): string[] {
  const names = columns.map((column) => {
    const field = fields.find(({ name }) => name.toLowerCase() === column.toLowerCase());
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

export function checkProperties(configuration: Readonly<Record<string, string>>): void {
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
