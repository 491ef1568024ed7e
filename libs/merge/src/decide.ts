/** What becomes of each key of a batch, given the live rows that have it. Pure. */
import { type DataFile, fingerprint, indexesWhere, type Removal, risingLookup } from '@weir/table';
import { CHANGE, type Fold } from './fold.ts';
import type { Matches } from './key-finder.ts';

/** `void`: a delete or a truncate has overtaken the key's changes, so whatever is stored stays. */
export const FATE = { absent: 0, replaced: 1, stays: 2, void: 3 } as const;

export interface Holder {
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
  /** By key: what happens to the stored row, as a value of `FATE`. */
  readonly fates: Uint8Array;
  readonly removals: readonly KeyedRemoval[];
}

/** Each change is in exactly one of the first four. */
export interface MergeCounts {
  inserted: number;
  updated: number;
  /** Deletes that had the last word on their key, whether or not it had a row. */
  deletes: number;
  /** A repeated key under dedupe; under upsert, a change that a newer one or a newer row made void. */
  superseded: number;
  /** Of those, the rows that a remembered delete or a truncate kept from coming back. */
  suppressed: number;
  rowsDeleted: number;
}

/** A table that had a key twice before it became keyed is left with one row once that key is written. */
export function decide(fold: Fold, holders: readonly Holder[], voidKeys: readonly number[] = []): Decision {
  const fates = new Uint8Array(fold.changes.kinds.length);
  for (const key of voidKeys) fates[key] = FATE.void;
  const liveMatches = holders.map(({ matches, deleted }) => {
    const isDeleted = risingLookup(deleted);
    const live = indexesWhere(matches.positions.length, (index) => !isDeleted(matches.positions[index]!));
    const outranks = risingLookup(matches.outranking);
    for (const index of live) {
      const key = matches.keys[index]!;
      fates[key] = Math.max(fates[key]!, outranks(index) ? FATE.stays : FATE.replaced);
    }
    return live;
  });
  const removals = holders.map(({ file, matches: { rowCount, positions, keys } }, holder) => {
    const live = liveMatches[holder]!;
    const doomed = indexesWhere(live.length, (at) => fates[keys[live[at]!]!] === FATE.replaced).map(
      (at) => live[at]!,
    );
    return {
      file,
      rowCount,
      positions: doomed.map((index) => positions[index]!),
      keys: doomed.map((index) => keys[index]!),
    };
  });
  return { fates, removals: removals.filter(({ positions }) => positions.length > 0) };
}

/** Equal for equal decisions, in whatever order the files came. */
export function idOf({ fates, removals }: Decision): string {
  return fingerprint(
    fates,
    removals
      .map(({ file, positions }) => fingerprint(file.path, positions))
      .sort()
      .join(),
  );
}

export function applies(fate: number): boolean {
  return fate < FATE.stays;
}

export function isPut({ changes, lastWord }: Fold, key: number): boolean {
  return changes.kinds[lastWord[key]!] === CHANGE.put;
}

export function countsOf(fold: Fold, { fates }: Decision): MergeCounts {
  const counts = { inserted: 0, updated: 0, deletes: 0, superseded: 0, suppressed: 0, rowsDeleted: 0 };
  for (let row = 0; row < fates.length; row++) {
    const key = fold.table.keyOfRow[row]!;
    const isReplaced = fates[key] === FATE.replaced;
    const isVoidPut = fates[key] === FATE.void && fold.changes.kinds[row] === CHANGE.put;
    if (isVoidPut || fold.afterDeletes.has(row)) counts.suppressed++;
    if (fold.lastWord[key] !== row || !applies(fates[key]!)) counts.superseded++;
    else if (isPut(fold, key)) counts[isReplaced ? 'updated' : 'inserted']++;
    else {
      counts.deletes++;
      if (isReplaced) counts.rowsDeleted++;
    }
  }
  return counts;
}
