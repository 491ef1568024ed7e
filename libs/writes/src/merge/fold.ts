/**
 * Reduces a run of changes to one for each key, with the same effect as applying them one by one. So the table
 * never depends on where batches happened to end. Pure.
 */
import { type Column, concatColumns, isNullAt, valueAt } from '@weir/columns';
import { type Ordering, orderingOf } from '@weir/expressions';
import { indexesWhere } from '../rows/number-lists.ts';
import { KeyTable, NO_ROW } from './key-table.ts';
import type { MergeRules } from './merge-rules.ts';

/** A delete gives way to a newer row, as a put does. A tombstone has no order, and gives way to none. */
export const CHANGE = { put: 0, delete: 1, tombstone: 2 } as const;

/** What a merge needs to know of records, in the order in which they came. No key is null. */
export interface KeyedChanges {
  readonly rules: MergeRules;
  readonly keys: readonly Column[];
  /** One for each of `rankColumns`. */
  readonly ranks: readonly Column[];
  /** Values of `CHANGE`. */
  readonly kinds: Uint8Array;
  /** By the name of a column: 1 where a put takes the stored row's value. */
  readonly keeps: ReadonlyMap<string, Uint8Array>;
  /** By the name of a column, then by put: the earlier change that gave it that value, which a newer row overrides. */
  readonly borrows?: ReadonlyMap<string, ReadonlyMap<number, number>>;
}

export function joinChanges(pieces: readonly KeyedChanges[]): KeyedChanges {
  const first = pieces[0]!;
  if (pieces.length === 1) return first;
  if (pieces.some(({ keeps }) => keeps.size > 0))
    throw new Error('Changes that keep values must be one piece');
  const joined = (part: 'keys' | 'ranks'): Column[] =>
    first[part].map((_, index) => concatColumns(pieces.map((piece) => piece[part][index]!)));
  return {
    ...first,
    borrows: joinBorrows(pieces),
    keys: joined('keys'),
    ranks: joined('ranks'),
    kinds: Buffer.concat(pieces.map(({ kinds }) => kinds)),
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
  /** By key: the change that has the last word, unless the stored row is newer than all of the key's changes. */
  readonly lastWord: Int32Array;
  /** By change: the put that it replaced, `NO_ROW` if it was the key's first, or a delete that came before it. */
  readonly predecessor: Int32Array;
  /** By key: the newest change. Once that has applied, nothing of the stored row is left to matter. */
  private readonly newest: Int32Array;
  /** By change: what `newest` was for its key once it had applied. */
  private readonly newestThrough: Int32Array;
  private readonly orderings: readonly Ordering[];

  constructor(readonly changes: KeyedChanges) {
    const { rules, keys, ranks, kinds } = changes;
    this.orderings = rules.orderBy.map(({ type }) => orderingOf(type)!);
    this.table = new KeyTable(keys, kinds.length);
    this.lastWord = new Int32Array(kinds.length).fill(NO_ROW);
    this.newest = new Int32Array(kinds.length).fill(NO_ROW);
    this.predecessor = new Int32Array(kinds.length).fill(NO_ROW);
    this.newestThrough = new Int32Array(kinds.length);
    for (let row = 0; row < kinds.length; row++) {
      const key = this.table.keyOfRow[row]!;
      const standing = this.lastWord[key]!;
      const newest = this.newest[key]!;
      if (standing === NO_ROW || kinds[standing] !== CHANGE.put || !this.givesWay(row, ranks, standing)) {
        this.lastWord[key] = row;
        this.predecessor[row] = standing;
      }
      if (newest === NO_ROW || (!this.isUnordered(newest) && !this.givesWay(row, ranks, newest))) {
        this.newest[key] = row;
      }
      this.newestThrough[row] = this.newest[key]!;
    }
  }

  /** The changes that have the last word on their keys, in order. */
  survivors(): Uint32Array {
    const { keyOfRow } = this.table;
    return indexesWhere(keyOfRow.length, (row) => this.lastWord[keyOfRow[row]!] === row);
  }

  /** Whether a stored row of this key stays, whatever the changes say. */
  isOutranked(key: number, storedRanks: readonly Column[], storedRow: number): boolean {
    return this.givesWay(this.newest[key]!, storedRanks, storedRow);
  }

  /** Whether a stored row would still be there after this change, and those of its key before it. */
  outlasts(change: number, storedRanks: readonly Column[], storedRow: number): boolean {
    return this.givesWay(this.newestThrough[change]!, storedRanks, storedRow);
  }

  private isUnordered(change: number): boolean {
    const { rules, ranks, kinds } = this.changes;
    return (
      kinds[change] === CHANGE.tombstone || (rules.nullIsUnordered === true && isNullAt(ranks[0]!, change))
    );
  }

  /** Whether a change has no effect on a row that was there before it. */
  private givesWay(change: number, otherRanks: readonly Column[], otherRow: number): boolean {
    const { rules, ranks } = this.changes;
    if (rules.mode === 'dedupe') return true;
    for (let i = 0; i < this.orderings.length && !this.isUnordered(change); i++) {
      const ours = valueAt(ranks[i]!, change);
      const theirs = valueAt(otherRanks[i]!, otherRow);
      const order =
        ours === null || theirs === null
          ? Number(theirs === null) - Number(ours === null)
          : this.orderings[i]!(ours, theirs);
      if (order !== 0) return order < 0;
    }
    if (rules.position.length === 0) return false;
    const [topic, partition, offset] = ranks.slice(-3).map((column) => valueAt(column, change));
    const other = otherRanks.slice(-3).map((column) => valueAt(column, otherRow));
    return topic === other[0] && partition === other[1] && (offset as bigint) < (other[2] as bigint);
  }
}
