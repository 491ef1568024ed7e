import {
  type ColumnBuilder,
  createBuilder,
  type EncodedFile,
  FileEncoder,
  type RowFault,
} from '@weir/columns';
import { fileLayout } from '@weir/delta';
import { inferFields } from '@weir/formats';
import { ABSENT, type RecordCursor } from '@weir/kafka';
import { SchemasNeeded } from './bodies.ts';
import { DeadLetterEncoder } from './dead-letters.ts';
import { withColumns } from './plan-rows.ts';
import { RecordChunk, type RecordSource } from './record-chunk.ts';
import type { RowPlan, SchemaChange } from './row-plan.ts';
import { grownColumns, SchemaFit } from './schema-fit.ts';
import { Shaper } from './shaper.ts';
import { RESCUED_FIELD } from './system-columns.ts';

/** Visits a batch's records. It may be called again, and must then visit the same ones. */
export type ForEachRecord = (visit: (source: RecordSource, record: RecordCursor) => void) => void;

/** Every record is counted in exactly one of the first four. */
export interface RecordCounts {
  rows: number;
  deadLetters: number;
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
  readonly deadLetters: EncodedFile | undefined;
  readonly counts: RecordCounts;
  readonly firstBadRecord: FirstBadRecord | undefined;
  /** Set if the files have columns that the table lacks. It must be committed with them. */
  readonly schemaChange: SchemaChange | undefined;
}

/** A shaper keeps a chunk's worth of buffers, and an encoder up to a batch's. */
const MAX_IDLE_SHAPERS = 8;
const MAX_IDLE_ENCODERS = 1;

/** Lends out what was last returned under an id. What an exception leaves half full is never returned. */
class IdlePool<T> {
  private readonly idle = new Map<string, T>();

  constructor(private readonly capacity: number) {}

  take(id: string): T | undefined {
    const item = this.idle.get(id);
    this.idle.delete(id);
    return item;
  }

  giveBack(id: string, item: T): void {
    this.idle.set(id, item);
    if (this.idle.size > this.capacity) this.idle.delete(this.idle.keys().next().value!);
  }
}

const shapers = new IdlePool<Shaper>(MAX_IDLE_SHAPERS);
const encoders = new IdlePool<FileEncoder>(MAX_IDLE_ENCODERS);

/** One pass over a batch. */
class BatchEncoder {
  /** Set if a schema has fields that need columns. The pass is then cut short, and its result is void. */
  grownPlan: RowPlan | undefined;
  private needsSchemas = false;
  private readonly chunk: RecordChunk;
  private readonly fit: SchemaFit | undefined;
  private readonly shaper: Shaper;
  private readonly encoder: FileEncoder;
  private deadLetters: DeadLetterEncoder | undefined;
  private firstBadRecord: FirstBadRecord | undefined;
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
    /** Receives the rows' fields that have no column. */
    private readonly unknown?: ColumnBuilder,
  ) {
    const { id, metadata, compression, maxBufferedBytes } = plan;
    this.chunk = new RecordChunk(plan);
    // The pass after inference has met every schema before.
    this.fit = unknown || plan.unknownFields !== 'add' ? new SchemaFit(plan) : undefined;
    this.shaper = shapers.take(id) ?? new Shaper(plan);
    this.encoder =
      encoders.take(id) ?? new FileEncoder(fileLayout(metadata), { compression, maxBufferedBytes });
  }

  encode(forEachRecord: ForEachRecord): EncodedRecords {
    const { chunk, counts, plan } = this;
    forEachRecord((source, record) => {
      if (record.valueStart === ABSENT) counts.tombstones++;
      else chunk.add(source, record);
      if (chunk.isFull) this.takeChunk();
    });
    if (chunk.length > 0) this.takeChunk();
    const files = this.encoder.finish();
    encoders.giveBack(plan.id, this.encoder);
    if (this.needsSchemas) throw chunk.schemasNeeded();
    shapers.giveBack(plan.id, this.shaper);
    return {
      files,
      deadLetters: this.deadLetters?.finish(),
      counts,
      firstBadRecord: this.firstBadRecord,
      schemaChange: files.length > 0 ? plan.schemaChange : undefined,
    };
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
    const shaped = this.shaper.shape(chunk);
    const grown = this.fit?.columnsFor(chunk, shaped) ?? [];
    if (grown.length > 0) {
      this.grownPlan = withColumns(this.plan, grown);
      return;
    }
    const { rows, rescued, bad, filtered, rowsWithIgnoredFields } = shaped;
    if (rows.length + bad.length + filtered !== chunk.length) {
      throw new Error(
        `${chunk.length} records became ${rows.length} rows, ${bad.length} bad and ${filtered} filtered`,
      );
    }
    this.encoder.add(rows);
    if (rescued && rescued.nullCount < rescued.length) this.unknown?.appendRange(rescued, 0, rescued.length);
    counts.rows += rows.length;
    counts.deadLetters += bad.length;
    counts.filtered += filtered;
    counts.rowsWithIgnoredFields += rowsWithIgnoredFields;
    for (const { fault } of bad) {
      counts.deadLettersByCode[fault.code] = (counts.deadLettersByCode[fault.code] ?? 0) + 1;
    }
    if (bad[0]) {
      const { record, fault } = bad[0];
      const { topic, partition } = chunk.sources[record]!;
      this.firstBadRecord ??= { topic, partition, offset: chunk.offsetAt(record), fault };
      this.deadLetters ??= new DeadLetterEncoder(this.plan);
      this.deadLetters.add(chunk, bad);
    }
  }
}

/**
 * Turns a batch of records into data files and dead letters. The same records always give the same bytes.
 * Throws `SchemasNeeded` unless it is called through `withSchemas`, or no record names a registry's schema.
 */
export function encodeRecords(first: RowPlan, forEachRecord: ForEachRecord): EncodedRecords {
  // Each further pass follows a schema that has added columns.
  for (let plan = first; ; ) {
    const unknown = plan.unknownFields === 'add' ? createBuilder(RESCUED_FIELD.type) : undefined;
    const pass = new BatchEncoder(plan, unknown);
    const encoded = pass.encode(forEachRecord);
    if (pass.grownPlan) {
      plan = pass.grownPlan;
      continue;
    }
    if (!unknown) return encoded;
    const inferred = inferFields(plan.fields, unknown.finish(), { maxColumns: plan.maxColumns });
    const grown = grownColumns(plan, inferred);
    return grown.length > 0 ? new BatchEncoder(withColumns(plan, grown)).encode(forEachRecord) : encoded;
  }
}
