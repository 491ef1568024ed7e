import { type Column, type Value, valueAt } from '@weir/columns';
import { ABSENT, offsetOf, type RecordSlice, readRecords } from '@weir/kafka';
import { CHANGE, type MergeRules } from '@weir/merge';
import { type EventFacts, EventLog } from '../event-log.ts';
import { mergeRulesOf } from '../keys.ts';
import { RecordChunk } from '../record-chunk.ts';
import { isReplica } from '../replica-stops.ts';
import type { RowIdentity } from '../row-identities.ts';
import type { RowPlan } from '../row-plan.ts';
import { Shaper } from '../shaper.ts';

interface Change {
  readonly offset: bigint;
  readonly timestampMs: number;
  /** A value of `CHANGE`. Among change events, `echo` is a tombstone whose delete event may have gone unseen. */
  readonly kind: number;
  readonly key: Value[];
  readonly rank: Value[];
  readonly stamp: string | undefined;
}

interface SliceChanges {
  /** In order. */
  readonly changes: Change[];
  /** Truncates, the tombstones that echo a delete event, and the deletes that do not carry the key. */
  readonly skipped: Set<bigint>;
  /** Change events from before the table was given another key. */
  readonly otherwiseKeyed: Set<bigint>;
  /** The stamp of each source table's last one. */
  readonly truncates: string[];
  /** Empty unless a source row can move from one key to another. */
  readonly identities: readonly RowIdentity[];
}

export interface ChangeProbe {
  readonly rules: MergeRules;
  /** A partition's slices come in order. */
  run(slice: RecordSlice, offsets: ReadonlySet<bigint>, schemas?: RowPlan['schemas']): SliceChanges;
}

/** For an audit: tells what the given offsets of a slice do to which keys. Undefined without a key. */
export function changeProbe(plan: RowPlan): ChangeProbe | undefined {
  const rules = mergeRulesOf(plan);
  if (!rules) return undefined;
  const shaper = new Shaper(plan);
  let awaited: EventFacts['awaitedTombstones'] = new Map();
  const run: ChangeProbe['run'] = (slice, offsets, schemas) => {
    const chunk = new RecordChunk({ ...plan, schemas }, shaper.bindSchema);
    const events = new EventLog();
    const changes: Change[] = [];
    const skipped = new Set<bigint>();
    const otherwiseKeyed = new Set<bigint>();
    const shapeChunk = (): void => {
      const shaped = shaper.shape(chunk, events);
      for (const record of shaped.skippedRecords) skipped.add(chunk.offsetAt(record));
      for (const { record, fault } of shaped.bad)
        if (isReplica(plan) && plan.write!.isKafkaKey && ['key_mismatch', 'null_key'].includes(fault.code))
          otherwiseKeyed.add(chunk.offsetAt(record));
      for (const { records, kinds, keys, ranks } of shaped.changes) {
        for (const [row, record] of records.entries()) {
          const mayEcho = plan.encodings.areChangeEvents && chunk.values.isAbsent(record);
          changes.push({
            offset: chunk.offsetAt(record),
            timestampMs: chunk.timestampsMs[record]!,
            kind: mayEcho ? CHANGE.echo : kinds[row]!,
            key: copiedRow(keys, row),
            rank: copiedRow(ranks, row),
            stamp: chunk.eventAt(record)?.stamp,
          });
        }
      }
      chunk.clear();
    };
    readRecords(slice, (record) => {
      const isShaped = record.valueStart !== ABSENT || shaper.takesTombstones;
      if (isShaped && offsets.has(offsetOf(record))) chunk.add(slice, record);
      if (chunk.isFull) shapeChunk();
    });
    if (chunk.length > 0) shapeChunk();

    const { loneTombstones, awaitedTombstones, truncates, identities } = events.facts;
    for (const [partition, tombstones] of loneTombstones)
      for (const [offset, key] of tombstones) if (awaited.get(partition)?.includes(key)) skipped.add(offset);
    awaited = awaitedTombstones;
    return {
      changes: changes
        .filter(({ offset }) => !skipped.has(offset))
        .sort((a, b) => (a.offset < b.offset ? -1 : 1)),
      skipped,
      otherwiseKeyed,
      truncates: truncates.map(({ stamp }) => stamp),
      identities: identities?.events ?? [],
    };
  };
  return { rules, run };
}

/** The next chunk reuses the columns' memory. */
function copiedRow(columns: readonly Column[], row: number): Value[] {
  return columns.map((column) => {
    const value = valueAt(column, row);
    return value instanceof Uint8Array ? Uint8Array.from(value) : value;
  });
}
