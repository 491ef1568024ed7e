/** Reads and rewrites the files of a dead-letter table. */
import { createHash } from 'node:crypto';
import { type Column, type Rows, takeRows, valueAt } from '@weir/columns';
import { type EncodedFile, FileEncoder, readParquet, sourceOfBytes } from '@weir/parquet';
import { ITEM_LETTER_FIELDS } from '@weir/rows';
import { type DataFile, type Definition, type FileReader, readFileRows, type Snapshot } from '@weir/table';

/** A staged file has the columns of a pipeline that reshapes, and its table does not have them yet. */
export class LacksItemColumns extends Error {}

const IDENTIFYING_COLUMNS = [
  '_kafka_topic',
  '_kafka_partition',
  '_kafka_offset',
  '_kafka_timestamp',
  'key',
  'value',
];

/**
 * One id for each row, the same in whichever file it lies. The contents count because a position can be
 * used twice, by a topic that was created again.
 */
export function deadLetterIds(rows: Rows): string[] {
  const columnOf = (name: string): Column | undefined =>
    rows.columns[rows.fields.findIndex((field) => field.name === name)];
  const columns = IDENTIFYING_COLUMNS.map((name) => columnOf(name)!);
  const [items, partial] = [columnOf('_kafka_item'), columnOf('partial')];
  return Array.from({ length: rows.length }, (_, row) => {
    const hash = createHash('sha256');
    const item = items ? valueAt(items, row) : null;
    if (item !== null) hash.update(`item ${item}\n`);
    // What a partial one holds depends on the config that made it.
    for (const column of partial && valueAt(partial, row) ? columns.slice(0, -2) : columns) {
      const value = valueAt(column, row);
      if (value instanceof Uint8Array) hash.update(`${value.length}:`).update(value);
      else hash.update(`${value}\n`);
    }
    return hash.digest().toString('base64url', 0, 16);
  });
}

/** Dead letters by id. An operator who repeats offsets makes equal ones, so each id has a count. */
export class DeadLetterTally {
  private readonly counts: Map<string, number> = new Map();

  constructor(ids: Iterable<string>) {
    for (const id of ids) this.counts.set(id, (this.counts.get(id) ?? 0) + 1);
  }

  get isEmpty(): boolean {
    return this.counts.size === 0;
  }

  has(id: string): boolean {
    return this.counts.has(id);
  }

  /** False if none with this id is left. */
  take(id: string): boolean {
    const count = this.counts.get(id);
    if (count === undefined) return false;
    if (count === 1) this.counts.delete(id);
    else this.counts.set(id, count - 1);
    return true;
  }
}

export function rowsWhere(rows: Rows, isKept: (row: number) => boolean): Rows {
  const kept = Int32Array.from({ length: rows.length }, (_, row) => row).filter(isKept);
  if (kept.length === rows.length) return rows;
  return { ...rows, columns: rows.columns.map((column) => takeRows(column, kept)), length: kept.length };
}

/** A file with the live rows of `add` that `select` leaves, or undefined if it leaves none. */
export function rewriteDeadLetters(
  reader: FileReader,
  snapshot: Snapshot,
  add: DataFile,
  select?: (rows: Rows) => Rows,
): Promise<EncodedFile | undefined> {
  return encodeDeadLetters(snapshot, readFileRows(reader, snapshot, add), select);
}

/** A staged file has no field ids, so it is encoded again for a table that goes by them. */
export async function stagedFile(table: Definition, key: string, bytes: Uint8Array): Promise<EncodedFile> {
  const partial = ITEM_LETTER_FIELDS.filter(({ name }) => name === 'partial');
  const hasItemColumns = table.fields.some(({ name }) => name === 'partial');
  const source = sourceOfBytes(key, bytes);
  let numRecords = 0;
  for await (const { columns, length } of readParquet(source, partial)) {
    if (!hasItemColumns && columns[0]!.nullCount < length) throw new LacksItemColumns();
    numRecords += length;
  }
  if (table.matching === 'id') return (await encodeDeadLetters(table, readParquet(source, table.fields)))!;
  return { bytes, numRecords, partitionValues: {}, stats: JSON.stringify({ numRecords }) };
}

async function encodeDeadLetters(
  table: Definition,
  chunks: AsyncIterable<Rows>,
  select: (rows: Rows) => Rows = (rows) => rows,
): Promise<EncodedFile | undefined> {
  // Statistics go into the log, which must not hold a record's contents.
  const layout = { ...table.layout, statsColumns: [] };
  const encoder = new FileEncoder(layout, { compression: 'snappy', maxBufferedBytes: Infinity });
  for await (const rows of chunks) encoder.add(select(rows));
  return encoder.finish()[0];
}
