/** Reads the rows of a table's data files. */
import {
  type Column,
  type Field,
  type PartitionValues,
  parsePartitionValue,
  type Rows,
  repeatedColumn,
  takeRows,
} from '@weir/columns';
import {
  type Bounds,
  type ParquetSource,
  readBoundedGroups,
  readParquet,
  readParquetFiles,
} from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import type { ByteRange, ObjectStore } from '@weir/store';
import type { DataFile } from './data-file.ts';
import { type Definition, partitionFieldsOf } from './definition.ts';
import { widened } from './edit/column-stats.ts';
import { keyOfPath } from './paths.ts';

/**
 * The rows of one data file as the table has them: under logical names and in today's types, with partition
 * values, and without deleted rows. The columns are those named, in that order, or else all of them. The
 * hidden columns of `rowIdFields` can be named too. No chunk is empty.
 */
export async function* readFileRows(
  store: FileReader,
  table: Definition,
  file: DataFile,
  columnNames?: readonly string[],
): AsyncGenerator<Rows> {
  const scan = scanOf(table, file, columnNames);
  const [deleted] = file.deletionVector ? await table.format.readVectors(store, [file]) : [];
  yield* rowsOf(scan, sourceOf(store, file), 0, deleted);
}

export interface RowGroup {
  /** The position of its first row in the file. */
  readonly start: number;
  readonly rowCount: number;
  /** By the name of a column. */
  readonly bounds: ReadonlyMap<string, Bounds>;
  /** As `readFileRows`, but with the deleted rows. */
  rows(): AsyncIterable<Rows>;
}

/** For a reader that wants only some of a file's rows. It reads the end of the file. */
export async function readRowGroups(
  store: FileReader,
  table: Definition,
  file: DataFile,
  columnNames?: readonly string[],
): Promise<RowGroup[]> {
  const scan = scanOf(table, file, columnNames);
  const groups = await readBoundedGroups(sourceOf(store, file), scan.storedFields, table.lookup);
  let end = 0;
  return groups.map(({ rowCount, bounds, alone }) => {
    const start = end;
    end += rowCount;
    return {
      start,
      rowCount,
      bounds: new Map(
        scan.storedFields.map(({ name, type }, index) => {
          const { min, max } = bounds[index]!;
          return [name, { min, max: widened(type, max) }];
        }),
      ),
      rows: () => rowsOf(scan, alone(), start),
    };
  });
}

/** Where a file's wanted columns come from. */
interface Scan {
  readonly table: Definition;
  readonly file: DataFile;
  readonly fields: readonly Field[];
  readonly storedFields: readonly Field[];
  /** The table's `rowIdFields`, as the very objects that `fields` may hold. */
  readonly hidden: readonly Field[];
  readonly partitionValues: PartitionValues;
}

function scanOf(table: Definition, file: DataFile, columnNames: readonly string[] | undefined): Scan {
  const hidden = table.rowIdFields;
  const known = [...table.fields, ...hidden];
  const fields = columnNames?.map((name) => fieldNamed(known, name)) ?? table.fields;
  const partitionValues = partitionValuesOf(table, file, fields);
  const storedFields = fields.filter(({ name }) => !Object.hasOwn(partitionValues, name));
  return { table, file, fields, storedFields, hidden, partitionValues };
}

/** `source` has the file's rows from `start` on. */
async function* rowsOf(
  { table, file, fields, storedFields, hidden, partitionValues }: Scan,
  source: ParquetSource,
  start: number,
  deleted: Uint32Array = new Uint32Array(),
): AsyncGenerator<Rows> {
  const { lookup } = table;
  let position = start;
  let undone = deleted;
  for await (const stored of readParquet(source, storedFields, { lookup })) {
    const kept = keptRows(undone, position, stored.length);
    const length = kept?.length ?? stored.length;
    const columns = fields.map((field): Column => {
      let column = stored.columns[storedFields.indexOf(field)];
      if (!column)
        return repeatedColumn(
          field.type,
          parsePartitionValue(field.type, partitionValues[field.name]),
          length,
        );
      if (hidden.includes(field))
        column = table.format.withRowIds(column, hidden.indexOf(field), file, position);
      return kept ? takeRows(column, kept) : column;
    });
    position += stored.length;
    undone = undone.subarray(stored.length - length);
    if (length > 0) yield { fields, columns, length };
  }
  if (undone.length > 0) {
    const message = `The deletion vector of ${source.name} names row ${undone[0]}, and the file has ${position}`;
    throw new WeirError('failed', 'unreadable_file', message);
  }
}

/** As `readFileRows` on each file in turn. Small files are read faster when only stored columns are named. */
export async function* readManyFiles(
  store: FileReader,
  table: Definition,
  files: readonly DataFile[],
  columnNames: readonly string[],
): AsyncGenerator<Rows> {
  const partitionFields = partitionFieldsOf(table);
  const fields = columnNames.flatMap((name) =>
    table.fields.filter((field) => field.name === name && !partitionFields.includes(field)),
  );
  // What depends on a row's file or position cannot be told in a chunk that spans files.
  const isPlain = (file: DataFile): boolean =>
    fields.length === columnNames.length &&
    !file.deletionVector &&
    !(table.derivedPartitions && fields.some(({ name }) => Object.hasOwn(file.partitionValues, name)));
  const { lookup } = table;
  let run: ParquetSource[] = [];
  for (const file of files) {
    if (isPlain(file)) {
      run.push(sourceOf(store, file));
      continue;
    }
    yield* readParquetFiles(run, fields, { lookup });
    run = [];
    yield* readFileRows(store, table, file, columnNames);
  }
  yield* readParquetFiles(run, fields, { lookup });
}

/** A removed file may date from another partitioning, so its own partition values say which columns it lacks. */
function partitionValuesOf(table: Definition, file: DataFile, fields: readonly Field[]): PartitionValues {
  const stored = new Map(
    Object.entries(file.partitionValues).map(([name, text]) => [name.toLowerCase(), text]),
  );
  const hidden = table.rowIdFields.map(({ name }) => name);
  return Object.fromEntries(
    fields.flatMap((field) => {
      const text = hidden.includes(field.name)
        ? undefined
        : stored.get(table.storedName(field).toLowerCase());
      return text === undefined ? [] : [[field.name, table.derivedPartitions ? text : text || null]];
    }),
  );
}

export function sourceOf(store: FileReader, { path, size }: Pick<DataFile, 'path' | 'size'>): ParquetSource {
  return {
    name: `${store.location}/${keyOfPath(store, path)}`,
    sizeBytes: size,
    read: (start, end) => readTableFile(store, path, { start, end }),
  };
}

/** Reads only the file's footer and deletion vector. */
export async function countFileRows(store: FileReader, table: Definition, file: DataFile): Promise<number> {
  let count = 0;
  for await (const rows of readFileRows(store, table, file, [])) count += rows.length;
  return count;
}

/** In any letter case. */
export function fieldNamed(fields: readonly Field[], name: string): Field {
  const field = fields.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (field) return field;
  throw new WeirError('usage', 'unknown_column', `The table has no column ${name}`, {
    hint: `Its columns: ${fields.map((each) => each.name).join(', ')}.`,
  });
}

/** The rows of a chunk that starts at `position` which are not deleted, or undefined for all of them. */
function keptRows(deleted: Uint32Array, position: number, length: number): Int32Array | undefined {
  if (deleted.length === 0 || deleted[0]! >= position + length) return undefined;
  const kept = new Int32Array(length);
  let keptCount = 0;
  for (let row = 0; row < length; row++) {
    if (deleted[row - keptCount] !== position + row) kept[keptCount++] = row;
  }
  return kept.subarray(0, keptCount);
}

/** All that a scan needs of a store. Scans do not retry: a caller that wants to wraps `get`. */
export type FileReader = Pick<ObjectStore, 'location' | 'url' | 'get'>;

/** Part of a file that the log names, which therefore must exist. */
export async function readTableFile(store: FileReader, path: string, range: ByteRange): Promise<Uint8Array> {
  const key = keyOfPath(store, path);
  const bytes = await store.get(key, range);
  if (bytes) return bytes;
  const message = `${store.location}/${key} is in the table's log but is missing`;
  throw new WeirError('failed', 'missing_file', message, {
    hint: "If a VACUUM ran meanwhile, try again. Otherwise put the file back from a backup or the bucket's versions.",
  });
}
