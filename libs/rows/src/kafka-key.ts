/** Learns from a batch which fields its Kafka keys have, for a pipeline that names no key of its own. */
import { columnFromValues, type Field } from '@weir/columns';
import { inferFields, jsonOfMessage, keyFieldNames, type MessageSchema } from '@weir/formats';
import { type ForEachRecord, RecordChunk } from './record-chunk.ts';
import type { RowPlan } from './row-plan.ts';
import { PLAIN_KEY_FIELD, RESCUED_FIELD } from './system-columns.ts';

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
  const bodies = chunk.bodies('keys');
  const { starts, ends } = bodies ?? chunk.keys;
  return chunk.bytes.flatMap((bytes, record) => {
    const schema = bodies?.schemas[record];
    if (schema && 'code' in schema) return [];
    const key = bytes.subarray(starts[record], ends[record]);
    const names = keyFieldNames(key, schema);
    return names ? { names, key, schema } : [];
  });
}
