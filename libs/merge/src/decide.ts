/** Decides for each key of a batch whether to insert, replace or keep its row, given the live rows that have it. Pure. */
import { type DataFile, fingerprint, indexesWhere, type Removal, risingLookup } from '@weir/table';
import { CHANGE, type Fold } from './fold.ts';
import type { Matches } from './keys/key-finder.ts';

/** `suppressed`: a later delete or truncate has cancelled the key's changes, so whatever is stored stays. */
export const ACTION = { absent: 0, replaced: 1, stays: 2, suppressed: 3 } as const;

export interface MatchedFile {
  readonly file: DataFile;
  readonly matches: Matches;
  readonly deleted: Uint32Array;
}

export interface KeyedRemoval extends Removal {
  readonly positions: Uint32Array;
  /** One for each position. */
  readonly keys: Uint32Array;
}

export interface Decision {
  /** By key: what happens to the stored row, as a value of `ACTION`. */
  readonly actions: Uint8Array;
  readonly removals: readonly KeyedRemoval[];
}

/** Each change is in exactly one of the first four. */
export interface MergeCounts {
  inserted: number;
  updated: number;
  /** Deletes that were the winning change of their key, whether or not it had a row. */
  deletes: number;
  /** A repeated key under dedupe; under upsert, a change that a newer one or a newer row has outdated. */
  superseded: number;
  /** Of those, the rows that a remembered delete or a truncate kept from coming back. */
  suppressed: number;
  rowsDeleted: number;
}

/** A table that had a key twice before it became keyed is left with one row once that key is written. */
export function decide(
  fold: Fold,
  matched: readonly MatchedFile[],
  suppressedKeys: readonly number[] = [],
): Decision {
  const actions = new Uint8Array(fold.changes.kinds.length);
  for (const key of suppressedKeys) actions[key] = ACTION.suppressed;
  const liveMatches = matched.map(({ matches, deleted }) => {
    const isDeleted = risingLookup(deleted);
    const live = indexesWhere(matches.positions.length, (index) => !isDeleted(matches.positions[index]!));
    const outranks = risingLookup(matches.outranking);
    for (const index of live) {
      const key = matches.keys[index]!;
      actions[key] = Math.max(actions[key]!, outranks(index) ? ACTION.stays : ACTION.replaced);
    }
    return live;
  });
  const removals = matched.map(({ file, matches: { rowCount, positions, keys } }, each) => {
    const live = liveMatches[each]!;
    const removed = indexesWhere(live.length, (at) => actions[keys[live[at]!]!] === ACTION.replaced).map(
      (at) => live[at]!,
    );
    return {
      file,
      rowCount,
      positions: removed.map((index) => positions[index]!),
      keys: removed.map((index) => keys[index]!),
    };
  });
  return { actions, removals: removals.filter(({ positions }) => positions.length > 0) };
}

/** Equal for equal decisions, in whatever order the files came. */
export function idOf({ actions, removals }: Decision): string {
  return fingerprint(
    actions,
    removals
      .map(({ file, positions }) => fingerprint(file.path, positions))
      .sort()
      .join(),
  );
}

export function applies(action: number): boolean {
  return action < ACTION.stays;
}

export function isPut({ changes, winner }: Fold, key: number): boolean {
  return changes.kinds[winner[key]!] === CHANGE.put;
}

export function countsOf(fold: Fold, { actions }: Decision): MergeCounts {
  const counts = { inserted: 0, updated: 0, deletes: 0, superseded: 0, suppressed: 0, rowsDeleted: 0 };
  for (let row = 0; row < actions.length; row++) {
    const key = fold.table.keyOfRow[row]!;
    const isReplaced = actions[key] === ACTION.replaced;
    const isSuppressedPut = actions[key] === ACTION.suppressed && fold.changes.kinds[row] === CHANGE.put;
    if (isSuppressedPut || fold.afterDeletes.has(row)) counts.suppressed++;
    if (fold.winner[key] !== row || !applies(actions[key]!)) counts.superseded++;
    else if (isPut(fold, key)) counts[isReplaced ? 'updated' : 'inserted']++;
    else {
      counts.deletes++;
      if (isReplaced) counts.rowsDeleted++;
    }
  }
  return counts;
}
