import {
  type Column,
  type Field,
  parsePartitionValue,
  type Rows,
  repeatedColumn,
  takeRows,
} from '@weir/columns';
import { type FieldMatching, type ParquetSource, readParquet, readParquetFiles } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import type { AddFile, PartitionValues } from '../actions.ts';
import { keyOfPath } from '../paths.ts';
import { type ColumnMappingMode, columnMappingMode } from '../properties.ts';
import { physicalName } from '../schema/column-mapping.ts';
import type { Snapshot } from '../snapshot.ts';
import { readDeletedRows } from './deletion-vector.ts';
import { partitionFieldsOf } from './file-facts.ts';
import { rowTrackingFields, withRowTrackingDefaults } from './row-ids.ts';
import { type FileReader, readTableFile } from './table-file.ts';

const MATCHING: Record<ColumnMappingMode, FieldMatching> = { none: 'name', name: 'physical-name', id: 'id' };

/**
 * The rows of one data file as the table has them: under logical names and in today's types, with partition
 * values, and without deleted rows. The columns are those named, in that order, or else all of them. The
 * hidden columns of `rowTrackingFields` can be named too. No chunk is empty.
 */
export async function* readFileRows(
  store: FileReader,
  snapshot: Pick<Snapshot, 'metadata' | 'fields'>,
  add: AddFile,
  columnNames?: readonly string[],
): AsyncGenerator<Rows> {
  const hidden = rowTrackingFields(snapshot.metadata);
  const known = [...snapshot.fields, ...hidden];
  const fields = columnNames?.map((name) => fieldNamed(known, name)) ?? snapshot.fields;
  const partitionValues = partitionValuesOf(snapshot, add, fields);
  const storedFields = fields.filter(({ name }) => !Object.hasOwn(partitionValues, name));
  const deleted = add.deletionVector && (await readDeletedRows(store, add.deletionVector, add.path));
  const source = sourceOf(store, add);

  let position = 0;
  let undone = deleted ?? new Uint32Array();
  const matching = MATCHING[columnMappingMode(snapshot.metadata)];
  for await (const stored of readParquet(source, storedFields, { matching })) {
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
        column = withRowTrackingDefaults(column, hidden.indexOf(field), add, position);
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
  snapshot: Pick<Snapshot, 'metadata' | 'fields'>,
  adds: readonly AddFile[],
  columnNames: readonly string[],
): AsyncGenerator<Rows> {
  const partitionFields = partitionFieldsOf(snapshot);
  const fields = columnNames.flatMap((name) =>
    snapshot.fields.filter((field) => field.name === name && !partitionFields.includes(field)),
  );
  // What depends on a row's file or position cannot be told in a chunk that spans files.
  const isPlain = (add: AddFile): boolean => fields.length === columnNames.length && !add.deletionVector;
  const matching = MATCHING[columnMappingMode(snapshot.metadata)];
  let run: ParquetSource[] = [];
  for (const add of adds) {
    if (isPlain(add)) {
      run.push(sourceOf(store, add));
      continue;
    }
    yield* readParquetFiles(run, fields, { matching });
    run = [];
    yield* readFileRows(store, snapshot, add, columnNames);
  }
  yield* readParquetFiles(run, fields, { matching });
}

/** A removed file may date from another partitioning, so its own partition values say which columns it lacks. */
function partitionValuesOf(
  { metadata }: Pick<Snapshot, 'metadata'>,
  add: AddFile,
  fields: readonly Field[],
): PartitionValues {
  const stored = new Map(
    Object.entries(add.partitionValues).map(([name, text]) => [name.toLowerCase(), text]),
  );
  const hidden = rowTrackingFields(metadata).map(({ name }) => name);
  return Object.fromEntries(
    fields.flatMap((field) => {
      const text = hidden.includes(field.name)
        ? undefined
        : stored.get(physicalName(metadata, field).toLowerCase());
      return text === undefined ? [] : [[field.name, text]];
    }),
  );
}

function sourceOf(store: FileReader, { path, size }: AddFile): ParquetSource {
  return {
    name: `${store.location}/${keyOfPath(store, path)}`,
    sizeBytes: size,
    read: (start, end) => readTableFile(store, path, { start, end }),
  };
}

/** Reads only the file's footer and deletion vector. */
export async function countFileRows(
  store: FileReader,
  snapshot: Pick<Snapshot, 'metadata' | 'fields'>,
  add: AddFile,
): Promise<number> {
  let count = 0;
  for await (const rows of readFileRows(store, snapshot, add, [])) count += rows.length;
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
