import type { Field, RowFault } from '@weir/columns';
import type { CsvConfig } from '@weir/config';
import type { OnRead } from '../readers/content.ts';
import { type Batch, type FileRows, messagesOf, type UnreadRow } from '../readers/messages.ts';
import type { Reading } from '../readers/open-rows.ts';
import { type Sample, type Text, textChunks, UTF_8 } from '../readers/text.ts';
import { unreadable } from '../sources/file-system.ts';
import { isAnnotation, TypeGuess } from './infer-type.ts';
import { findLayout, type Layout } from './layout.ts';
import { type CsvRecord, csvRecords } from './records.ts';
import { AmbiguousCell, NULL_WORD, RowConverter } from './row-converter.ts';

/** Reads the rows below the header, from the top each time. */
type ReadRecords = (onRead?: OnRead) => AsyncIterable<CsvRecord[]>;

export async function csvRows(text: Text, sample: Sample, reading: Reading): Promise<FileRows> {
  const { wanted } = reading;
  const { file, clues } = text.content;
  const config = reading.settings.csv ?? {};
  const layout = await findLayout(sample, config, wanted);
  const { delimiter, header } = layout;
  if (header) checkHeader(file.name, header, layout, reading);
  else if (!config.fields && (!sample.isWhole || sample.text.includes('"')))
    throw unreadable(file.name, 'it has no header that can be read', 'Look for a quote that is not closed.');

  const readRecords: ReadRecords = async function* (onRead) {
    for await (const records of csvRecords(file.name, textChunks(text, onRead), layout))
      yield header && records[0]?.line === header.line ? records.slice(1) : records;
  };
  const headings = config.fields ?? header?.cells.map((cell) => cell.trim()) ?? [];
  const names = wanted.namesFor(headings, file.name);
  const isNew = (name: string, index: number): boolean => headings[index] !== '' && wanted.getsColumn(name);
  const fields = await inferFields(names, isNew, readRecords, config);
  const columns = names.map((name) => {
    const inferred = fields.find((field) => field.name === name);
    return { name, types: inferred ? [inferred.type] : wanted.typesOf(name) };
  });
  const minCells = headings.findLastIndex(Boolean) + 1;
  const isDamaged = text.encoding === UTF_8 && !clues.isUtf8;
  const converter = new RowConverter(
    { fileName: file.name, delimiter, columns, minCells, isDamaged },
    config,
  );
  for (const record of layout.rows) converter.observe(record);
  return { unit: 'line', fields, batches: batchesOf(readRecords, converter, delimiter, reading.onRead) };
}

/** A first row of data must not be taken for a header and lost, nor a foreign file fill the table with nulls. */
function checkHeader(fileName: string, header: CsvRecord, layout: Layout, { wanted, logger }: Reading): void {
  const { names } = wanted;
  if (header.cells.some((cell) => cell.includes('\0'))) throw unreadable(fileName, 'it is not text');
  if (layout.matches === 0 && names.length > 0) {
    throw unreadable(
      fileName,
      `it has no header that names any of the pipeline's fields (${wanted.summary})`,
      'For a file with no header, list its fields as source.csv.fields. For an unusual separator, set source.csv.delimiter.',
    );
  }
  if (layout.rival) {
    throw unreadable(
      fileName,
      `its header may be line ${layout.rival.line} or line ${header.line}`,
      'Set source.csv.skipLines to the number of lines above the header.',
    );
  }
  if (layout.skippedRows > 0)
    logger.info(
      `${fileName}: the header is taken to be line ${header.line}, and what is above it is left out`,
    );
}

/** Reads the whole file, so that no later cell can fail to fit. */
async function inferFields(
  names: readonly string[],
  isNew: (name: string, index: number) => boolean,
  readRecords: ReadRecords,
  { nulls = [] }: CsvConfig,
): Promise<Field[]> {
  const guesses = names.flatMap((name, index) =>
    isNew(name, index) ? [{ name, index, guess: new TypeGuess() }] : [],
  );
  if (guesses.length === 0) return [];
  let rowCount = 0;
  for await (const records of readRecords()) {
    const data = records.filter(({ cells }) => !isAnnotation(cells, rowCount++ === 0));
    for (const { index, guess } of guesses) {
      for (const { cells } of data) {
        const cell = cells[index];
        if (cell && !nulls.includes(cell) && !NULL_WORD.test(cell)) guess.add(cell);
      }
    }
  }
  return guesses.map(({ name, guess }) => ({ name, type: guess.type, nullable: true }));
}

async function* batchesOf(
  readRecords: ReadRecords,
  converter: RowConverter,
  delimiter: string,
  onRead: OnRead,
): AsyncGenerator<Batch> {
  for await (const records of readRecords(onRead)) {
    const texts: string[] = [];
    const lines: number[] = [];
    const unread: UnreadRow[] = [];
    for (const record of records) {
      let converted: string | RowFault;
      try {
        converted = converter.convert(record);
      } catch (error) {
        if (!(error instanceof AmbiguousCell)) throw error;
        // A 13th or a 25th further down may settle it. If not, the same error comes again.
        for await (const others of readRecords()) for (const other of others) converter.observe(other);
        converted = converter.convert(record);
      }
      if (typeof converted === 'string') {
        texts.push(converted);
        lines.push(record.line);
      } else {
        unread.push({ line: record.line, text: rowText(record, delimiter), fault: converted });
      }
    }
    yield { messages: messagesOf(texts, lines), unread };
  }
}

function rowText({ cells }: CsvRecord, delimiter: string): string {
  const needsQuotes = (cell: string): boolean => cell.includes(delimiter) || /["\n]/.test(cell);
  return cells.map((cell) => (needsQuotes(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join(delimiter);
}
