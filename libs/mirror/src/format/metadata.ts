/** metadata.json, under the specification's own names. Members that Weir does not use pass through. */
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
}

const long = z.union([z.number(), z.bigint()]);
const texts = z.record(z.string(), z.string());

const schema = z.looseObject({
  type: z.literal('struct'),
  'schema-id': z.number(),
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
  summary: texts.default({}),
});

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

export function formatJson(value: object): string {
  return stringify(value)!;
}

export function currentSnapshot(metadata: TableMetadata): IcebergSnapshot | undefined {
  return metadata.snapshots.find((each) => each['snapshot-id'] === metadata['current-snapshot-id']);
}

export function currentSchema(metadata: TableMetadata): IcebergSchema | undefined {
  return metadata.schemas.find((each) => each['schema-id'] === metadata['current-schema-id']);
}

export function defaultSpec(metadata: TableMetadata): PartitionSpec | undefined {
  return metadata['partition-specs'].find((each) => each['spec-id'] === metadata['default-spec-id']);
}
