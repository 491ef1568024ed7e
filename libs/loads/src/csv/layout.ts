/** Finds a CSV file's separator and header in a sample of it. */
import type { CsvConfig } from '@weir/config';
import { WeirError } from '@weir/runtime';
import type { Sample } from '../readers/text.ts';
import type { Wanted } from '../readers/wanted.ts';
import type { Cells, CsvRecord } from './cells.ts';
import { type Dialect, visitRows } from './records.ts';

export interface Layout {
  readonly delimiter: string;
  /** Undefined if the file has none, or has nothing at all. */
  readonly header: CsvRecord | undefined;
  /** How many cells of the header are fields that the pipeline reads. */
  readonly matches: number;
  readonly skippedRows: number;
  /** A row above the header that may as well be the header. */
  readonly rival?: CsvRecord | undefined;
  readonly firstLine: number;
  /** The sample's rows below the header. */
  readonly rows: readonly CsvRecord[];
}

const USUAL_DELIMITERS = [',', ';', '\t', '|'];
/** Excel's way to state the separator, on a line of its own. */
const SEPARATOR_LINE = /^"?sep=(.)"?[,;\t]*\n/i;
const MAX_ROWS_ABOVE_HEADER = 50;
const MAX_SAMPLE_ROWS = 200;
const LOOKS_LIKE_DATA = /^[-+]?\d[\d\s.,:/TZ+-]*$/;

function extentOf({ cells }: CsvRecord): number {
  return cells.findLastIndex((cell) => cell !== '') + 1;
}

/** With no name to go by: the first row that is as wide as the data, has no gap and holds no number. */
function headerByShape(records: readonly CsvRecord[]): number {
  const lower = records.slice(records.length >> 1).map(extentOf);
  const width = lower.sort((a, b) => a - b)[lower.length >> 1] ?? 0;
  const isFull = (record: CsvRecord): boolean =>
    extentOf(record) >= width && !record.cells.slice(1, extentOf(record)).includes('');
  const index = records.slice(0, MAX_ROWS_ABOVE_HEADER).findIndex(isFull);
  return index > 0 && !records[index]!.cells.some((cell) => LOOKS_LIKE_DATA.test(cell)) ? index : 0;
}

/** Where all is text, a header that lacks a name looks like a title, and the first row of data like a header. */
function rivalOf(records: readonly CsvRecord[], index: number): CsvRecord | undefined {
  if (records.slice(index).some(({ cells }) => cells.some((cell) => LOOKS_LIKE_DATA.test(cell))))
    return undefined;
  return records.slice(0, index).find((record) => extentOf(record) >= extentOf(records[index]!));
}

async function firstRecords({ text, isWhole }: Sample, dialect: Dialect): Promise<CsvRecord[]> {
  const lines = isWhole ? text : text.slice(0, text.lastIndexOf('\n') + 1);
  const records: CsvRecord[] = [];
  const take = (cells: Cells): void => {
    for (let row = 0; row < cells.rowCount && records.length < MAX_SAMPLE_ROWS; row++)
      records.push(cells.recordOf(row));
  };
  try {
    await visitRows('', [lines], dialect, take);
  } catch (error) {
    // A fault is reported when the file is read in earnest.
    if (!(error instanceof WeirError)) throw error;
  }
  return records;
}

async function layoutWith(
  delimiter: string,
  sample: Sample,
  config: CsvConfig,
  wanted: Wanted,
): Promise<Layout> {
  const firstLine = (config.skipLines ?? Number(SEPARATOR_LINE.test(sample.text))) + 1;
  const records = await firstRecords(sample, { delimiter, firstLine });
  if (config.fields)
    return { delimiter, header: undefined, matches: 0, skippedRows: 0, firstLine, rows: records };

  const candidates = records.slice(0, config.skipLines === undefined ? MAX_ROWS_ABOVE_HEADER : 1);
  const counts = candidates.map(({ cells }) => new Set(cells.filter((cell) => wanted.resembles(cell))).size);
  const matches = Math.max(0, ...counts);
  const index = matches > 0 || candidates.length === 1 ? counts.indexOf(matches) : headerByShape(records);
  const header = records[index];
  const rows = records.slice(index + 1);
  const rival = matches > 0 ? undefined : rivalOf(records, index);
  return {
    delimiter,
    header,
    matches,
    skippedRows: index,
    rival,
    firstLine: header?.line ?? firstLine,
    rows,
  };
}

/** Known names count most, then rows that fit the header, then width. */
function scoreOf({ header, matches, rows }: Layout, config: CsvConfig): number[] {
  const width = config.fields?.length ?? header?.cells.length ?? 0;
  const fitting = rows.filter(({ cells }) => cells.length === width).length;
  return [matches, width > 1 ? (fitting + 1) / (rows.length + 1) : 0, width];
}

export async function findLayout(sample: Sample, config: CsvConfig, wanted: Wanted): Promise<Layout> {
  const stated = config.delimiter ?? SEPARATOR_LINE.exec(sample.text)?.[1];
  const present = USUAL_DELIMITERS.filter((each, index) => index === 0 || sample.text.includes(each));
  const layouts = await Promise.all(
    (stated ? [stated] : present).map((each) => layoutWith(each, sample, config, wanted)),
  );
  return layouts.reduce((best, layout) => {
    const [bestScore, score] = [scoreOf(best, config), scoreOf(layout, config)];
    const decisive = score.findIndex((part, index) => part !== bestScore[index]);
    return decisive >= 0 && score[decisive]! > bestScore[decisive]! ? layout : best;
  });
}
