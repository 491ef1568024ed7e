import { type ColumnType, type Field, isSameName } from '@weir/columns';
import type { FileLayout } from '@weir/parquet';
import type { Metadata } from '../actions.ts';
import { columnMappingMode, indexedColumnCount, statsColumnPaths } from '../properties.ts';
import { COLUMN_ID, physicalName } from './column-mapping.ts';
import { parseSchema } from './schema-json.ts';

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
  return { ...physical, metadata: { [COLUMN_ID]: field.metadata?.[COLUMN_ID] } };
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
