/** What merges and deletes share: reading rows by their position in a file, and the files that they write. */

import { type Rows, takeRows } from '@weir/columns';
import {
  type AddFile,
  booleanProperty,
  type FileReader,
  featuresOf,
  readDeletedRows,
  readFileRows,
  type Snapshot,
} from '@weir/delta';
import type { Compression } from '@weir/parquet';
import { type Clock, mapLimited, type Random, WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import { contentDigest } from '../data-files.ts';
import { type Retry, retryingReader } from '../maintenance.ts';
import { byVectorObject, sharingOneRead } from './vector-reads.ts';

export type Definition = Pick<Snapshot, 'protocol' | 'metadata' | 'fields'>;

/** Of rows in a file, ascending. */
export type Positions = readonly number[] | Uint32Array;

export interface EditContext {
  readonly store: ObjectStore;
  readonly clock: Clock;
  readonly random: Random;
  readonly retry: Retry;
  readonly compression: Compression;
}

/** About ten milliseconds of work on cached keys. Heartbeats and commits share the thread. */
const ROWS_BETWEEN_PAUSES = 500_000;
const VECTOR_READS_AT_ONCE = 16;

/**
 * An edit of one definition of a table, under one generation. What it has written may be deleted by a VACUUM
 * that starts later, so a new generation needs a new edit.
 */
export class RowEdit {
  readonly reader: FileReader;
  private readonly vectors: Map<string, { readonly id: string; readonly rows: Uint32Array }> = new Map();
  private rowsSincePause = 0;

  constructor(
    readonly context: EditContext,
    readonly table: Definition,
    readonly generation: bigint | undefined,
  ) {
    this.reader = retryingReader(context.store, context.retry);
  }

  get usesDeletionVectors(): boolean {
    const { protocol, metadata } = this.table;
    const isEnabled = booleanProperty(metadata, 'delta.enableDeletionVectors') === true;
    return isEnabled && featuresOf(protocol).includes('deletionVectors');
  }

  get writesChangeData(): boolean {
    return booleanProperty(this.table.metadata, 'delta.enableChangeDataFeed') === true;
  }

  /** Sixteen bytes for the name of a file. No other attempt or process has them. */
  newId(): Buffer {
    return Buffer.from(contentDigest(Buffer.from(this.context.random.uuid())).subarray(0, 16));
  }

  /** The positions that the file's deletion vector hides, ascending. */
  async deletedRows(file: AddFile, reader: FileReader = this.reader): Promise<Uint32Array> {
    if (!file.deletionVector) return new Uint32Array();
    const id = vectorIdOf(file);
    const known = this.vectors.get(file.path);
    if (known?.id === id) return known.rows;
    const rows = await readDeletedRows(reader, file.deletionVector, file.path);
    this.vectors.set(file.path, { id, rows });
    return rows;
  }

  /** Saves `deletedRows` a request for each of these files. */
  async loadVectors(files: readonly AddFile[]): Promise<void> {
    await mapLimited(byVectorObject(files), VECTOR_READS_AT_ONCE, async (group) => {
      const reader = sharingOneRead(this.reader, group);
      for (const file of group) await this.deletedRows(file, reader);
    });
  }

  /** Deleted rows too, so that a row's place among them is its position. */
  allRows(file: AddFile, columnNames?: readonly string[]): AsyncIterable<Rows> {
    return readFileRows(this.reader, this.table, { ...file, deletionVector: undefined }, columnNames);
  }

  /** The rows at these positions, which ascend. */
  async *rowsAt(file: AddFile, positions: Positions, columnNames?: readonly string[]): AsyncIterable<Rows> {
    let start = 0;
    let next = 0;
    if (positions.length === 0) return;
    for await (const { fields, columns, length } of this.allRows(file, columnNames)) {
      const first = next;
      while (next < positions.length && positions[next]! < start + length) next++;
      const rows = Int32Array.from(positions.slice(first, next)).map((position) => position - start);
      if (rows.length > 0)
        yield { fields, columns: columns.map((column) => takeRows(column, rows)), length: rows.length };
      if (next === positions.length) return;
      start += length;
      await this.pace(length * columns.length);
    }
    throw new Error(`${file.path} has no row ${positions[next]}`);
  }

  /** Lets timers and sockets have a turn now and then. */
  async pace(rows: number): Promise<void> {
    this.rowsSincePause += rows;
    if (this.rowsSincePause < ROWS_BETWEEN_PAUSES) return;
    this.rowsSincePause = 0;
    await this.context.clock.sleep(0);
  }
}

export function vectorIdOf({ deletionVector: vector }: AddFile): string {
  return vector ? `${vector.storageType}${vector.pathOrInlineDv}@${vector.offset}` : '';
}

/** Tells whether each of a rising run of positions is among the sorted ones. */
export function risingLookup(sorted: ArrayLike<number>): (position: number) => boolean {
  let next = 0;
  return (position) => {
    while (next < sorted.length && sorted[next]! < position) next++;
    return sorted[next] === position;
  };
}

export function assertRowsCanBeRemoved({ metadata }: Definition, operation: string): void {
  if (!booleanProperty(metadata, 'delta.appendOnly')) return;
  throw new WeirError('stop', 'append_only', `${operation} removes rows, and the table is append-only`, {
    hint: 'Set the table property delta.appendOnly to false first.',
  });
}
