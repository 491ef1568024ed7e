/** CSV text as rows of cells, each with its line. */
import { StringDecoder } from 'node:string_decoder';
import { WeirError } from '@weir/errors';
import { MAX_RECORD_BYTES } from '@weir/formats';
import { CsvError, type Options, Parser } from 'csv-parse';
import { PlainRows } from './plain-rows.ts';

export interface CsvRecord {
  /** Where it starts, from 1. */
  readonly line: number;
  readonly cells: string[];
}

export interface Dialect {
  readonly delimiter: string;
  readonly firstLine: number;
}

const PROBLEMS: Readonly<Record<string, string>> = {
  CSV_QUOTE_NOT_CLOSED: 'a quote is never closed',
  CSV_MAX_RECORD_SIZE: 'the row is longer than the limit of 16 MiB, or a quote is never closed',
};
const STRAY_QUOTE = 'a quote is not closed, or text follows its closing quote';

/** Hands over the records of each write at once: a promise for each would cost more than parsing it. */
export class RecordParser extends Parser {
  /** The line on which the next record starts. */
  line: number;
  private records: CsvRecord[] = [];

  constructor({ delimiter, firstLine }: Dialect, options: Options = {}) {
    super({
      delimiter,
      from_line: firstLine,
      record_delimiter: '\n',
      relax_column_count: true,
      // For `5" disk`. With `trim`, text after a closing quote is still refused, so no quote swallows rows unseen.
      relax_quotes: true,
      trim: true,
      max_record_size: MAX_RECORD_BYTES,
      ...options,
    });
    this.line = firstLine;
    // `feed` is told too.
    this.on('error', () => {});
  }

  override push(cells: string[] | null): boolean {
    if (cells === null) return super.push(null);
    if (cells.some((cell) => cell !== '')) this.records.push({ line: this.line, cells });
    this.line = this.info.lines + 1;
    return true;
  }

  /** The rows that the chunk completes, blank ones aside, and any fault behind them. No chunk ends the text. */
  async feed(chunk?: Buffer): Promise<{ records: CsvRecord[]; error: unknown }> {
    const error = await new Promise((done) => (chunk ? this.write(chunk, done) : this.end(done)));
    return { records: this.records.splice(0), error };
  }
}

export async function* csvRecords(
  fileName: string,
  chunks: AsyncIterable<Buffer>,
  dialect: Dialect,
): AsyncGenerator<CsvRecord[]> {
  const plain = new PlainRows(dialect);
  const parser = new RecordParser(dialect);
  async function* parse(text: string | undefined): AsyncGenerator<CsvRecord[]> {
    const { records, error } = await parser.feed(text === undefined ? undefined : Buffer.from(text));
    // The parser counts from the line at which it took over.
    const linesBefore = plain.line - 1;
    yield records.map(({ line, cells }) => ({ line: linesBefore + line, cells }));
    if (!error) return;
    if (!(error instanceof CsvError)) throw error;
    const place = `${fileName}, line ${linesBefore + parser.line}, column ${Number(error.index) + 1}`;
    throw new WeirError('failed', 'invalid_csv', `${place}: ${PROBLEMS[error.code] ?? STRAY_QUOTE}`, {
      hint: 'Nothing was loaded. Inside a quoted cell, a quote is written twice.',
    });
  }

  const decoder = new StringDecoder();
  for await (const chunk of chunks) {
    yield plain.feed(decoder.write(chunk));
    if (plain.hasGivenUp) yield* parse(plain.takeRest());
  }
  yield* parse(plain.takeRest() + decoder.end());
  yield* parse(undefined);
}
