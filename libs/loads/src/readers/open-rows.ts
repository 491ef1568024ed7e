/** The one place where a file's kind chooses its reader. */
import type { FilesConfig } from '@weir/config';
import type { Logger } from '@weir/telemetry';
import { unreadable } from '../sources/file-system.ts';
import { type Content, isParquet, type OnRead } from './content.ts';
import { refusingForeign } from './foreign-json.ts';
import { jsonRows } from './json-rows.ts';
import type { FileRows } from './messages.ts';
import { guessedEncoding, markedEncoding, sampleOf, UTF_8, WESTERN } from './text.ts';
import type { Wanted } from './wanted.ts';

export interface Reading {
  readonly settings: FilesConfig;
  readonly wanted: Wanted;
  readonly logger: Logger;
  readonly onRead: OnRead;
}

const SAMPLE_BYTES = 256 << 10;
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

export async function openRows(content: Content, reading: Reading): Promise<FileRows> {
  const { settings, wanted, logger, onRead } = reading;
  const format = namedFormat(content, settings);
  if (format === 'parquet') return (await import('./parquet-rows.ts')).parquetRows(content, wanted, onRead);

  const known = markedEncoding(content) ?? settings.encoding;
  const unguessed = { content, encoding: known ?? UTF_8 };
  const sample = await sampleOf(unguessed, SAMPLE_BYTES);
  if (sample.text.startsWith('```'))
    throw unreadable(content.file.name, 'it starts with a Markdown code fence', 'Remove the lines of ```.');
  // JSON is UTF-8 by definition, so there a byte that is not makes a bad row.
  if (format === undefined ? /^\s*[[{]/.test(sample.text) : format === 'json')
    return refusingForeign(jsonRows(unguessed, sample.text, onRead), content.file.name, wanted);

  const text = { content, encoding: known ?? guessedEncoding(content) };
  if (known === undefined && text.encoding === WESTERN)
    logger.info(`${content.file.name} is not UTF-8, so it is read as Windows-1252`);
  const { csvRows } = await import('../csv/csv-rows.ts');
  return csvRows(
    text,
    text.encoding === unguessed.encoding ? sample : await sampleOf(text, SAMPLE_BYTES),
    reading,
  );
}
