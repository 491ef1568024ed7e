/** The one place where a file's kind chooses its reader. */
import type { FilesConfig } from '@weir/config';
import type { Logger } from '@weir/runtime';
import { unreadable } from '../sources/file-system.ts';
import { type Content, isParquet, type OnRead } from './content.ts';
import { withFolderValues } from './folder-values.ts';
import { jsonRows, requireKnownFields } from './json-rows.ts';
import type { FileRows } from './messages.ts';
import { sampleOf, textOf } from './text.ts';
import type { Wanted } from './wanted.ts';

export interface Reading {
  readonly settings: FilesConfig;
  readonly wanted: Wanted;
  readonly logger: Logger;
  readonly onRead: OnRead;
  /** The rows in so many of the file's first bytes are left out. */
  readonly loadedBytes: number;
}

const SAMPLE_LENGTH = 256 << 10;
const FILE_FORMATS = ['json', 'csv', 'parquet'];
const FORMAT_OF_EXTENSION = new Map([
  ...['json', 'jsonl', 'ndjson'].map((extension) => [extension, 'json'] as const),
  ...['csv', 'tsv', 'tab', 'psv'].map((extension) => [extension, 'csv'] as const),
  ...['parquet', 'parq', 'pq'].map((extension) => [extension, 'parquet'] as const),
]);
/** By their first bytes, in hex. */
const OTHER_KINDS = [
  ['504b0304', 'a ZIP archive or an Excel workbook'],
  ['d0cf11e0', 'an Excel workbook'],
  ['28b52ffd', 'compressed with zstd'],
  ['fd377a58', 'compressed with xz'],
  ['425a6839', 'compressed with bzip2'],
  ['4f626a01', 'an Avro file'],
  ['25504446', 'a PDF'],
] as const;

function namedFormat({ file, head }: Content, { format }: FilesConfig): string | undefined {
  if (isParquet(head)) return 'parquet';
  const other = OTHER_KINDS.find(([magic]) => magic === head.toString('hex', 0, 4));
  if (other)
    throw unreadable(file.name, `it is ${other[1]}`, 'Weir loads CSV, JSON and Parquet, gzipped or not.');
  const extension = /\.(\w+)$/.exec(file.name.toLowerCase().replace(/\.gz(ip)?$/, ''))?.[1] ?? '';
  return FORMAT_OF_EXTENSION.get(extension) ?? FILE_FORMATS.find((each) => each === format);
}

/** How a file is to be read. */
export interface Reader {
  /** Whether it matches columns to the table's, which must then be known in full. */
  readonly namesColumns: boolean;
  open(reading: Reading): Promise<FileRows>;
}

export async function readerFor(content: Content, settings: FilesConfig): Promise<Reader> {
  const { file } = content;
  const reader = (namesColumns: boolean, open: Reader['open']): Reader => ({
    namesColumns,
    open: async (reading) => withFolderValues(await open(reading), file, reading.wanted),
  });
  const format = namedFormat(content, settings);
  if (format === 'parquet') {
    const { parquetRows } = await import('./parquet-rows.ts');
    return reader(true, ({ wanted, onRead }) => parquetRows(content, wanted, onRead));
  }
  const text = textOf(content, settings.encoding);
  const sample = await sampleOf(text, SAMPLE_LENGTH);
  if (sample.text.startsWith('```'))
    throw unreadable(file.name, 'it starts with a Markdown code fence', 'Remove the lines of ```.');
  if (format === undefined ? /^\s*[[{]/.test(sample.text) : format === 'json')
    return reader(false, async (reading) =>
      requireKnownFields(jsonRows(text, sample.text, reading), file.name, reading.wanted),
    );
  const { csvRows } = await import('../csv/csv-rows.ts');
  return reader(true, (reading) => csvRows(text, sample, reading));
}
