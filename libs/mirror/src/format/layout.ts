/** The schema and partition spec that an Iceberg table needs in order to show one Delta version. */
import type { ColumnType } from '@weir/columns';
import type { DeltaDefinition } from '@weir/delta';
import { partitionFieldsOf } from '@weir/table';
import {
  currentSchema,
  type IcebergSchema,
  NO_PARTITION_ID,
  type PartitionSpec,
  type TableMetadata,
} from './metadata.ts';
import { convertSchema, describeFields, type Leaf, type MappedName } from './schema.ts';

export interface PartitionColumn {
  /** Its logical name in the Delta table. */
  readonly name: string;
  readonly type: ColumnType;
  readonly fieldId: number;
  /** Avro allows few characters in a name. Readers go by the id. */
  readonly avroName: string;
}

export interface Layout {
  readonly schema: IcebergSchema;
  readonly spec: PartitionSpec;
  readonly lastColumnId: number;
  readonly nameMapping: readonly MappedName[];
  readonly leaves: readonly Leaf[];
  readonly partitionColumns: readonly PartitionColumn[];
}

/** Reuses a schema or a spec of `base` where one fits, as a catalog would. */
export function layoutOf(table: DeltaDefinition, base: TableMetadata | undefined): Layout {
  const { fields, ...converted } = convertSchema(table, {
    fields: (base && currentSchema(base)?.fields) ?? [],
    lastColumnId: base?.['last-column-id'] ?? 0,
  });
  const schemas = base?.schemas ?? [];
  const description = describeFields(fields).join();
  const schema = schemas.findLast((each) => describeFields(each.fields).join() === description) ?? {
    type: 'struct',
    'schema-id': nextId(schemas.map((each) => each['schema-id'])),
    fields,
  };

  const partitionFields = partitionFieldsOf(table);
  const sources = partitionFields.map(({ name }) => fields.find((field) => field.name === name)!);
  const spec = specOf(sources, base);
  const partitionColumns = partitionFields.map(({ name, type }, index) => {
    const { name: specName, 'field-id': fieldId } = spec.fields[index]!;
    return { name, type, fieldId, avroName: /^[a-z]\w*$/i.test(specName) ? specName : `_${fieldId}` };
  });
  return { ...converted, schema, spec, partitionColumns };
}

function specOf(
  sources: readonly { id: number; name: string }[],
  base: TableMetadata | undefined,
): PartitionSpec {
  const specs = base?.['partition-specs'] ?? [];
  const isOf = (field: PartitionSpec['fields'][number], sourceId: number | undefined): boolean =>
    field.transform === 'identity' && field['source-id'] === sourceId;
  const fitting = specs.find(
    ({ fields }) =>
      fields.length === sources.length && fields.every((field, at) => isOf(field, sources[at]?.id)),
  );
  if (fitting) return fitting;
  let lastId = base?.['last-partition-id'] ?? NO_PARTITION_ID;
  const known = specs.flatMap(({ fields }) => fields);
  const fields = sources.map(({ id, name }) => ({
    'source-id': id,
    'field-id': known.find((field) => isOf(field, id))?.['field-id'] ?? ++lastId,
    name,
    transform: 'identity',
  }));
  return { 'spec-id': nextId(specs.map((each) => each['spec-id'])), fields };
}

function nextId(ids: readonly number[]): number {
  return Math.max(-1, ...ids) + 1;
}
