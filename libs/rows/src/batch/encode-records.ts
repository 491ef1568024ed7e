import {
  type ColumnBuilder,
  createBuilder,
  type Field,
  fieldsAlong,
  formatFieldPath,
  innermostType,
  type NumberRange,
  type RowFault,
  releaseIfLarge,
  sourceNames,
} from '@weir/columns';
import { addSchemaFields, inferFields, type Misfits } from '@weir/formats';
import { ABSENT } from '@weir/kafka';
import type { TransformSkips } from '@weir/ledger';
import type { KeyedChanges } from '@weir/merge';
import { type EncodedFile, FileEncoder } from '@weir/parquet';
import { needMemory, OBJECT_BYTES, WeirError } from '@weir/runtime';
import type { Definition } from '@weir/table';
import { withTombstone } from '../cdc/change-events.ts';
import { type EventFacts, EventLog } from '../cdc/event-log.ts';
import { type ReplicaStop, SourceChanged } from '../cdc/replica-stops.ts';
import { withSourceSchema } from '../cdc/source-history.ts';
import { columnOfField, growthRules } from '../plan/columns.ts';
import { assertKeyColumnsExist, kafkaKeyOf, mergeRulesOf, NO_PRIMARY_KEY } from '../plan/keys.ts';
import { named, PLAIN_KEY_FIELD, RESCUED_FIELD, type RowPlan } from '../plan/plan.ts';
import { withAllColumns, withColumns, withKafkaKey, withSourceHistory, withWrite } from '../plan/planner.ts';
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
import {
  FaultWidenings,
  retypedFields,
  SchemaFit,
  type Widening,
  wideningsOfMisfits,
  widerType,
} from './schema-evolution.ts';

/** A new column can show that another spelling is a field of its own. What is left after these is rescued. */
const MAX_INFERENCES = 4;

/**
 * Turns a batch of records into data files and dead letters. The same records always give the same bytes.
 * Throws `SchemasNeeded` unless it is called through `withSchemas`, or no record names a registry's schema.
 */
export function encodeRecords(plan: RowPlan, records: ForEachRecord): EncodedRecords {
  const isReady = !plan.write || mergeRulesOf(plan);
  // Until the key is known, tombstones must not reach a chunk.
  const forEachRecord: ForEachRecord = isReady
    ? records
    : (visit) => records((source, record) => visit(source, withTombstone(plan, record)));
  const evolver = new SchemaEvolver(plan.fields, forEachRecord);
  return evolver.encode(isReady ? plan : withKeyColumns(plan, evolver, forEachRecord)).encoded;
}

function hasInferred(fields: readonly Field[]): boolean {
  return fields.some(({ type, decoding }) => {
    const inner = innermostType(type);
    return decoding?.isExact || (inner.kind === 'struct' && hasInferred(inner.fields));
  });
}

/** A table's first columns, and earlier ones that leave the stored rows as they are, are committed with the batch. */
function withSourceChange(plan: RowPlan, changed: SourceChanged): RowPlan {
  const { source, schema } = changed.earliest.change!;
  const { history, isLatest, effects, doubts } = withSourceSchema(plan.sourceHistory!, source, schema);
  if (isLatest || effects.length + doubts.length > 0) throw changed;
  return withSourceHistory(plan, { ...history, open: plan.sourceHistory!.open });
}

/** Passes over a batch until its columns suit it, as far as that takes no rewriting. */
class SchemaEvolver {
  /** The fields before any was inferred from the values. Those that were have the best type already. */
  private announced: readonly Field[] | undefined;
  private readonly ranges = new Map<string, NumberRange>();

  constructor(
    private readonly stored: readonly Field[],
    private readonly forEachRecord: ForEachRecord,
  ) {}

  /** Also returns the plan with the columns that the records have added. */
  encode(first: RowPlan): { encoded: EncodedRecords; plan: RowPlan } {
    // Each further pass follows a new column or a wider one.
    for (let plan = first, inferences = 0; ; ) {
      const infersFields = plan.unknownFields === 'add' || hasInferred(plan.fields);
      const builder = infersFields ? createBuilder(RESCUED_FIELD.type) : undefined;
      const pass = new BatchEncoder(plan, builder);
      let encoded: EncodedRecords;
      try {
        encoded = pass.encode(this.forEachRecord);
      } catch (error) {
        if (!(error instanceof SourceChanged)) throw error;
        plan = withSourceChange(plan, error);
        continue;
      }
      if (pass.grownPlan) {
        plan = pass.grownPlan;
        continue;
      }
      const rescued = builder?.finish();
      const { fields, misfits } = rescued
        ? inferFields(plan.fields, rescued, growthRules(plan))
        : { fields: plan.fields, misfits: [] };
      // In a table's first batch this is every message, and must not outlast the pass.
      if (rescued?.layout === 'bytes') releaseIfLarge(rescued.bytes);
      const widenings = [...encoded.widenings, ...wideningsOfMisfits(plan, misfits)];
      const retyped = this.retyped(plan, widenings);
      if (retyped) plan = retyped;
      else if (fields !== plan.fields && inferences++ < MAX_INFERENCES) {
        this.announced ??= plan.fields;
        plan = withColumns(plan, fields);
      } else if (rescued && rescued.nullCount < rescued.length && !named(plan.fields, RESCUED_FIELD.name)) {
        plan = withColumns(plan, [RESCUED_FIELD]);
      } else {
        const ofStored = widenings.filter(({ path }) => fieldsAlong(this.stored, path));
        return { encoded: { ...encoded, rescued: misfits, widenings: ofStored }, plan };
      }
      for (const { bytes } of encoded.files) releaseIfLarge(bytes);
    }
  }

  /** A column that this batch adds is in no file yet, so it simply gets another type. */
  private retyped(plan: RowPlan, widenings: readonly Widening[]): RowPlan | undefined {
    for (const widening of widenings.filter(({ path }) => !fieldsAlong(this.stored, path))) {
      const { path } = widening;
      if ('type' in widening) return withAllColumns(plan, retypedFields(plan, path, widening.type));
      if (!fieldsAlong(this.announced ?? plan.fields, path)) continue;
      const wider = widerType(plan, widening, this.ranges.get(formatFieldPath(path)));
      if (!wider) continue;
      this.ranges.set(formatFieldPath(path), wider.range);
      return withAllColumns(plan, retypedFields(plan, path, wider.type));
    }
    return undefined;
  }
}

/**
 * For a table's first batch: finds the key and infers its columns, by a trial as an append. If the trial gives
 * no row, the plan may still lack them, and then no record can change the table.
 */
function withKeyColumns(first: RowPlan, evolver: SchemaEvolver, forEachRecord: ForEachRecord): RowPlan {
  const trial = evolver.encode(first);
  const hasRows = trial.encoded.counts.rows > 0;
  let { plan } = trial;
  if (!plan.write!.key) {
    const key = kafkaKeyOf(plan, forEachRecord);
    if (!key && !hasRows) return plan;
    if (!key) {
      const message = `${plan.write!.origin}: write.key is not set, and the records have no Kafka key`;
      throw new WeirError('usage', 'no_key', message, {
        hint: plan.encodings.areChangeEvents
          ? NO_PRIMARY_KEY
          : 'Name the columns that identify a row in write.key.',
      });
    }
    const lacking = key.fields.filter((field) => !columnOfField(plan.fields, sourceNames(field)[0]!));
    plan = withColumns(plan, addSchemaFields(plan.fields, lacking, growthRules(plan)));
    const names = key.names.map((name) => columnOfField(plan.fields, name)?.name ?? name);
    plan = withKafkaKey(lacking.includes(PLAIN_KEY_FIELD) ? withColumns(plan, lacking) : plan, names);
  }
  if (hasRows || plan.unknownFields !== 'add') assertKeyColumnsExist(plan);
  // Tombstones need no order.
  return mergeRulesOf(plan) ? plan : withWrite(plan, { ...plan.write!, orderBy: [] });
}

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

/** One pass over a batch. */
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
    private readonly unknown?: ColumnBuilder,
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
    if (rescued && rescued.nullCount < rescued.length) this.unknown?.appendRange(rescued, 0, rescued.length);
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
