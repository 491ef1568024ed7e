/**
 * Reduces a run of changes to one for each key, with the same effect as applying them one by one. So the table
 * never depends on where batches happened to end. Pure.
 */
import { type Column, concatColumns, isNullAt, type Value, valueAt } from '@weir/columns';
import { type Ordering, orderingOf } from '@weir/expressions';
import { compareChange, parseStamp } from '@weir/formats';
import { indexesWhere } from '@weir/table';
import { KeyTable, NO_ROW } from './keys/key-table.ts';
import type { MergeRules } from './merge-rules.ts';
import type { Moves } from './state/moves.ts';

/**
 * A `delete` is ordered like a put: the newer of the two wins. A `tombstone` has no order, so it always applies and
 * never blocks a later change. An `echo` is a tombstone that only repeats a delete event, and does nothing.
 * A `departure` is the delete half of a primary key's update. It also loses to the put half, which has its position.
 */
export const CHANGE = { put: 0, delete: 1, tombstone: 2, echo: 3, departure: 4 } as const;

/** Where each change's record was. */
export interface Origins {
  /** As `topic:partition`. Undefined for a row of a file. */
  readonly partitions: readonly (string | undefined)[];
  readonly offsets: BigInt64Array;
  /** Of records that are split: each change's `_kafka_item`. */
  readonly items?: readonly (number | undefined)[] | undefined;
  /** Of change events. */
  readonly stamps?: readonly (string | undefined)[] | undefined;
}

/** What a merge needs to know of records, in the order in which they came. No key is null. */
export interface KeyedChanges {
  readonly rules: MergeRules;
  readonly keys: readonly Column[];
  /** One for each of `rankColumns`. */
  readonly ranks: readonly Column[];
  /** Values of `CHANGE`. */
  readonly kinds: Uint8Array;
  readonly origins?: Origins | undefined;
  readonly moves?: Moves | undefined;
  /** By the name of a column: 1 where a put takes the stored row's value. */
  readonly keeps: ReadonlyMap<string, Uint8Array>;
  /** By the name of a column, then by put: the earlier change that gave it that value, which a newer row overrides. */
  readonly borrows?: ReadonlyMap<string, ReadonlyMap<number, number>>;
}

export function joinChanges(pieces: readonly KeyedChanges[]): KeyedChanges {
  const first = pieces[0]!;
  if (pieces.length === 1) return first;
  if (pieces.slice(1).some(({ keeps }) => keeps.size > 0))
    throw new Error('Changes that keep values must be the first piece');
  const joined = (part: 'keys' | 'ranks'): Column[] =>
    first[part].map((_, index) => concatColumns(pieces.map((piece) => piece[part][index]!)));
  return {
    ...first,
    borrows: joinBorrows(pieces),
    keys: joined('keys'),
    ranks: joined('ranks'),
    kinds: Buffer.concat(pieces.map(({ kinds }) => kinds)),
    origins: first.origins && joinOrigins(pieces.map(({ origins }) => origins!)),
  };
}

function joinOrigins(pieces: readonly Origins[]): Origins {
  return {
    partitions: pieces.flatMap(({ partitions }) => partitions),
    offsets: BigInt64Array.from(pieces.flatMap(({ offsets }) => [...offsets])),
    stamps: pieces.some(({ stamps }) => stamps)
      ? pieces.flatMap(({ stamps, partitions }) => stamps ?? partitions.map(() => undefined))
      : undefined,
  };
}

function joinBorrows(pieces: readonly KeyedChanges[]): Map<string, Map<number, number>> {
  const joined = new Map<string, Map<number, number>>();
  let firstChange = 0;
  for (const { borrows, kinds } of pieces) {
    for (const [name, sources] of borrows ?? []) {
      if (!joined.has(name)) joined.set(name, new Map());
      for (const [put, source] of sources) joined.get(name)!.set(firstChange + put, firstChange + source);
    }
    firstChange += kinds.length;
  }
  return joined;
}

export class Fold {
  readonly table: KeyTable;
  /** By key: the winning change, unless the stored row is newer than all of the key's changes. */
  readonly winner: Int32Array;
  /** By change: the put that it replaced, `NO_ROW` if it was the key's first, or a delete that came before it. */
  readonly predecessor: Int32Array;
  /** The puts that lost to a delete among the changes. */
  readonly afterDeletes: Set<number> = new Set();
  /** By key: the newest change. If that beats the stored row, the row is replaced. */
  readonly newest: Int32Array;
  /** By change: what `newest` was for its key once it had applied. */
  private readonly newestThrough: Int32Array;
  private readonly orderings: readonly Ordering[];

  constructor(readonly changes: KeyedChanges) {
    const { rules, keys, ranks, kinds } = changes;
    this.orderings = rules.orderBy.map(({ type }) => orderingOf(type)!);
    this.table = new KeyTable(keys, kinds.length);
    this.winner = new Int32Array(kinds.length).fill(NO_ROW);
    this.newest = new Int32Array(kinds.length).fill(NO_ROW);
    this.predecessor = new Int32Array(kinds.length).fill(NO_ROW);
    this.newestThrough = new Int32Array(kinds.length);
    for (let row = 0; row < kinds.length; row++) {
      if (kinds[row] === CHANGE.echo) continue;
      const key = this.table.keyOfRow[row]!;
      const standing = this.winner[key]!;
      const newest = this.newest[key]!;
      if (
        standing === NO_ROW ||
        kinds[standing] === CHANGE.tombstone ||
        !this.losesTo(row, ranks, standing)
      ) {
        this.winner[key] = row;
        this.predecessor[row] = standing;
      } else if (kinds[row] === CHANGE.put && kinds[standing] !== CHANGE.put) this.afterDeletes.add(row);
      if (newest === NO_ROW || (!this.isUnordered(newest) && !this.losesTo(row, ranks, newest))) {
        this.newest[key] = row;
      }
      this.newestThrough[row] = this.newest[key]!;
    }
  }

  /** The winning change of each key, in order. */
  survivors(): Uint32Array {
    const { keyOfRow } = this.table;
    return indexesWhere(keyOfRow.length, (row) => this.winner[keyOfRow[row]!] === row);
  }

  /** Whether a stored row of this key stays, whatever the changes say. */
  isOutranked(key: number, storedRanks: readonly Column[], storedRow: number): boolean {
    return this.newest[key] === NO_ROW || this.losesTo(this.newest[key]!, storedRanks, storedRow);
  }

  /** Whether a stored row would still be there after this change, and those of its key before it. */
  outlasts(change: number, storedRanks: readonly Column[], storedRow: number): boolean {
    return this.losesTo(this.newestThrough[change]!, storedRanks, storedRow);
  }

  isUnordered(change: number): boolean {
    const { rules, ranks, kinds } = this.changes;
    return kinds[change] === CHANGE.tombstone || (rules.isByPosition === true && isNullAt(ranks[0]!, change));
  }

  private compareStamps(ours: Value, otherRanks: readonly Column[], otherRow: number): number {
    const { orderBy, arrival, position } = this.changes.rules;
    const arrived = arrival?.length ? valueAt(otherRanks[orderBy.length]!, otherRow) : null;
    return compareChange(
      parseStamp(ours as string),
      parseStamp(valueAt(otherRanks[0]!, otherRow) as string | null),
      {
        arrivedMicros: arrived === null ? undefined : Number(arrived),
        isOutOfTurn: position.length > 0,
      },
    );
  }

  private compareRanks(
    index: number,
    change: number,
    otherRanks: readonly Column[],
    otherRow: number,
  ): number {
    const ours = valueAt(this.changes.ranks[index]!, change);
    if (index === 0 && this.changes.rules.isByPosition) return this.compareStamps(ours, otherRanks, otherRow);
    const theirs = valueAt(otherRanks[index]!, otherRow);
    if (ours === null || theirs === null) return Number(theirs === null) - Number(ours === null);
    return this.orderings[index]!(ours, theirs);
  }

  /** Whether a change has no effect on a row, or a delete, that was there before it. */
  losesTo(change: number, otherRanks: readonly Column[], otherRow: number): boolean {
    const { rules, ranks, kinds } = this.changes;
    if (rules.mode === 'dedupe') return true;
    for (let i = 0; i < this.orderings.length && !this.isUnordered(change); i++) {
      const order = this.compareRanks(i, change, otherRanks, otherRow);
      if (order !== 0) return order < 0;
    }
    if (kinds[change] === CHANGE.departure) return true;
    if (rules.position.length === 0) return false;
    const [topic, partition, offset, item] = ranks
      .slice(-rules.position.length)
      .map((column) => valueAt(column, change));
    const other = otherRanks.slice(-rules.position.length).map((column) => valueAt(column, otherRow));
    if (topic !== other[0] || partition !== other[1]) return false;
    return offset === other[2]
      ? Number(item ?? 0) < Number(other[3] ?? 0)
      : (offset as bigint) < (other[2] as bigint);
  }
}
