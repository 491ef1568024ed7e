/** CSV text as rows of cells, each with its line. */

import { MAX_RECORD_BYTES } from '@weir/formats';
import { WeirError } from '@weir/runtime';
import { CsvError, Parser } from 'csv-parse';
import { countLineEnds, LINE_END, LINE_ENDS } from '../readers/text.ts';
import { PlainRows } from './plain-rows.ts';

export interface CsvRecord {
  /** Where it starts, from 1. */
  readonly line: number;
  readonly cells: string[];
  /** Which cells are `""`: an empty text, where a cell with nothing in it is null. */
  readonly emptyTexts: readonly number[];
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

/** The parser's `cast` hook would tell which cells are quoted, but makes it eight times slower. */
function emptyTextsIn(raw: string, cells: readonly string[], delimiter: string): number[] {
  // The raw text has only the first byte of a delimiter.
  const mark = Buffer.from(delimiter).toString('utf8', 0, 1);
  let at = 0;
  return cells.flatMap((cell, index) => {
    while (raw[at] !== mark && raw[at]?.trim() === '') at++;
    const isQuoted = raw[at] === '"';
    const length = isQuoted ? cell.replaceAll('"', '""').length + 2 : cell.length;
    at = raw.indexOf(mark, at + length) + 1;
    return isQuoted && cell === '' ? index : [];
  });
}

/** Hands over the records of each write at once: a promise for each would cost more than parsing it. */
export class RecordParser extends Parser {
  /** The line on which the next record starts, where the text that it is fed starts on the first. */
  line = 1;
  private records: CsvRecord[] = [];

  constructor(private readonly delimiter: string) {
    super({
      delimiter,
      record_delimiter: [...LINE_ENDS],
      relax_column_count: true,
      // For `5" disk`. With `trim`, text after a closing quote is still refused, so no quote swallows rows unseen.
      relax_quotes: true,
      trim: true,
      max_record_size: MAX_RECORD_BYTES,
      raw: true,
    });
    // `feed` is told too.
    this.on('error', () => {});
  }

  override push(row: { record: string[]; raw: string } | null): boolean {
    if (row === null) return super.push(null);
    const { record: cells, raw } = row;
    const emptyTexts = raw.includes('""') ? emptyTextsIn(raw, cells, this.delimiter) : [];
    if (emptyTexts.length > 0 || cells.some((cell) => cell !== ''))
      this.records.push({ line: this.line, cells, emptyTexts });
    // The parser's own count takes a CRLF inside quotes for two lines.
    this.line += 1 + countLineEnds(cells.join());
    return true;
  }

  /** The rows that the chunk completes, blank ones aside, and any fault behind them. No chunk ends the text. */
  async feed(chunk?: Buffer): Promise<{ records: CsvRecord[]; error: unknown }> {
    const error = await new Promise((done) => (chunk ? this.write(chunk, done) : this.end(done)));
    return { records: this.records.splice(0), error };
  }
}

/** What follows the first `count` lines of a text. No chunk may end inside a line end. */
async function* withoutLines(
  chunks: AsyncIterable<string> | string[],
  count: number,
): AsyncGenerator<string> {
  let left = count;
  for await (const chunk of chunks) {
    let start = 0;
    for (const { 0: lineEnd, index } of left > 0 ? chunk.matchAll(LINE_END) : []) {
      start = index + lineEnd.length;
      if (--left === 0) break;
    }
    if (left === 0) yield chunk.slice(start);
  }
}

export async function* csvRecords(
  fileName: string,
  chunks: AsyncIterable<string> | string[],
  dialect: Dialect,
): AsyncGenerator<CsvRecord[]> {
  const plain = new PlainRows(dialect);
  const parser = new RecordParser(dialect.delimiter);
  async function* parse(text: string | undefined): AsyncGenerator<CsvRecord[]> {
    const { records, error } = await parser.feed(text === undefined ? undefined : Buffer.from(text));
    // The parser counts from the line at which it took over.
    const linesBefore = plain.line - 1;
    yield records.map((record) => ({ ...record, line: linesBefore + record.line }));
    if (!error) return;
    if (!(error instanceof CsvError)) throw error;
    const place = `${fileName}, line ${linesBefore + parser.line}, column ${Number(error.index) + 1}`;
    throw new WeirError('failed', 'invalid_csv', `${place}: ${PROBLEMS[error.code] ?? STRAY_QUOTE}`, {
      hint: 'Nothing was loaded. Inside a quoted cell, a quote is written twice.',
    });
  }

  for await (const chunk of withoutLines(chunks, dialect.firstLine - 1)) {
    yield plain.feed(chunk);
    if (plain.hasGivenUp) yield* parse(plain.takeRest());
  }
  yield* parse(plain.takeRest());
  yield* parse(undefined);
}
