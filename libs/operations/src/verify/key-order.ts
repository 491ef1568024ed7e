/** Which of two changes of a key is the newer, and which a truncate has made void. Takes values and returns values. */
import type { Value } from '@weir/columns';
import { type Ordering, orderingOf } from '@weir/expressions';
import { compareChange, isBeforeEvent, parseStamp, type Stamp } from '@weir/formats';
import { CHANGE, type MergeRules } from '@weir/merge';

interface Ranked {
  readonly rank: readonly Value[];
}

type Change = Ranked & { readonly kind: number };

export class KeyOrder {
  private readonly orderings: readonly Ordering[];
  /** The last of each source table. */
  private readonly truncates: Map<string | undefined, Stamp> = new Map();

  constructor(private readonly rules: MergeRules) {
    this.orderings = rules.orderBy.map(({ type }) => orderingOf(type)!);
  }

  addTruncate(stamp: string): void {
    const truncate = parseStamp(stamp);
    const known = this.truncates.get(truncate.source);
    if (!known || !isBeforeEvent(truncate, known)) this.truncates.set(truncate.source, truncate);
  }

  isTruncated({
    stamp,
    arrivedMicros,
  }: {
    stamp?: string | undefined;
    arrivedMicros?: number | undefined;
  }): boolean {
    if (stamp === undefined) return false;
    return [...this.truncates.values()].some((each) => isBeforeEvent(parseStamp(stamp), each, arrivedMicros));
  }

  isUnordered({ kind, rank }: Change): boolean {
    return kind === CHANGE.tombstone || (this.rules.isByPosition === true && rank[0] === null);
  }

  /** Whether a change takes the place of a row, or a delete, that was there before it. */
  prevails(change: Change, earlier: Ranked): boolean {
    if (this.rules.mode === 'dedupe') return false;
    if (this.isUnordered(change)) return true;
    const order = this.compare(change, earlier, false);
    return order > 0 || (order === 0 && change.kind !== CHANGE.departure);
  }

  /** Whichever of the two came first. */
  isNewer(left: Ranked, right: Ranked): boolean {
    return this.compare(left, right, true) > 0 && this.compare(right, left, false) < 0;
  }

  /** Null is older than any value. */
  private compare(left: Ranked, right: Ranked, isOutOfTurn: boolean): number {
    for (const [index, ordering] of this.orderings.entries()) {
      const [a, b] = [left.rank[index]!, right.rank[index]!];
      if (a === null || b === null) {
        if (a !== b) return a === null ? -1 : 1;
        continue;
      }
      const order =
        index === 0 && this.rules.isByPosition
          ? compareChange(parseStamp(a as string), parseStamp(b as string), { isOutOfTurn })
          : ordering(a, b);
      if (order !== 0) return order;
    }
    return 0;
  }
}
