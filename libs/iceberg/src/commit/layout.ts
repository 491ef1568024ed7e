/** The schema and the spec that a definition needs. Those that the table has are used again, as a catalog would. */
import {
  currentSchema,
  defaultSpec,
  type IcebergSchema,
  NO_PARTITION_ID,
  nextId,
  type PartitionSpec,
  type TableLayout,
  type TableMetadata,
} from '../format/metadata.ts';
import { bindTerm, isSameTerm, type PartitionTerm, termsOf } from '../format/partitions.ts';
import { describeFields } from '../format/schema.ts';
import type { Shape } from '../redefine.ts';

export function layoutOf(shape: Shape, base: TableMetadata | undefined): TableLayout {
  return {
    schema: schemaOf(shape, base),
    spec: specOf(shape, base),
    lastColumnId: Math.max(shape.lastColumnId, base?.['last-column-id'] ?? 0),
  };
}

function schemaOf({ columns }: Shape, base: TableMetadata | undefined): IcebergSchema {
  const current = base && currentSchema(base);
  if (current?.fields === columns) return current;
  const all = base ? [current!, ...base.schemas] : [];
  const description = describeFields(columns).join();
  const fitting = all.find(({ fields }) => describeFields(fields).join() === description);
  return (
    fitting ?? {
      ...current,
      type: 'struct',
      'schema-id': nextId(all.map((each) => each['schema-id'])),
      fields: [...columns],
    }
  );
}

function specOf({ terms, columns }: Shape, base: TableMetadata | undefined): PartitionSpec {
  const all = base ? [defaultSpec(base)!, ...base['partition-specs']] : [];
  const fits = (others: readonly PartitionTerm[]): boolean =>
    others.length === terms.length && others.every((each, at) => isSameTerm(each, terms[at]!));
  const fitting = all.find((spec) => fits(termsOf(spec)));
  if (fitting) return fitting;
  const known = all.flatMap(({ fields }) => fields);
  let lastId = base?.['last-partition-id'] ?? NO_PARTITION_ID;
  const fields = terms.map((term) => {
    const { sourceId, transform } = term;
    const { name, source } = bindTerm(term, columns);
    const earlier = known.find((field) => field['source-id'] === sourceId && field.transform === transform);
    const ownName = transform === 'identity' ? source.map((column) => column.name).join('.') : name;
    return earlier ?? { 'source-id': sourceId, 'field-id': ++lastId, name: ownName, transform };
  });
  return { 'spec-id': nextId(all.map((each) => each['spec-id'])), fields };
}
