/** What merges and deletes share: reading rows by their position in a file, and the files that they write. */

import { type Rows, takeRows } from '@weir/columns';
import type { Compression } from '@weir/parquet';
import { type Clock, mapLimited, type Random } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import { type DataFile, identityOf } from '../data-file.ts';
import type { Definition } from '../definition.ts';
import { type Retry, retryingReader } from '../maintenance.ts';
import { type FileReader, type RowGroup, readFileRows, readRowGroups } from '../read-files.ts';
import { contentDigest } from '../upload.ts';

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
  private readonly vectors: Map<string, Uint32Array> = new Map();
  private rowsSincePause = 0;

  constructor(
    readonly context: EditContext,
    readonly table: Definition,
    readonly generation: bigint,
  ) {
    this.reader = retryingReader(context.store, context.retry);
  }

  /** Sixteen bytes for the name of a file. No other attempt or process has them. */
  newId(): Buffer {
    return Buffer.from(contentDigest(Buffer.from(this.context.random.uuid())).subarray(0, 16));
  }

  /** The positions that the file's deletion vector hides, ascending. */
  async deletedRows(file: DataFile): Promise<Uint32Array> {
    if (!file.deletionVector) return new Uint32Array();
    await this.loadVectors([file]);
    return this.vectors.get(identityOf(file))!;
  }

  /** The vectors that one commit wrote lie in one object, so one request fetches them all. */
  async loadVectors(files: readonly DataFile[]): Promise<void> {
    const groups = new Map<string, DataFile[]>();
    for (const file of files) {
      const place = file.deletionVector?.pathOrInlineDv;
      if (place === undefined || this.vectors.has(identityOf(file))) continue;
      if (!groups.get(place)?.push(file)) groups.set(place, [file]);
    }
    await mapLimited([...groups.values()], VECTOR_READS_AT_ONCE, async (group) => {
      const vectors = await this.table.format.readVectors(this.reader, group);
      for (const [index, file] of group.entries()) this.vectors.set(identityOf(file), vectors[index]!);
    });
  }

  rowGroups(file: DataFile, columnNames?: readonly string[]): Promise<RowGroup[]> {
    return readRowGroups(this.reader, this.table, file, columnNames);
  }

  /** Deleted rows too, so that a row's place among them is its position. */
  allRows(file: DataFile, columnNames?: readonly string[]): AsyncIterable<Rows> {
    return readFileRows(this.reader, this.table, { ...file, deletionVector: undefined }, columnNames);
  }

  /** The rows at these positions, which ascend. Only their row groups are read. */
  async *rowsAt(file: DataFile, positions: Positions, columnNames?: readonly string[]): AsyncIterable<Rows> {
    let next = 0;
    if (positions.length === 0) return;
    for (const group of await this.rowGroups(file, columnNames)) {
      let { start } = group;
      if (positions[next]! >= start + group.rowCount) continue;
      for await (const { fields, columns, length } of group.rows()) {
        const first = next;
        while (next < positions.length && positions[next]! < start + length) next++;
        const rows = Int32Array.from(positions.slice(first, next)).map((position) => position - start);
        if (rows.length > 0)
          yield { fields, columns: columns.map((column) => takeRows(column, rows)), length: rows.length };
        if (next === positions.length) return;
        start += length;
        await this.pace(length * columns.length);
      }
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

/** Tells whether each of a rising run of positions is among the sorted ones. */
export function risingLookup(sorted: ArrayLike<number>): (position: number) => boolean {
  let next = 0;
  return (position) => {
    while (next < sorted.length && sorted[next]! < position) next++;
    return sorted[next] === position;
  };
}
