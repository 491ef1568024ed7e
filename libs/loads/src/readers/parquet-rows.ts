import {
  type Column,
  type ColumnType,
  type Field,
  formatValueAsJson,
  isNullAt,
  type RowFault,
  type Rows,
  type Value,
  valueAt,
} from '@weir/columns';
import { type ParquetSource, readParquet } from '@weir/parquet';
import { messageOf, WeirError } from '@weir/runtime';
import { readFileRows } from '@weir/table';
import { parquetMetadataAsync, parquetSchema } from 'hyparquet';
import { type SourceFile, unreadable } from '../sources/file-system.ts';
import { spool } from '../sources/local-files.ts';
import { type Content, chunksOf, type OnRead } from './content.ts';
import { type Batch, type FileRows, messagesOf, type UnreadRow } from './messages.ts';
import { retypesFor } from './parquet-retypes.ts';
import { columnOf, converted, type ParquetColumn } from './parquet-types.ts';
import type { Retype } from './retypes.ts';
import type { FileColumn, Wanted } from './wanted.ts';

const BATCH_CHARACTERS = 64 << 10;
/** In the JSON of a date or a time. */
const FAR_YEAR = /"([-+]\d{4,}|0000)-\d\d-\d\d["T]/;

type MatchedColumn = ParquetColumn & FileColumn;
type ReadColumns = (columns: readonly ParquetColumn[]) => AsyncIterable<Rows>;

async function storedColumns(source: ParquetSource): Promise<ParquetColumn[]> {
  const slice = async (start: number, end: number = source.sizeBytes): Promise<ArrayBuffer> =>
    new Uint8Array(await source.read(start, end)).buffer;
  try {
    const metadata = await parquetMetadataAsync({ byteLength: source.sizeBytes, slice });
    return parquetSchema(metadata).children.map(columnOf);
  } catch (error) {
    if (error instanceof WeirError) throw error;
    throw unreadable(source.name, `it is cut short or not Parquet (${messageOf(error)})`);
  }
}

function readerOf(file: SourceFile, onRead?: OnRead): ReadColumns {
  const { name, sizeBytes, table } = file;
  let readBytes = 0;
  const read = (start: number, end: number): Promise<Uint8Array> => {
    readBytes += end - start;
    onRead?.(Math.min(readBytes, sizeBytes));
    return file.read(start, end);
  };
  return (columns) => {
    const fields = columns.map(
      (each): Field => ({ name: each.name, type: each.stored ?? each.type, nullable: true }),
    );
    return table
      ? readFileRows(
          table.store,
          table.snapshot,
          table.add,
          fields.map((field) => field.name),
        )
      : readParquet({ name, sizeBytes, read }, fields);
  };
}

function hasTimes(types: unknown): boolean {
  return /"kind":"(date|timestamp)/.test(JSON.stringify(types));
}

function farYearFault(name: string, year: number): RowFault {
  const side = year > 0 ? 'past 9999' : 'before the year 1';
  return {
    code: 'out_of_range',
    message: `Column ${name} has a date in the year ${year}, which is ${side}; only a string column can hold it`,
  };
}

async function* batchesOf(
  chunks: AsyncIterable<Rows>,
  columns: readonly MatchedColumn[],
): AsyncGenerator<Batch> {
  const keys = columns.map(({ key }) => `${JSON.stringify(key)}:`);
  const areTimes = columns.map(
    ({ type, types, newField }) => hasTimes(type) && (newField || hasTimes(types)),
  );
  const rowAt = (chunk: readonly Column[], row: number): { text: string; fault: RowFault | undefined } => {
    const members: string[] = [];
    let fault: RowFault | undefined;
    for (const [index, column] of columns.entries()) {
      if (isNullAt(chunk[index]!, row)) continue;
      const json = formatValueAsJson(column.type, converted(column, valueAt(chunk[index]!, row)));
      const year = areTimes[index] && FAR_YEAR.exec(json)?.[1];
      if (year) fault ??= farYearFault(column.name, Number(year));
      members.push(keys[index] + json);
    }
    return { text: `{${members.join()}}`, fault };
  };
  let line = 0;
  for await (const chunk of chunks) {
    for (let row = 0; row < chunk.length; ) {
      const texts: string[] = [];
      const lines: number[] = [];
      const unread: UnreadRow[] = [];
      for (let characters = 0; row < chunk.length && characters < BATCH_CHARACTERS; row++) {
        const { text, fault } = rowAt(chunk.columns, row);
        characters += text.length;
        line++;
        if (fault) unread.push({ line, text, fault });
        else {
          texts.push(text);
          lines.push(line);
        }
      }
      yield { messages: messagesOf(texts, lines), unread };
    }
  }
}

async function* valuesOf(column: ParquetColumn, read: ReadColumns): AsyncGenerator<Value[]> {
  for await (const { columns, length } of read([column]))
    yield Array.from({ length }, (_, row) => converted(column, valueAt(columns[0]!, row)));
}

async function rowsOf(file: SourceFile, wanted: Wanted, onRead: OnRead): Promise<FileRows> {
  const stored: readonly ParquetColumn[] = file.table?.snapshot.fields ?? (await storedColumns(file));
  const matches = wanted.columnsFor(
    stored.map(({ name }) => name),
    file.name,
  );
  const columns = stored.map((column, index): MatchedColumn => {
    const match = matches[index]!;
    // Text that an old writer did not mark as text is read as text where the pipeline wants that.
    const isText =
      !file.table && column.type.kind === 'binary' && match.types.some(({ kind }) => kind === 'string');
    return { ...column, ...match, type: isText ? { kind: 'string' } : withoutMetadata(column.type) };
  });
  const retypes: Retype[] = [];
  for (const column of columns) {
    if (column.inferred)
      retypes.push(...(await retypesFor(column.inferred, column.type, valuesOf(column, readerOf(file)))));
  }
  return {
    unit: 'row',
    isTyped: true,
    fields: columns.flatMap(({ newField, type }) => newField?.(type) ?? []),
    retypes,
    batches: batchesOf(readerOf(file, onRead)(columns), columns),
  };
}

/** Another table's column mapping, constraints and NOT NULL are not this one's. */
function withoutMetadata(type: ColumnType): ColumnType {
  if (type.kind === 'array') return { ...type, element: withoutMetadata(type.element), containsNull: true };
  if (type.kind === 'map') return { ...type, value: withoutMetadata(type.value), valueContainsNull: true };
  if (type.kind !== 'struct') return type;
  return {
    ...type,
    fields: type.fields.map((field) => ({
      name: field.name,
      type: withoutMetadata(field.type),
      nullable: true,
    })),
  };
}

export async function parquetRows(content: Content, wanted: Wanted, onRead: OnRead): Promise<FileRows> {
  if (!content.isGzipped) return rowsOf(content.file, wanted, onRead);
  // Parquet is read from its end, which gzip does not allow.
  const copy = await spool(content.file.name, chunksOf(content));
  try {
    const rows = await rowsOf(copy, wanted, (position) =>
      onRead((position / copy.sizeBytes) * content.file.sizeBytes),
    );
    return { ...rows, close: copy.close };
  } catch (error) {
    await copy.close();
    throw error;
  }
}
