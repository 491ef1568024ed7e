/** Partition specs, and a file's partition both as a manifest has it and as `PartitionValues`. */
import assert from 'node:assert';
import { isSameName, type PartitionValues } from '@weir/columns';
import { avroNameOf, type ContentFile, type ManifestLayout, type PartitionColumn } from './manifests.ts';
import type { IcebergField, IcebergSchema, PartitionSpec, TableLayout, TableMetadata } from './metadata.ts';
import { columnsAlong, fieldsOf, unsupported } from './schema.ts';
import { type Transform, transformOf } from './transforms.ts';
import { fromAvroValue, toAvroValue } from './values.ts';

/** Among the values of a file that is of another spec than the table's: the id of that spec. */
const SPEC_KEY = '(spec)';
/** Their values do not survive as the text that a partition column has. */
const NO_PARTITION_COLUMNS = ['binary', 'float', 'double'];

/** One field of a spec, apart from what a catalog calls it. */
export interface PartitionTerm {
  readonly sourceId: number;
  readonly transform: string;
}

export interface BoundTerm extends Transform {
  /** Among a file's partition values. Only a column's own value has the name of a column. */
  readonly name: string;
  /** From the top-level column down. */
  readonly source: readonly IcebergField[];
  readonly isColumn: boolean;
}

/** A `void` field, which an older version left in a dropped one's place, partitions nothing. */
export function termsOf({ fields }: PartitionSpec): PartitionTerm[] {
  return fields.flatMap(({ 'source-id': sourceId, transform }) =>
    transform === 'void' ? [] : { sourceId, transform },
  );
}

export function isSameTerm(a: PartitionTerm, b: PartitionTerm): boolean {
  return a.sourceId === b.sourceId && a.transform === b.transform;
}

/** `earlier` has the source if the table's `columns` no longer do. */
export function bindTerm(
  { sourceId, transform: text }: PartitionTerm,
  columns: readonly IcebergField[],
  earlier: readonly IcebergField[] = [],
): BoundTerm {
  const current = columnsAlong(columns, sourceId);
  const source = current ?? columnsAlong(earlier, sourceId);
  const type = source && fieldsOf(source.slice(-1), {})[0]!.type;
  const transform = type && transformOf(text, type);
  const sourceName = source?.map(({ name }) => name).join('.') ?? `field ${sourceId}`;
  if (!transform) throw unsupported(`the partition transform ${text} of ${sourceName}`);
  const isColumn = text === 'identity' && current?.length === 1 && !NO_PARTITION_COLUMNS.includes(type.kind);
  let name = isColumn
    ? sourceName
    : `${sourceName}_${text.replace('truncate', 'trunc').replace(/\[(\d+)\]/, '_$1')}`;
  while (!isColumn && columns.some((column) => isSameName(column.name, name))) name += '_';
  return { ...transform, name, source, isColumn };
}

interface BoundSpec extends ManifestLayout {
  /** A `void` field has no term. */
  readonly partitionColumns: readonly (PartitionColumn & { readonly term?: BoundTerm })[];
}

export interface Placement {
  readonly specId: number;
  readonly partition: ContentFile['partition'];
}

/** All of a table's specs, under the column names of one layout. */
export class Specs {
  private readonly bound = new Map<number, BoundSpec>();

  constructor(
    private readonly metadata: Pick<TableMetadata, 'schemas' | 'partition-specs' | 'format-version'>,
    private readonly layout: Pick<TableLayout, 'schema' | 'spec'>,
  ) {}

  layoutOf(specId: number): BoundSpec {
    if (!this.bound.has(specId)) this.bound.set(specId, this.bind(specId));
    return this.bound.get(specId)!;
  }

  valuesOf({ specId, partition }: Placement): PartitionValues {
    const values = this.layoutOf(specId).partitionColumns.flatMap(({ term, avroName, type }) => {
      const value = fromAvroValue(type, partition[avroName]!);
      return term ? [[term.name, value === null ? null : term.format(value)]] : [];
    });
    return Object.fromEntries(
      specId === this.layout.spec['spec-id'] ? values : [...values, [SPEC_KEY, `#${specId}`]],
    );
  }

  place(values: PartitionValues): Placement {
    const specId = Number(values[SPEC_KEY]?.slice(1) ?? this.layout.spec['spec-id']);
    const partition = this.layoutOf(specId).partitionColumns.map(({ term, avroName, type }) => {
      const text = term ? values[term.name] : null;
      assert(text !== undefined, `a file has no partition value ${term?.name}`);
      return [avroName, text === null ? null : toAvroValue(type, term!.parse(text))];
    });
    return { specId, partition: Object.fromEntries(partition) };
  }

  private bind(specId: number): BoundSpec {
    const { metadata, layout } = this;
    const spec = [layout.spec, ...metadata['partition-specs']].find((each) => each['spec-id'] === specId);
    if (!spec) throw unsupported(`files of the unknown partition spec ${specId}`);
    const hasSources = ({ fields }: IcebergSchema): boolean =>
      spec.fields.every((field) => columnsAlong(fields, field['source-id']));
    const schema = [layout.schema, ...metadata.schemas.toReversed()].find(hasSources) ?? layout.schema;
    const partitionColumns = spec.fields.map((field) => {
      const { 'source-id': sourceId, transform } = field;
      const place = { fieldId: field['field-id'], avroName: avroNameOf(field) };
      const isVoid = transform === 'void';
      if (isVoid && !columnsAlong(schema.fields, sourceId))
        return { ...place, type: { kind: 'integer' } as const };
      const term = bindTerm(
        { sourceId, transform: isVoid ? 'identity' : transform },
        layout.schema.fields,
        schema.fields,
      );
      return { ...place, type: term.type, ...(!isVoid && { term }) };
    });
    return { schema, spec, partitionColumns, formatVersion: metadata['format-version'] };
  }
}
