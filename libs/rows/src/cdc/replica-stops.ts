/** A dead letter would leave a stale row in a replica, so a bad event stops it unless the user's own rule refused the event. */
import type { RowFault } from '@weir/columns';
import { isBeforeEvent, keyFieldNames, parseStamp } from '@weir/formats';
import { partitionName } from '@weir/kafka';
import type { SourceSchema } from '@weir/maintenance';
import type { BadRecord } from '../batch/dead-letters.ts';
import { columnOfField } from '../plan/columns.ts';
import type { RowPlan, RowRules } from '../plan/plan.ts';
import type { RecordChunk, RecordSource } from '../records/record-chunk.ts';

/** An event before which a replica's batch must end. */
export interface ReplicaStop extends RecordSource {
  readonly offset: bigint;
  readonly fault: RowFault;
  readonly stamp?: string | undefined;
  /** Set if its Kafka key is not the table's key: the columns of its fields, or none if it has no key. */
  readonly key?: readonly string[] | undefined;
  /** With `key`: the columns of the table's key that the source has dropped. */
  readonly droppedKey?: readonly string[] | undefined;
  /** Set if the table must first follow a change of its source's columns. */
  readonly change?: { readonly source: string; readonly schema: SourceSchema } | undefined;
}

/** Ends a pass over a batch that has events whose columns the table has not seen. */
export class SourceChanged extends Error {
  /** Changes are easiest to tell apart one by one, in the order of the database's log. */
  readonly earliest: ReplicaStop;

  /** The first such event of each partition is among them. */
  constructor(readonly stops: readonly ReplicaStop[]) {
    super('Events have columns that the table has not seen');
    this.earliest = earliestOf(stops);
  }
}

export function isBefore(stamp: string | undefined, other: string | undefined): boolean {
  return stamp !== undefined && other !== undefined && isBeforeEvent(parseStamp(stamp), parseStamp(other));
}

export function firstOfEachPartition(stops: readonly ReplicaStop[]): ReplicaStop[] {
  const firsts = new Map<string, ReplicaStop>();
  for (const stop of stops) if (!firsts.has(partitionName(stop))) firsts.set(partitionName(stop), stop);
  return [...firsts.values()];
}

export function earliestOf(stops: readonly ReplicaStop[]): ReplicaStop {
  return firstOfEachPartition(stops).reduce((a, b) => (isBefore(b.stamp, a.stamp) ? b : a));
}

/** No declared type, expression or check gives one of these. */
const OWN_CODES = new Set([
  'invalid_envelope',
  'invalid_encoding',
  'invalid_json',
  'invalid_utf8',
  'record_too_large',
  'nesting_too_deep',
  'no_schema_id',
  'unknown_schema',
  'key_mismatch',
  'null_key',
  'unavailable_value',
  'invalid_partition_value',
]);

export function isReplica({ encodings, write }: Pick<RowRules, 'encodings' | 'write'>): boolean {
  return encodings.areChangeEvents && write?.mode === 'upsert';
}

function isOwnFault(plan: RowPlan, { code, message, misfit }: RowFault): boolean {
  if (OWN_CODES.has(code) || misfit) return true;
  const field = /^(?:\$key: )?Field "([^".[]+)/.exec(message)?.[1];
  const column = field === undefined ? undefined : columnOfField(plan.fields, field);
  return code !== 'missing_value' && column?.decoding?.isExact === true;
}

export function stopAt(chunk: RecordChunk, record: number, fault: RowFault): ReplicaStop {
  const { topic, partition } = chunk.sources[record]!;
  return { topic, partition, offset: chunk.offsetAt(record), fault, stamp: chunk.eventAt(record)?.stamp };
}

/** The first in each partition of the chunk. */
export function stopsAmong(plan: RowPlan, chunk: RecordChunk, bad: readonly BadRecord[]): ReplicaStop[] {
  const first = new Map<RecordSource, ReplicaStop>();
  for (const { record, fault } of bad) {
    if (first.has(chunk.sources[record]!) || !isOwnFault(plan, fault)) continue;
    const isOfKey = plan.write!.isKafkaKey && ['key_mismatch', 'null_key'].includes(fault.code);
    const key = isOfKey ? keyColumnsAt(plan, chunk, record) : undefined;
    const stop = stopAt(chunk, record, { code: fault.code, message: fault.message });
    first.set(
      chunk.sources[record]!,
      String(key) === String(plan.write!.key)
        ? stop
        : { ...stop, key, droppedKey: droppedKeyAt(plan, chunk, record) },
    );
  }
  return [...first.values()];
}

function droppedKeyAt({ fields, write }: RowPlan, chunk: RecordChunk, record: number): string[] {
  const sent = chunk.eventAt(record)?.schema?.fields.map(({ name }) => columnOfField(fields, name)?.name);
  return sent ? (write!.key ?? []).filter((name) => !sent.includes(name)) : [];
}

function keyColumnsAt({ fields }: RowPlan, chunk: RecordChunk, record: number): string[] | undefined {
  if (chunk.keys.isAbsent(record)) return [];
  const { key, schema } = chunk.keyAt(record);
  if (schema && 'code' in schema) return undefined;
  const names = keyFieldNames(key, schema);
  return names?.length ? names.map((name) => columnOfField(fields, name)?.name ?? name) : undefined;
}
