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
import { DeadLetterEncoder } from './dead-letters.ts';
import { withColumns } from './plan-rows.ts';
import { isFilledByName } from './program-builder.ts';
import { RecordChunk, type RecordSource } from './record-chunk.ts';
import type { RowPlan, SchemaChange } from './row-plan.ts';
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
  private readonly chunk = new RecordChunk();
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
    this.shaper = shapers.take(id) ?? new Shaper(plan);
    this.encoder =
      encoders.take(id) ?? new FileEncoder(fileLayout(metadata), { compression, maxBufferedBytes });
  }

  encode(forEachRecord: ForEachRecord): EncodedRecords {
    const { chunk, counts, plan } = this;
    forEachRecord((source, record) => {
      if (record.valueStart === ABSENT) counts.tombstones++;
      else chunk.add(source, record);
      if (chunk.isFull) this.encodeChunk();
    });
    if (chunk.length > 0) this.encodeChunk();
    const files = this.encoder.finish();
    shapers.giveBack(plan.id, this.shaper);
    encoders.giveBack(plan.id, this.encoder);
    return {
      files,
      deadLetters: this.deadLetters?.finish(),
      counts,
      firstBadRecord: this.firstBadRecord,
      schemaChange: files.length > 0 ? plan.schemaChange : undefined,
    };
  }

  private encodeChunk(): void {
    const { chunk, counts } = this;
    const { rows, rescued, bad, filtered, rowsWithIgnoredFields } = this.shaper.shape(chunk);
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
    chunk.clear();
  }
}

/** Turns a batch of records into data files and dead letters. The same records always give the same bytes. */
export function encodeRecords(plan: RowPlan, forEachRecord: ForEachRecord): EncodedRecords {
  if (plan.unknownFields !== 'add') return new BatchEncoder(plan).encode(forEachRecord);
  const unknown = createBuilder(RESCUED_FIELD.type);
  const encoded = new BatchEncoder(plan, unknown).encode(forEachRecord);
  const inferred = inferFields(plan.fields, unknown.finish(), { maxColumns: plan.maxColumns });
  // A column that is computed is not the message's field of the same name, so it must not grow with it.
  const grown = inferred.filter(
    (field, index) => field !== plan.fields[index] && isFilledByName(plan, field),
  );
  return grown.length > 0 ? new BatchEncoder(withColumns(plan, grown)).encode(forEachRecord) : encoded;
}
