/** One pass over a batch, with the columns that a plan has. */
import type { Column, RowFault } from '@weir/columns';
import type { Misfits } from '@weir/formats';
import { ABSENT } from '@weir/kafka';
import type { TransformSkips } from '@weir/ledger';
import type { KeyedChanges } from '@weir/merge';
import { type EncodedFile, FileEncoder } from '@weir/parquet';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import type { Definition } from '@weir/table';
import { type EventFacts, EventLog } from '../cdc/event-log.ts';
import { type ReplicaStop, SourceChanged } from '../cdc/replica-stops.ts';
import { mergeRulesOf } from '../plan/keys.ts';
import type { RowPlan } from '../plan/plan.ts';
import { withAllColumns } from '../plan/planner.ts';
import {
  type ForEachRecord,
  RecordChunk,
  type RecordSource,
  SchemasNeeded,
} from '../records/record-chunk.ts';
import { itemsOf, withoutContents } from '../reshape/items-of.ts';
import { Shaper } from '../shape/shaper.ts';
import { ChangeCollector } from './change-collector.ts';
import { type BadRecord, DeadLetterEncoder } from './dead-letters.ts';
import { FaultWidenings, SchemaFit, type Widening } from './schema-evolution.ts';

/** Every record, or each of its items, is counted in exactly one of the first four. One with no items is filtered. */
export interface RecordCounts {
  /** Under a key: changes, whether they put or delete, and whether or not they last. */
  rows: number;
  deadLetters: number;
  /** Only those that were skipped. A truncate, which leaves no row either, counts as one. */
  tombstones: number;
  filtered: number;
  rowsWithIgnoredFields: number;
  deadLettersByCode: Record<string, number>;
}

export interface FirstBadRecord extends RecordSource {
  readonly offset: bigint;
  readonly fault: RowFault;
}

export interface EncodedRecords {
  readonly files: EncodedFile[];
  /** Under a key, if any record changes something. `files` then hold only the puts that outlast the batch. */
  readonly changes?: KeyedChanges | undefined;
  readonly deadLetters: EncodedFile | undefined;
  readonly counts: RecordCounts;
  /** Set if records were split: how many items there were, with one for each record that had none. */
  readonly itemCount?: number | undefined;
  /** Under a transform: how many records left neither a row nor a dead letter. Nothing else could show it later. */
  readonly transformSkips?: readonly TransformSkips[] | undefined;
  readonly firstBadRecord: FirstBadRecord | undefined;
  /** Set if a replica's events come in turn: bad records that must not become dead letters. */
  readonly stops?: readonly ReplicaStop[] | undefined;
  readonly firstBadByCode: Readonly<Record<string, FirstBadRecord>>;
  /** Set if the files or changes have columns that the table lacks. It must be committed with them. */
  readonly schemaChange: Definition | undefined;
  /** The values that are in `_rescued` for want of a column that holds them. */
  readonly rescued: readonly Misfits[];
  /** Set if change events are upserted. */
  readonly events?: EventFacts | undefined;
  /** To be tried before the records are committed. If one succeeds, they must be shaped again. */
  readonly widenings: readonly Widening[];
}

/** A shaper keeps a chunk's worth of buffers, and an encoder up to a batch's. */
const MAX_IDLE_SHAPERS = 8;
const MAX_IDLE_ENCODERS = 1;

/** Reuses one object for each plan id. One that an exception leaves half full is never given back. */
class IdlePool<T> {
  private readonly idle = new Map<string, T>();

  constructor(private readonly capacity: number) {}

  take(id: string): T | undefined {
    const item = this.idle.get(id);
    this.idle.delete(id);
    return item;
  }

  clear(): void {
    this.idle.clear();
  }

  giveBack(id: string, item: T): void {
    this.idle.set(id, item);
    if (this.idle.size > this.capacity) this.idle.delete(this.idle.keys().next().value!);
  }
}

const shapers = new IdlePool<Shaper>(MAX_IDLE_SHAPERS);
const encoders = new IdlePool<FileEncoder>(MAX_IDLE_ENCODERS);

export function dropIdleEncoders(): void {
  shapers.clear();
  encoders.clear();
}

export class BatchEncoder {
  /** Set if a schema has fields that need columns. The pass is then cut short, and its result is discarded. */
  grownPlan: RowPlan | undefined;
  private needsSchemas = false;
  private readonly chunk: RecordChunk;
  private readonly events = new EventLog();
  private readonly fit: SchemaFit;
  private readonly ofFaults: FaultWidenings;
  private readonly shaper: Shaper;
  private readonly encoder: FileEncoder;
  private deadLetters: DeadLetterEncoder | undefined;
  private readonly changes: ChangeCollector | undefined;
  private readonly skips = new Map<string, TransformSkips>();
  private itemCount = 0;
  private readonly firstBadByCode: Record<string, FirstBadRecord> = {};
  private readonly counts: RecordCounts = {
    rows: 0,
    deadLetters: 0,
    tombstones: 0,
    filtered: 0,
    rowsWithIgnoredFields: 0,
    deadLettersByCode: {},
  };

  constructor(
    private readonly plan: RowPlan,
    /** Receives the rows' `_rescued`. */
    private readonly onRescued?: (rescued: Column) => void,
    /** If set, no record is decoded: each is a dead letter for this reason. */
    private readonly refusal?: RowFault,
  ) {
    const { id, table, compression, maxBufferedBytes } = plan;
    this.shaper = shapers.take(id) ?? new Shaper(plan);
    this.chunk = new RecordChunk(plan, this.shaper.bindSchema);
    this.fit = new SchemaFit(plan);
    this.ofFaults = new FaultWidenings(plan);
    const merge = mergeRulesOf(plan);
    this.changes = merge && new ChangeCollector(merge, plan.fields);
    this.encoder = encoders.take(id) ?? new FileEncoder(table.layout, { compression, maxBufferedBytes });
  }

  encode(forEachRecord: ForEachRecord): EncodedRecords {
    const { chunk, counts, plan } = this;
    const { takesTombstones } = this.shaper;
    this.entriesOf(forEachRecord)((source, record) => {
      if (record.valueStart === ABSENT && !takesTombstones) counts.tombstones++;
      else chunk.add(source, record);
      if (chunk.isFull) this.takeChunk();
    });
    if (chunk.length > 0) this.takeChunk();
    const changes = this.changes?.finish((rows) => this.encoder.add(rows));
    const files = this.encoder.finish();
    encoders.giveBack(plan.id, this.encoder);
    if (this.needsSchemas) throw chunk.schemasNeeded();
    shapers.giveBack(plan.id, this.shaper);
    if (this.fit.sourceChanges.length > 0) throw new SourceChanged(this.fit.sourceChanges);
    return {
      files,
      changes,
      deadLetters: this.deadLetters?.finish(),
      counts,
      ...(plan.reshaping && !this.refusal && { itemCount: this.itemCount }),
      ...(this.skips.size > 0 && { transformSkips: [...this.skips.values()] }),
      firstBadRecord: Object.values(this.firstBadByCode)[0],
      firstBadByCode: this.firstBadByCode,
      stops: plan.followsSource ? this.fit.stops : undefined,
      schemaChange: files.length > 0 || changes ? plan.schemaChange : undefined,
      events: plan.encodings.areChangeEvents && plan.write?.mode === 'upsert' ? this.events.facts : undefined,
      rescued: [],
      widenings: [...this.fit.widenings, ...this.ofFaults.all],
    };
  }

  private entriesOf(records: ForEachRecord): ForEachRecord {
    const { plan, shaper, counts } = this;
    if (!plan.reshaping) return records;
    if (this.refusal) return plan.reshaping.drop ? withoutContents(records) : records;
    const items = itemsOf(plan, records, shaper.bindSchema, (source) => {
      this.itemCount++;
      counts.filtered++;
      this.noteSkip(source);
    });
    return (visit) =>
      items((source, item) => {
        this.itemCount++;
        visit(source, item);
      });
  }

  private noteSkip({ topic, partition, file }: RecordSource): void {
    if (!this.plan.reshaping!.transform || file !== undefined) return;
    const name = `${topic}:${partition}`;
    this.skips.set(name, { topic, partition, count: (this.skips.get(name)?.count ?? 0) + 1 });
  }

  private takeChunk(): void {
    try {
      if (this.needsSchemas) this.chunk.noteSchemaIds();
      else if (!this.grownPlan) this.encodeChunk();
    } catch (error) {
      if (!(error instanceof SchemasNeeded)) throw error;
      this.needsSchemas = true;
    }
    this.chunk.clear();
  }

  private encodeChunk(): void {
    const { chunk, counts } = this;
    needMemory(chunk.byteCount + chunk.length * OBJECT_BYTES);
    const { refusal } = this;
    if (refusal) {
      this.reject(Array.from({ length: chunk.length }, (_, record) => ({ record, fault: refusal })));
      return;
    }
    const shaped = this.shaper.shape(chunk, this.events);
    const grown = this.fit.columnsFor(chunk, shaped);
    if (grown) {
      this.grownPlan = withAllColumns(this.plan, grown);
      return;
    }
    const { rows, rescued, bad, deletes, rowsWithIgnoredFields } = shaped;
    const filtered = shaped.filteredRecords.length;
    const skipped = shaped.skippedRecords.length;
    if (rows.length + deletes + bad.length + filtered + skipped !== chunk.length) {
      throw new Error(
        `${chunk.length} records became ${rows.length} rows, ${deletes} deletes, ${bad.length} bad, ${filtered} filtered and ${skipped} skipped`,
      );
    }
    if (this.changes) this.changes.add(chunk, rows, shaped.changes);
    else this.encoder.add(rows);
    if (rescued && rescued.nullCount < rescued.length) this.onRescued?.(rescued);
    counts.rows += rows.length + deletes;
    counts.filtered += filtered;
    for (const record of this.plan.reshaping?.transform ? shaped.filteredRecords : [])
      if (--chunk.items[record]!.siblings!.left === 0) this.noteSkip(chunk.sources[record]!);
    counts.tombstones += skipped;
    counts.rowsWithIgnoredFields += rowsWithIgnoredFields;
    this.reject(bad);
  }

  private reject(bad: readonly BadRecord[]): void {
    const { chunk, counts } = this;
    counts.deadLetters += bad.length;
    for (const { record, fault } of bad) {
      const { topic, partition, file } = chunk.sources[record]!;
      const { index, isOnlyRow } = chunk.items[record] ?? {};
      const item = isOnlyRow ? undefined : index;
      this.ofFaults.add(fault);
      this.firstBadByCode[fault.code] ??= {
        topic,
        partition,
        ...(file && { file }),
        offset: chunk.offsetAt(record),
        fault: { code: fault.code, message: (item === undefined ? '' : `item ${item}: `) + fault.message },
      };
      counts.deadLettersByCode[fault.code] = (counts.deadLettersByCode[fault.code] ?? 0) + 1;
    }
    if (bad.length > 0) {
      this.deadLetters ??= new DeadLetterEncoder(this.plan);
      this.deadLetters.add(chunk, bad);
    }
  }
}
