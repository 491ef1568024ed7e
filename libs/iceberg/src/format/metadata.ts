/** metadata.json, under the specification's own names. Members that Weir does not use pass through. */
import { type Random, WeirError } from '@weir/runtime';
import { parse, stringify } from 'lossless-json';
import * as z from 'zod';
import { type Long, longOf } from './avro.ts';

export type IcebergType =
  | string
  | { readonly type: 'struct'; readonly fields: readonly IcebergField[] }
  | {
      readonly type: 'list';
      readonly 'element-id': number;
      readonly 'element-required': boolean;
      readonly element: IcebergType;
    }
  | {
      readonly type: 'map';
      readonly 'key-id': number;
      readonly key: IcebergType;
      readonly 'value-id': number;
      readonly 'value-required': boolean;
      readonly value: IcebergType;
    };

export interface IcebergField {
  readonly id: number;
  readonly name: string;
  readonly required: boolean;
  readonly type: IcebergType;
  readonly 'initial-default'?: unknown;
  readonly 'write-default'?: unknown;
}

const long = z.union([z.number(), z.bigint()]);
const texts = z.record(z.string(), z.string());

const schema = z.looseObject({
  type: z.literal('struct'),
  'schema-id': z.number(),
  'identifier-field-ids': z.array(z.number()).optional(),
  fields: z.array(z.custom<IcebergField>((field) => typeof field === 'object' && field !== null)),
});

const partitionSpec = z.looseObject({
  'spec-id': z.number(),
  fields: z.array(
    z.object({ 'source-id': z.number(), 'field-id': z.number(), name: z.string(), transform: z.string() }),
  ),
});

const snapshot = z.looseObject({
  'snapshot-id': long,
  'parent-snapshot-id': long.nullish(),
  'sequence-number': z.number().default(0),
  'timestamp-ms': z.number(),
  'manifest-list': z.string(),
  'schema-id': z.number().nullish(),
  summary: texts.default({}),
  'first-row-id': z.number().nullish(),
  'added-rows': z.number().nullish(),
});

const sortOrder = z.looseObject({
  'order-id': z.number(),
  fields: z.array(z.looseObject({ 'source-id': z.number() })),
});
const statistics = z.array(z.looseObject({ 'snapshot-id': long, 'statistics-path': z.string() })).optional();

export const tableMetadata = z.looseObject({
  'format-version': z.number(),
  'table-uuid': z.string(),
  location: z.string(),
  'last-sequence-number': z.number().default(0),
  'last-updated-ms': z.number(),
  'last-column-id': z.number(),
  schemas: z.array(schema),
  'current-schema-id': z.number(),
  'partition-specs': z.array(partitionSpec),
  'default-spec-id': z.number(),
  'last-partition-id': z.number(),
  'sort-orders': z.array(sortOrder).default([]),
  'default-sort-order-id': z.number().default(0),
  'next-row-id': z.number().nullish(),
  statistics,
  'partition-statistics': statistics,
  properties: texts.default({}),
  'current-snapshot-id': long.nullish(),
  snapshots: z.array(snapshot).default([]),
  refs: z.record(z.string(), z.looseObject({ 'snapshot-id': long, type: z.string() })).default({}),
  'snapshot-log': z.array(z.object({ 'snapshot-id': long, 'timestamp-ms': z.number() })).default([]),
  'metadata-log': z.array(z.object({ 'metadata-file': z.string(), 'timestamp-ms': z.number() })).default([]),
});

export type IcebergSchema = z.output<typeof schema>;
export type PartitionSpec = z.output<typeof partitionSpec>;
export type IcebergSnapshot = z.output<typeof snapshot>;
export type TableMetadata = z.output<typeof tableMetadata>;

/** What a table looks like after a commit. A schema or a spec that the table has is that very object. */
export interface TableLayout {
  readonly schema: IcebergSchema;
  readonly spec: PartitionSpec;
  readonly lastColumnId: number;
}

/** One below the first id of a partition field. */
export const NO_PARTITION_ID = 999;

/** Other engines' snapshot ids need all 64 bits. */
export function parseJson(text: string): unknown {
  return parse(
    text,
    null,
    (digits): Long => (/^-?\d+$/.test(digits) ? longOf(BigInt(digits)) : Number(digits)),
  );
}

/** Undefined if it is none. Version 1 may lack much, so it is refused by name first. */
export function metadataIn(json: unknown): TableMetadata | undefined {
  const version = (json as Partial<TableMetadata> | undefined)?.['format-version'];
  if (typeof version === 'number' && version !== 2 && version !== 3) {
    throw new WeirError(
      'stop',
      'unsupported_table',
      `Weir cannot use an Iceberg table of format version ${version}`,
      {
        hint: 'It takes versions 2 and 3. Another engine can raise the table property format-version.',
      },
    );
  }
  return tableMetadata.safeParse(json).data;
}

export function formatJson(value: object): string {
  return stringify(value)!;
}

export function currentSnapshot(metadata: TableMetadata): IcebergSnapshot | undefined {
  return snapshotWithId(metadata, metadata['current-snapshot-id']);
}

export function currentSchema(metadata: TableMetadata): IcebergSchema | undefined {
  return metadata.schemas.find((each) => each['schema-id'] === metadata['current-schema-id']);
}

export function defaultSpec(metadata: TableMetadata): PartitionSpec | undefined {
  return metadata['partition-specs'].find((each) => each['spec-id'] === metadata['default-spec-id']);
}

export function snapshotWithId(
  metadata: TableMetadata,
  id: Long | null | undefined,
): IcebergSnapshot | undefined {
  return metadata.snapshots.find((each) => each['snapshot-id'] === id);
}

/** For a schema or a spec, as a catalog would choose it. */
export function nextId(ids: readonly number[]): number {
  return Math.max(-1, ...ids) + 1;
}

export function newSnapshotId(random: Random): number {
  return 1 + Math.floor(random.fraction() * (Number.MAX_SAFE_INTEGER - 1));
}

/** A snapshot and its ancestors, as far as the table has them. It ends even if damaged metadata makes a cycle. */
export function* lineOf(
  { snapshots }: TableMetadata,
  from: IcebergSnapshot | undefined,
): Iterable<IcebergSnapshot> {
  const byId = new Map<unknown, IcebergSnapshot>(snapshots.map((each) => [each['snapshot-id'], each]));
  for (let each = from, left = snapshots.length; each && left > 0; left--) {
    yield each;
    each = byId.get(each['parent-snapshot-id']);
  }
}
