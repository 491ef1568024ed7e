/** For an audit: what the plan makes of records that have no row in the table. */

import { rowNumbers, type Value, valueAt } from '@weir/columns';
import { ABSENT, offsetOf, type RecordCursor, type RecordSlice, readRecords } from '@weir/kafka';
import { CHANGE, type MergeRules } from '@weir/merge';
import { type EventFacts, EventLog } from '../cdc/event-log.ts';
import { isReplica } from '../cdc/replica-stops.ts';
import type { RowIdentity } from '../cdc/row-identities.ts';
import { mergeRulesOf } from '../plan/keys.ts';
import type { RowPlan } from '../plan/plan.ts';
import type { ForEachRecord } from '../records/record-chunk.ts';
import { RecordChunk } from '../records/record-chunk.ts';
import { itemsOf } from '../reshape/items-of.ts';
import { compileFilter } from '../shape/compile.ts';
import { runProgram } from '../shape/program.ts';
import { Shaper } from '../shape/shaper.ts';

type OffsetProbe = (
  slice: RecordSlice,
  offsets: ReadonlySet<bigint>,
  schemas?: RowPlan['schemas'],
) => Set<bigint>;

/** Calls `visit` each time that `chunk` is full of the slice's wanted records, and once for the rest. */
export function forEachChunk(
  chunk: RecordChunk,
  slice: RecordSlice,
  isWanted: (record: RecordCursor) => boolean,
  visit: () => void,
): void {
  const flush = (): void => {
    visit();
    chunk.clear();
  };
  const records: ForEachRecord = (each) =>
    void readRecords(slice, (record) => void (isWanted(record) && each(slice, record)));
  itemsOf(
    chunk.plan,
    records,
    chunk.bind,
  )((source, record) => {
    chunk.add(source, record);
    if (chunk.isFull) flush();
  });
  if (chunk.length > 0) flush();
}

type ItemProbe = (...given: Parameters<OffsetProbe>) => Map<bigint, (number | undefined)[]>;

/** By offset: the items that the filter lets pass, with undefined for a record that cannot be split. */
export function itemProbe(plan: RowPlan): ItemProbe {
  const filter = compileFilter(plan);
  return (slice, offsets, schemas) => {
    const chunk = new RecordChunk({ ...plan, schemas });
    const items = new Map<bigint, (number | undefined)[]>();
    const isWanted = (record: RecordCursor): boolean => offsets.has(offsetOf(record));
    forEachChunk(chunk, slice, isWanted, () => {
      const filtered = new Set(filter && runProgram(filter, chunk, rowNumbers(chunk.length)).filtered);
      for (const [record, { index }] of chunk.items.entries()) {
        const offset = chunk.offsetAt(record);
        if (!filtered.has(record) && !items.get(offset)?.push(index)) items.set(offset, [index]);
      }
    });
    return items;
  };
}

/** Tells which of the given offsets of a slice the plan skips: by its filter, or for having no items. */
export function filterProbe(plan: RowPlan): OffsetProbe {
  if (plan.reshaping?.splitBy) {
    const probe = itemProbe(plan);
    return (slice, offsets, schemas) => {
      const items = probe(slice, offsets, schemas);
      return new Set([...offsets].filter((offset) => !items.has(offset)));
    };
  }
  const filter = compileFilter(plan);
  return (slice, offsets, schemas) => {
    const chunk = new RecordChunk({ ...plan, schemas });
    const skipped = new Set<bigint>();
    if (filter === undefined) return skipped;
    const isWanted = (record: RecordCursor): boolean => offsets.has(offsetOf(record));
    forEachChunk(chunk, slice, isWanted, () => {
      for (const record of runProgram(filter, chunk, rowNumbers(chunk.length)).filtered)
        skipped.add(chunk.offsetAt(record));
    });
    return skipped;
  };
}

/** Tells which of the given offsets of a slice the plan makes dead letters of. */
export function rejectionProbe(plan: RowPlan): OffsetProbe {
  const shaper = new Shaper(plan);
  return (slice, offsets, schemas) => {
    const chunk = new RecordChunk({ ...plan, schemas }, shaper.bindSchema);
    const events = new EventLog();
    const rejected = new Set<bigint>();
    const isWanted = (record: RecordCursor): boolean => offsets.has(offsetOf(record));
    forEachChunk(chunk, slice, isWanted, () => {
      for (const { record } of shaper.shape(chunk, events).bad) rejected.add(chunk.offsetAt(record));
    });
    return rejected;
  };
}

interface Change {
  readonly offset: bigint;
  readonly item: number | undefined;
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

/** Tells what the given offsets of a slice do to which keys. Undefined without a key. */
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
    const isWanted = (record: RecordCursor): boolean =>
      (record.valueStart !== ABSENT || shaper.takesTombstones) && offsets.has(offsetOf(record));
    forEachChunk(chunk, slice, isWanted, () => {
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
            item: chunk.items[record]?.index,
            timestampMs: chunk.timestampsMs[record]!,
            kind: mayEcho ? CHANGE.echo : kinds[row]!,
            key: keys.map((column) => valueAt(column, row)),
            rank: ranks.map((column) => valueAt(column, row)),
            stamp: chunk.eventAt(record)?.stamp,
          });
        }
      }
    });

    const { loneTombstones, awaitedTombstones, truncates, identities } = events.facts;
    for (const [partition, tombstones] of loneTombstones)
      for (const [offset, key] of tombstones) if (awaited.get(partition)?.includes(key)) skipped.add(offset);
    awaited = awaitedTombstones;
    return {
      changes: changes
        .filter(({ offset }) => !skipped.has(offset))
        .sort((a, b) => Number(a.offset - b.offset) || a.item! - b.item!),
      skipped,
      otherwiseKeyed,
      truncates: truncates.map(({ stamp }) => stamp),
      identities: identities?.events ?? [],
    };
  };
  return { rules, run };
}
