import { type Column, columnFromValues, type Field, type RowFault, takeRows } from '@weir/columns';
import { type EncodedFile, FileEncoder } from '@weir/parquet';
import { ITEM_FIELD, KAFKA_FIELDS, type RowPlan } from '../plan/plan.ts';
import type { RecordChunk } from '../records/record-chunk.ts';
import {
  HEADERS_TYPE,
  headerListColumn,
  offsetColumn,
  partitionColumn,
  rawColumn,
  timestampColumn,
  topicColumn,
} from '../records/record-columns.ts';
import type { Reshaping } from '../reshape/reshaping.ts';

const STRING = { kind: 'string' } as const;

export const DEAD_LETTER_FIELDS: readonly Field[] = [
  ...KAFKA_FIELDS,
  { name: 'pipeline', type: STRING, nullable: true },
  { name: 'key', type: { kind: 'binary' }, nullable: true },
  { name: 'value', type: { kind: 'binary' }, nullable: true },
  { name: 'headers', type: HEADERS_TYPE, nullable: true },
  { name: 'error_code', type: STRING, nullable: true },
  { name: 'error', type: STRING, nullable: true },
];

/** A dead-letter table gains these with its first dead letter of a pipeline that explodes, transforms or drops. */
export const ITEM_LETTER_FIELDS: readonly Field[] = [
  // These three are null if the dead letter stands for its whole record.
  ITEM_FIELD,
  { name: 'item', type: { kind: 'binary' }, nullable: true },
  { name: 'split_by', type: STRING, nullable: true },
  // True unless the key, the value and the headers are the record's own.
  { name: 'partial', type: { kind: 'boolean' }, nullable: true },
];

export function deadLetterFields(reshapes: boolean): readonly Field[] {
  return reshapes ? [...DEAD_LETTER_FIELDS, ...ITEM_LETTER_FIELDS] : DEAD_LETTER_FIELDS;
}

/** Of copies of one record. Beyond this, its further dead letters hold only their items. */
const MAX_COPIED_BYTES = 1 << 20;

/** Statistics go into the log, so they leave out every column that could hold a record's contents. */
const STATS_COLUMNS = [...KAFKA_FIELDS.map(({ name }) => [name]), ['pipeline'], ['error_code']];

export interface BadRecord {
  /** Its position in the chunk. */
  readonly record: number;
  readonly fault: RowFault;
}

/** Gathers a batch's bad records, with their original bytes, into one file. */
export class DeadLetterEncoder {
  private readonly encoder: FileEncoder;
  private readonly origins = [topicColumn(), partitionColumn(), offsetColumn(), timestampColumn()];
  private readonly contents = [rawColumn('keys'), rawColumn('values'), headerListColumn()];

  private readonly fields: readonly Field[];
  private copied: { readonly message: unknown; bytes: number } | undefined;

  constructor(private readonly plan: Pick<RowPlan, 'pipeline' | 'compression' | 'reshaping'>) {
    this.fields = deadLetterFields(plan.reshaping !== undefined);
    this.encoder = new FileEncoder(
      { fields: this.fields, partitionColumns: [], statsColumns: STATS_COLUMNS },
      // The outbox holds one file for a batch, and the batch's own size bounds this one.
      { compression: plan.compression, maxBufferedBytes: Number.POSITIVE_INFINITY },
    );
  }

  add(chunk: RecordChunk, bad: readonly BadRecord[]): void {
    const records = Int32Array.from(bad, ({ record }) => record);
    const placeOf = (record: number): string => {
      const { file } = chunk.sources[record]!;
      return file === undefined ? '' : `${file}:${chunk.offsetAt(record)}: `;
    };
    const { reshaping } = this.plan;
    const ofItems = reshaping && this.itemColumns(chunk, records, reshaping);
    const columns = [
      ...this.origins.map((column) => column.read(chunk, records)),
      columnFromValues(STRING, new Array<string>(bad.length).fill(this.plan.pipeline)),
      ...(ofItems?.contents ?? this.contents.map((column) => column.read(chunk, records))),
      columnFromValues(
        STRING,
        bad.map(({ fault }) => fault.code),
      ),
      columnFromValues(
        STRING,
        bad.map(({ record, fault }) => placeOf(record) + fault.message),
      ),
      ...(ofItems?.added ?? []),
    ];
    this.encoder.add({ fields: this.fields, columns, length: bad.length });
  }

  private itemColumns(
    chunk: RecordChunk,
    records: Int32Array,
    { drop, splitBy }: Reshaping,
  ): { contents: Column[]; added: Column[] } {
    const letters = Array.from(records, (record) => {
      const { index, isOnlyRow, scopes = [], unsearched } = chunk.items[record] ?? {};
      const isCopied = index === undefined || this.mayCopy(chunk, record, scopes[0]);
      const own =
        index === undefined || isOnlyRow ? [null, null, null] : [index, scopes.at(-1)!.bytes, splitBy!];
      const holds = [isCopied && !unsearched?.key, isCopied && !unsearched?.value, isCopied];
      return { holds, values: [...own, drop !== undefined || !isCopied] };
    });
    const contents = this.contents.map((column, part) => {
      const held = records.filter((_, row) => letters[row]!.holds[part]);
      let next = 0;
      return takeRows(
        column.read(chunk, held),
        Int32Array.from(letters, ({ holds }) => (holds[part] ? next++ : -1)),
      );
    });
    const added = ITEM_LETTER_FIELDS.map(({ type }, at) =>
      columnFromValues(
        type,
        letters.map(({ values }) => values[at]!),
      ),
    );
    return { contents, added };
  }

  /** A message of a million bad elements must not be stored a million times. */
  private mayCopy(chunk: RecordChunk, record: number, message: unknown): boolean {
    const isFirst = this.copied?.message !== message;
    if (isFirst) this.copied = { message, bytes: 0 };
    for (const { starts, ends } of [chunk.keys, chunk.values, chunk.headers])
      this.copied!.bytes += ends[record]! - starts[record]!;
    return isFirst || this.copied!.bytes <= MAX_COPIED_BYTES;
  }

  finish(): EncodedFile | undefined {
    return this.encoder.finish()[0];
  }
}
