import { columnFromValues, type Field, type RowFault } from '@weir/columns';
import { type EncodedFile, FileEncoder } from '@weir/parquet';
import { KAFKA_FIELDS, type RowPlan } from '../plan/plan.ts';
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

  constructor(private readonly plan: Pick<RowPlan, 'pipeline' | 'compression'>) {
    this.encoder = new FileEncoder(
      { fields: DEAD_LETTER_FIELDS, partitionColumns: [], statsColumns: STATS_COLUMNS },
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
    const columns = [
      ...this.origins.map((column) => column.read(chunk, records)),
      columnFromValues(STRING, new Array<string>(bad.length).fill(this.plan.pipeline)),
      ...this.contents.map((column) => column.read(chunk, records)),
      columnFromValues(
        STRING,
        bad.map(({ fault }) => fault.code),
      ),
      columnFromValues(
        STRING,
        bad.map(({ record, fault }) => placeOf(record) + fault.message),
      ),
    ];
    this.encoder.add({ fields: DEAD_LETTER_FIELDS, columns, length: bad.length });
  }

  finish(): EncodedFile | undefined {
    return this.encoder.finish()[0];
  }
}
