/** The schema and partition spec that an Iceberg table needs in order to show one Delta version. */
import type { DeltaDefinition } from '@weir/delta';
import {
  avroNameOf,
  currentSchema,
  describeFields,
  type Leaf,
  NO_PARTITION_ID,
  nextId,
  type PartitionColumn,
  type PartitionSpec,
  type TableLayout,
  type TableMetadata,
} from '@weir/iceberg';
import { partitionFieldsOf } from '@weir/table';
import { convertSchema, type MappedName } from './schema.ts';

export interface Layout extends TableLayout {
  readonly nameMapping: readonly MappedName[];
  readonly leaves: readonly Leaf[];
  readonly partitionColumns: readonly (PartitionColumn & { readonly name: string })[];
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
    const field = spec.fields[index]!;
    return { name, type, fieldId: field['field-id'], avroName: avroNameOf(field) };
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
