/** Gathers a keyed batch, and works out which of its rows are worth writing. */
import {
  type Column,
  concatColumns,
  type Field,
  type Rows,
  takeRows,
  type Value,
  valueAt,
} from '@weir/columns';
import { CHANGE, Fold, type KeyedChanges, type MergeRules, NO_ROW, type Origins } from '@weir/merge';
import { partitionOf } from '../cdc/event-log.ts';
import { KeyUpdates } from '../cdc/key-updates.ts';
import type { RecordChunk, RecordSource } from '../records/record-chunk.ts';

/** Some of a chunk's changes, in the order of their records. */
export interface ChunkChanges {
  readonly records: Int32Array;
  readonly kinds: Uint8Array;
  readonly keys: readonly Column[];
  readonly ranks: readonly Column[];
  /** By the place of a column in the table: the records that have no value for it. */
  readonly keeps?: ReadonlyMap<number, readonly number[]> | undefined;
}

/** As in a chunk, so that the file encoder's bounds hold. */
const ROWS_AT_ONCE = 4096;

function joined(parts: readonly (readonly Column[])[]): Column[] {
  return parts[0]!.map((_, index) => concatColumns(parts.map((part) => part[index]!)));
}

export class ChangeCollector {
  private readonly puts: Rows[] = [];
  private readonly keys: Column[][] = [];
  private readonly ranks: Column[][] = [];
  private readonly kinds: number[] = [];
  private readonly partitions: (string | undefined)[] = [];
  private readonly offsets: BigInt64Array[] = [];
  private readonly items: (number | undefined)[] = [];
  private readonly stamps: string[] = [];
  private readonly keeps = new Map<number, Set<number>>();

  private readonly keyUpdates = new KeyUpdates();

  constructor(
    private readonly rules: MergeRules,
    private readonly fields: readonly Field[],
  ) {}

  /** Copies a chunk's changes. `rows` has one row for each put. */
  add(chunk: RecordChunk, rows: Rows, groups: readonly ChunkChanges[]): void {
    const records = groups.flatMap((group) => Array.from(group.records));
    if (records.length === 0) return;
    const kinds = Buffer.concat(groups.map((group) => group.kinds));
    const order = Int32Array.from(records.keys());
    if (groups.length > 1) order.sort((a, b) => records[a]! - records[b]!);
    const changeOfRecord: number[] = [];
    for (const index of order) changeOfRecord[records[index]!] = this.kinds.push(kinds[index]!) - 1;
    if (this.rules.mode === 'upsert')
      this.noteOrigins(
        chunk,
        order.map((index) => records[index]!),
      );
    for (const part of ['keys', 'ranks'] as const) {
      this[part].push(joined(groups.map((group) => group[part])).map((column) => takeRows(column, order)));
    }
    for (const group of groups) {
      for (const [column, lacking] of group.keeps ?? []) {
        const changes = this.keeps.get(column) ?? new Set();
        for (const record of lacking) changes.add(changeOfRecord[record]!);
        this.keeps.set(column, changes);
      }
    }
    if (rows.length > 0) this.puts.push({ ...rows, columns: joined([rows.columns]) });
  }

  private noteOrigins(chunk: RecordChunk, records: Int32Array): void {
    let [source, partition]: [RecordSource?, string?] = [];
    for (const record of records) {
      if (chunk.sources[record] !== source)
        [source, partition] = [chunk.sources[record], partitionOf(chunk, record)];
      const stamp = chunk.eventAt(record)?.stamp;
      if (stamp !== undefined) this.stamps[this.partitions.length] = stamp;
      if (stamp !== undefined) this.keyUpdates.note(chunk, record, this.partitions.length);
      if (chunk.items.length > 0) this.items.push(chunk.items[record]!.index);
      this.partitions.push(partition);
    }
    this.offsets.push(BigInt64Array.from(records, (record) => chunk.offsetAt(record)));
  }

  private get origins(): Origins | undefined {
    if (this.offsets.length === 0) return undefined;
    const offsets = new BigInt64Array(this.partitions.length);
    this.offsets.reduce((at, part) => {
      offsets.set(part, at);
      return at + part.length;
    }, 0);
    const stamps =
      this.stamps.length > 0 ? Array.from(this.partitions, (_, change) => this.stamps[change]) : undefined;
    return {
      partitions: this.partitions,
      offsets,
      stamps,
      ...(this.items.length > 0 && { items: this.items }),
    };
  }

  /** Hands the surviving puts to `write`. Undefined if there was no change. */
  finish(write: (rows: Rows) => void): KeyedChanges | undefined {
    if (this.kinds.length === 0) return undefined;
    const keeps = new Map<string, Uint8Array>();
    const borrows = new Map<string, Map<number, number>>();
    const kinds = Uint8Array.from(this.kinds);
    const changes = {
      rules: this.rules,
      keys: joined(this.keys),
      ranks: joined(this.ranks),
      kinds,
      origins: this.origins,
      keeps,
      borrows,
    };
    const { fields, keyUpdates } = this;
    if (this.puts.length === 0 && keyUpdates.isEmpty) return changes;

    const fold = new Fold(changes);
    let putCount = 0;
    const rowOfChange = Int32Array.from(kinds, (kind) => (kind === CHANGE.put ? putCount++ : NO_ROW));
    const survivors = Int32Array.from(fold.survivors()).filter((change) => kinds[change] === CHANGE.put);
    if (survivors.length === putCount && this.keeps.size === 0 && keyUpdates.isEmpty) {
      for (const rows of this.puts) write(rows);
      return changes;
    }
    const sources = new Map<number, Int32Array>();
    for (const [column, lacking] of this.keeps) {
      const flags = new Uint8Array(kinds.length);
      const borrowed = new Map<number, number>();
      const putWithValue = (survivor: number): number => {
        const source = sourceOf(survivor, lacking, fold);
        if (source === NO_ROW) flags[survivor] = 1;
        else if (source !== survivor) borrowed.set(survivor, source);
        return kinds[source] === CHANGE.put ? source : survivor;
      };
      sources.set(column, survivors.map(putWithValue));
      if (flags.includes(1)) keeps.set(fields[column]!.name, flags);
      if (borrowed.size > 0) borrows.set(fields[column]!.name, borrowed);
    }
    const all = putCount > 0 ? joined(this.puts.splice(0).map(({ columns }) => columns)) : [];
    for (let start = 0; start < survivors.length; start += ROWS_AT_ONCE) {
      const rowsOf = (chosen: Int32Array = survivors): Int32Array =>
        chosen.subarray(start, start + ROWS_AT_ONCE).map((change) => rowOfChange[change]!);
      const own = rowsOf();
      const columns = all.map((column, i) => takeRows(column, sources.has(i) ? rowsOf(sources.get(i)) : own));
      write({ fields, columns, length: own.length });
    }
    if (keyUpdates.isEmpty) return changes;
    const valueIn = (change: number, column: number): Value => valueAt(all[column]!, rowOfChange[change]!);
    return { ...changes, moves: keyUpdates.finish({ fold, fields, keeps: this.keeps, valueIn }) };
  }
}

/** The change that decides a surviving put's value for a column, or `NO_ROW` if only the table can have it. */
function sourceOf(survivor: number, lacking: ReadonlySet<number>, fold: Fold): number {
  let change = survivor;
  while (lacking.has(change)) change = fold.predecessor[change]!;
  return change;
}
