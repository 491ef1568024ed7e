import type { FirstBadRecord } from '@weir/rows';
import type { Unread } from './survey.ts';

/** Records of the range that stay as they are. */
export interface LeftRecords extends Unread {
  /** They have no row and no dead letter. Under a key, most have given way to other records. */
  missing: number;
  /** A delete, or a newer record of their key, took their rows during the rebuild. */
  changedMeanwhile: number;
  /** Today's config gives their rows another key, or gives them no row. What the key then holds, only other records tell. */
  otherKey: number;
  /** Their rows hold a large value that only an earlier change event sent. */
  keptValue: number;
  /** They cannot be shown to be newer than their key's row, or than a delete of it. */
  maybeOutdated: number;
}

export interface RebuildCounts {
  /** Where the records that were shaped again had been. */
  readonly before: { rows: number; deadLetters: number; missing: number };
  /** What became of them. `skipped` is by a rule, such as the filter or a newer row of the same key. */
  readonly after: { rows: number; deadLetters: number; skipped: number };
  readonly left: LeftRecords;
  firstFailure: FirstBadRecord | null;
  /** Of the last commit. Null if there was none. */
  version: number | null;
}

export function noCounts(): RebuildCounts {
  const unread = { missing: 0, notInKafka: 0, repeated: 0, otherWriter: 0 };
  return {
    before: { rows: 0, deadLetters: 0, missing: 0 },
    after: { rows: 0, deadLetters: 0, skipped: 0 },
    left: { ...unread, changedMeanwhile: 0, otherKey: 0, keptValue: 0, maybeOutdated: 0 },
    firstFailure: null,
    version: null,
  };
}
