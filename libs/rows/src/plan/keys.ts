/** Which columns are a keyed pipeline's key and order, as its config, its table and its records say. */
import { columnFromValues, type Field } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { inferFields, jsonOfMessage, keyFieldNames, type MessageSchema } from '@weir/formats';
import { assertFitForMerge, type ColumnPath, findColumn, type MergeRules, recordedKey } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import type { Definition } from '@weir/table';
import { type ForEachRecord, RecordChunk } from '../records/record-chunk.ts';
import { atOrigin } from './columns.ts';
import {
  ITEM_FIELD,
  KAFKA_FIELDS,
  named,
  PLAIN_KEY_FIELD,
  POSITION_FIELD,
  RESCUED_FIELD,
  type RowPlan,
  type RowRules,
  type WriteRules,
} from './plan.ts';

export function writeRulesOf(
  { write, origin, source }: PipelineConfig,
  table?: Definition,
): WriteRules | undefined {
  if (write.mode === 'append') return undefined;
  const isByPosition =
    source?.envelope === 'debezium' && write.mode === 'upsert' && write.orderBy.length === 0;
  return {
    mode: write.mode,
    key: write.key ?? recordedKey(table),
    isKafkaKey: write.key === undefined,
    orderBy: isByPosition ? [POSITION_FIELD.name] : write.orderBy,
    deleteWhen: write.deleteWhen,
    isOutOfTurn: false,
    origin,
  };
}

/** Undefined for an append, and while the key is unknown or it or the order is not yet among the columns. */
export function mergeRulesOf({
  write,
  fields,
  encodings,
  lacksInferredFlags,
}: RowRules): MergeRules | undefined {
  if (!write?.key) return undefined;
  const find = (names: readonly string[]): ColumnPath[] | undefined => {
    const paths = names.flatMap((name) => findColumn(fields, name) ?? []);
    return paths.length === names.length ? paths : undefined;
  };
  const [key, orderBy] = [find(write.key), find(write.orderBy)];
  if (!key || !orderBy) return undefined;
  const place = [...KAFKA_FIELDS.slice(0, 3), ...(named(fields, ITEM_FIELD.name) ? [ITEM_FIELD] : [])];
  const position = write.isOutOfTurn ? find(place.map(({ name }) => name)) : undefined;
  const isByPosition =
    encodings.areChangeEvents && named(orderBy.slice(0, 1), POSITION_FIELD.name) !== undefined;
  const arrival = isByPosition && lacksInferredFlags ? find([KAFKA_FIELDS[3]!.name]) : undefined;
  const rules = { mode: write.mode, key, orderBy, position: position ?? [], isByPosition, arrival };
  atOrigin(write.origin, 'write', () => assertFitForMerge(rules));
  return rules;
}

export function assertKeyColumnsExist({ write, fields }: Pick<RowRules, 'write' | 'fields'>): void {
  if (!write) return;
  const check = (names: readonly string[], subject: string, hint: string): void => {
    const name = names.find((each) => !findColumn(fields, each));
    if (name === undefined) return;
    const message = `${write.origin}: ${subject} ${name}, which is not a column; the columns are ${listOf(fields)}`;
    throw new WeirError('usage', 'unknown_key_column', message, { hint });
  };
  const declare = 'Correct the name, or declare the column under table.columns.';
  if (write.isKafkaKey) {
    const hint = 'Declare that column under table.columns, or name other columns in write.key.';
    check(write.key ?? [], 'with no write.key, the Kafka key is the key, and it needs', hint);
  } else check(write.key ?? [], 'write.key names', declare);
  check(write.orderBy, 'write.orderBy names', declare);
}

const MAX_LISTED_COLUMNS = 30;

function listOf(fields: readonly Field[]): string {
  const names = fields.slice(0, MAX_LISTED_COLUMNS).map(({ name }) => name);
  return names.join(', ') + (fields.length > names.length ? ' and more' : '');
}

// Learns from a batch which fields its Kafka keys have, for a pipeline that names no key of its own.

export const NO_PRIMARY_KEY: string =
  'The source table has no primary key. If some of its columns are unique and never null, name them in write.key; ' +
  'Postgres then needs REPLICA IDENTITY FULL. Otherwise set write.mode: append, which keeps every change.';

export interface KafkaKey {
  readonly names: readonly string[];
  /** The columns that would hold those of them that have a value. */
  readonly fields: readonly Field[];
}

interface Sample {
  readonly names: string[];
  readonly key: Uint8Array;
  readonly schema: MessageSchema | undefined;
}

/** The commonest kind among the first keys, so that a stray record does not decide. Undefined if none has one. */
export function kafkaKeyOf(plan: RowPlan, forEachRecord: ForEachRecord): KafkaKey | undefined {
  const kinds = new Map<string, Sample[]>();
  for (const sample of samplesOf(plan, forEachRecord)) {
    const kind = JSON.stringify(sample.names.toSorted()).toLowerCase();
    if (!kinds.get(kind)?.push(sample)) kinds.set(kind, [sample]);
  }
  const [samples] = [...kinds.values()].sort((a, b) => b.length - a.length);
  if (!samples) return undefined;
  const { names, schema } = samples[0]!;
  if (names.length === 0) return { names: [PLAIN_KEY_FIELD.name], fields: [PLAIN_KEY_FIELD] };
  if (schema) return { names, fields: schema.fields };
  const texts = samples.flatMap(({ key, schema }) => {
    const json = schema ? jsonOfMessage(schema, key, 0, key.length) : key;
    return json instanceof Uint8Array ? Buffer.from(json).toString() : [];
  });
  const options = { maxColumns: plan.maxColumns, adjustsNames: plan.encodings.areChangeEvents };
  return { names, fields: inferFields([], columnFromValues(RESCUED_FIELD.type, texts), options).fields };
}

function samplesOf(plan: RowPlan, forEachRecord: ForEachRecord): Sample[] {
  const chunk = new RecordChunk(plan);
  forEachRecord((source, record) => {
    if (!chunk.isFull && record.keyEnd > record.keyStart) chunk.add(source, record);
  });
  return chunk.bytes.flatMap((_, record) => {
    const { key, schema } = chunk.keyAt(record);
    if (schema && 'code' in schema) return [];

    const names = keyFieldNames(key, schema);
    return names ? { names, key, schema } : [];
  });
}
