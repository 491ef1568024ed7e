import type { OnRead } from '../readers/content.ts';
import type { Batch, FileRows } from '../readers/messages.ts';
import type { Reading } from '../readers/open-rows.ts';
import { countLineEnds, type Sample, type Text, textChunks } from '../readers/text.ts';
import { unreadable } from '../sources/file-system.ts';
import type { Cells, CsvRecord } from './cells.ts';
import { AmbiguousCell } from './conventions.ts';
import { inferColumns } from './infer-columns.ts';
import { findLayout, type Layout } from './layout.ts';
import { type Dialect, readRows, visitRows } from './records.ts';
import { RowConverter } from './row-converter.ts';

/** The rows below the header. Each call reads the file from the top. */
interface Body {
  visit(visit: (cells: Cells) => void): Promise<void>;
  read<T>(fromLine: number, onRead: OnRead, take: (cells: Cells) => T): AsyncIterable<T>;
}

function bodyOf(text: Text, layout: Layout): Body {
  const { name } = text.content.file;
  const dialect = (line: number): Dialect => ({
    ...layout,
    fromLine: Math.max(line, (layout.header?.line ?? 0) + 1),
  });
  return {
    visit: (visit) => visitRows(name, textChunks(text), dialect(0), visit),
    read: (fromLine, onRead, take) => readRows(name, textChunks(text, { onRead }), dialect(fromLine), take),
  };
}

export async function csvRows(text: Text, sample: Sample, reading: Reading): Promise<FileRows> {
  const { wanted } = reading;
  const { file } = text.content;
  const config = reading.settings.csv ?? {};
  const layout = await findLayout(sample, config, wanted);
  const { delimiter, header } = layout;
  if (header) checkHeader(file.name, header, layout, reading);
  else if (!config.fields && (!sample.isWhole || sample.text.includes('"')))
    throw unreadable(file.name, 'it has no header that can be read', 'Look for a quote that is not closed.');

  const body = bodyOf(text, layout);
  const headings = config.fields ?? header?.cells.map((cell) => cell.trim()) ?? [];
  const minCells = headings.findLastIndex(Boolean) + 1;
  const shape = { columns: wanted.columnsFor(headings, file.name), delimiter, minCells };
  const { columns, fields, retypes } = await inferColumns(body.visit, shape, config);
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
    batches: batchesOf(body, converter, firstNewLine, reading.onRead),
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
  body: Body,
  converter: RowConverter,
  firstNewLine: number,
  onRead: OnRead,
): AsyncGenerator<Batch> {
  let batchLine = firstNewLine;
  const convert = (cells: Cells): Batch => {
    batchLine = cells.lineOf(0);
    return converter.convert(cells);
  };
  try {
    yield* body.read(firstNewLine, onRead, convert);
  } catch (error) {
    if (!(error instanceof AmbiguousCell)) throw error;
    // A later date with a day above 12 may show the order of day and month. If not, the same error comes again.
    await body.visit((cells) => {
      for (let row = 0; row < cells.rowCount; row++) converter.observe(cells.recordOf(row));
    });
    yield* body.read(batchLine, onRead, convert);
  }
}
