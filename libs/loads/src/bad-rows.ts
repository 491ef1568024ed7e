/** What becomes of a load's bad rows: the first fails it, or all are gathered into one file of dead letters. */
import { columnFromValues, type RowFault } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { type EncodedFile, FileEncoder, joinParquetFiles } from '@weir/parquet';
import { DEAD_LETTER_FIELDS } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { UnreadRow } from './readers/messages.ts';

export const OUTSIDE_CONDITION = 'outside_replace_where';

/** They are staged as one file, which is held in memory. */
const MAX_DEAD_LETTER_BYTES = 32 << 20;

export interface BadRow {
  /** Such as `orders.csv, line 7`. */
  readonly place: string;
  readonly fault: RowFault;
}

export function badRowError({ place, fault }: BadRow): WeirError {
  const next =
    fault.code === OUTSIDE_CONDITION
      ? 'Widen the condition, or leave such rows out with a filter.'
      : 'Mend the row, or state onBadRecord: dead-letter to load the others.';
  return new WeirError('failed', 'bad_row', `${place}: ${fault.message}`, {
    hint: `Nothing was loaded. ${next}`,
  });
}

export class DeadLetterPile {
  private readonly files: EncodedFile[] = [];
  private sizeBytes = 0;

  constructor(private readonly config: PipelineConfig) {}

  add(file: EncodedFile, first: BadRow): void {
    this.files.push(file);
    this.sizeBytes += file.bytes.length;
    if (this.sizeBytes <= MAX_DEAD_LETTER_BYTES) return;
    const message = `The bad rows take more than the limit of 32 MiB. One is ${first.place}: ${first.fault.message}`;
    throw new WeirError('failed', 'too_many_bad_rows', message, { hint: 'Nothing was loaded.' });
  }

  /** As the pipeline would write them, had they been messages. */
  encode(rows: readonly (UnreadRow & { readonly file: string })[]): EncodedFile {
    const { name, table } = this.config;
    const letters = rows.map(
      ({ file, line, text, fault }): Record<string, string | Uint8Array> => ({
        pipeline: name,
        value: Buffer.from(text),
        error_code: fault.code,
        error: `${file}:${line}: ${fault.message}`,
      }),
    );
    const fields = DEAD_LETTER_FIELDS;
    const columns = fields.map((field) =>
      columnFromValues(
        field.type,
        letters.map((letter) => letter[field.name] ?? null),
      ),
    );
    const encoder = new FileEncoder(
      { fields, partitionColumns: [], statsColumns: [] },
      { compression: table.compression, maxBufferedBytes: Number.POSITIVE_INFINITY },
    );
    encoder.add({ fields, columns, length: rows.length });
    return encoder.finish()[0]!;
  }

  finish(): EncodedFile | undefined {
    if (this.files.length === 0) return undefined;
    const numRecords = this.files.reduce((sum, file) => sum + file.numRecords, 0);
    const bytes = joinParquetFiles(this.files.map((file) => file.bytes));
    return { bytes, numRecords, partitionValues: {}, stats: JSON.stringify({ numRecords }) };
  }
}
