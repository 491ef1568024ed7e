import type { RowFault } from '@weir/columns';
import type { OnRead } from '../readers/content.ts';
import { type Batch, type FileRows, messagesOf, type UnreadRow } from '../readers/messages.ts';
import type { Reading } from '../readers/open-rows.ts';
import { countLineEnds, type Sample, type Text, textChunks } from '../readers/text.ts';
import { unreadable } from '../sources/file-system.ts';
import { AmbiguousCell } from './conventions.ts';
import { inferColumns } from './infer-columns.ts';
import { findLayout, type Layout } from './layout.ts';
import { type CsvRecord, csvRecords } from './records.ts';
import { RowConverter } from './row-converter.ts';

/** Reads the rows below the header, from the top each time. */
type ReadRecords = (onRead?: OnRead) => AsyncIterable<CsvRecord[]>;

export async function csvRows(text: Text, sample: Sample, reading: Reading): Promise<FileRows> {
  const { wanted } = reading;
  const { file } = text.content;
  const config = reading.settings.csv ?? {};
  const layout = await findLayout(sample, config, wanted);
  const { delimiter, header } = layout;
  if (header) checkHeader(file.name, header, layout, reading);
  else if (!config.fields && (!sample.isWhole || sample.text.includes('"')))
    throw unreadable(file.name, 'it has no header that can be read', 'Look for a quote that is not closed.');

  const readRecords: ReadRecords = async function* (onRead) {
    for await (const records of csvRecords(file.name, textChunks(text, { onRead }), layout))
      yield header && records[0]?.line === header.line ? records.slice(1) : records;
  };
  const headings = config.fields ?? header?.cells.map((cell) => cell.trim()) ?? [];
  const minCells = headings.findLastIndex(Boolean) + 1;
  const shape = { columns: wanted.columnsFor(headings, file.name), delimiter, minCells };
  const { columns, fields, retypes } = await inferColumns(readRecords(), shape, config);
  const converter = new RowConverter(
    {
      ...shape,
      columns,
      fileName: file.name,
      hasSecrets: wanted.hasSecrets,
      firstRowLine: layout.rows[0]?.line,
    },
    config,
  );
  for (const record of layout.rows) converter.observe(record);
  const firstNewLine = 1 + (await linesBefore(text, reading.loadedBytes));
  return {
    unit: 'line',
    isTyped: true,
    fields,
    retypes,
    batches: batchesOf(readRecords, converter, delimiter, firstNewLine, reading.onRead),
  };
}

/** How many lines the text's first bytes hold, ended or not. */
async function linesBefore(text: Text, end: number): Promise<number> {
  let lineEnds = 0;
  let isLastOpen = false;
  for await (const chunk of textChunks(text, { end })) {
    lineEnds += countLineEnds(chunk);
    isLastOpen = !/[\r\n]/.test(chunk.slice(-1));
  }
  return lineEnds + Number(isLastOpen);
}

/** A first row of data must not be taken for a header and lost, nor a foreign file fill the table with nulls. */
function checkHeader(fileName: string, header: CsvRecord, layout: Layout, { wanted, logger }: Reading): void {
  const { names } = wanted;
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

async function* batchesOf(
  readRecords: ReadRecords,
  converter: RowConverter,
  delimiter: string,
  firstNewLine: number,
  onRead: OnRead,
): AsyncGenerator<Batch> {
  for await (const records of readRecords(onRead)) {
    const texts: string[] = [];
    const lines: number[] = [];
    const unread: UnreadRow[] = [];
    for (const record of records) {
      if (record.line < firstNewLine) continue;
      let converted: string | RowFault;
      try {
        converted = converter.convert(record);
      } catch (error) {
        if (!(error instanceof AmbiguousCell)) throw error;
        // A later date with a day above 12 may show the order of day and month. If not, the same error comes again.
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
  const needsQuotes = (cell: string): boolean => cell.includes(delimiter) || /["\r\n]/.test(cell);
  return cells.map((cell) => (needsQuotes(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join(delimiter);
}
