/** What an audit has to say about particular offsets, gathered into ranges. */
import type { TopicPartition } from '@weir/kafka';

const MAX_RANGES_NAMED = 20;
const MAX_COLUMNS_NAMED = 20;

/**
 * Each is a broken promise. `unexpected` is a row of an aborted transaction, or one beyond the table's offsets.
 * `stale` is a row that a later record of its key should have replaced or deleted.
 * `different` is a row or dead letter that does not hold what its record does.
 */
export type Fault = 'missing' | 'repeated' | 'unexpected' | 'stale' | 'different' | 'different-dead-letter';

/** Each is a reason why offsets could not be checked, or need not hold exactly one row. */
export type Exemption =
  | 'expired'
  | 'compacted'
  | 'deleted'
  | 'presumed-deleted'
  | 'row-expired'
  | 'dead-letter-expired'
  | 'before-start'
  | 'earlier-filter'
  | 'earlier-key'
  | 'other-config'
  | 'kept-value'
  | 'transformed'
  | 'skipped-by-operator'
  | 'repeated-by-operator'
  | 'topic-gone';

export interface Finding<Kind> extends TopicPartition {
  readonly kind: Kind;
  count: bigint;
  /** First and last offsets, of the first few ranges only. */
  readonly ranges: [bigint, bigint][];
  /** For contents that differ: the first few columns that do. */
  columns?: string[];
}

export interface RepeatedKeys {
  readonly kind: 'repeated-key';
  readonly count: bigint;
  /** False if there were too many to count them all. */
  readonly isComplete: boolean;
  /** The first few, each as the stored values of its columns. */
  readonly keys: readonly (readonly string[])[];
}

export class Findings<Kind> {
  private readonly byKind: Map<Kind, Finding<Kind>> = new Map();

  constructor(private readonly at: TopicPartition) {}

  get list(): Finding<Kind>[] {
    return [...this.byKind.values()];
  }

  add(kind: Kind, firstOffset: bigint, lastOffset: bigint = firstOffset): void {
    if (lastOffset < firstOffset) return;
    const { topic, partition } = this.at;
    if (!this.byKind.has(kind)) this.byKind.set(kind, { kind, topic, partition, count: 0n, ranges: [] });
    const finding = this.byKind.get(kind)!;
    finding.count += lastOffset - firstOffset + 1n;
    const latest = finding.ranges.at(-1);
    if (latest?.[1] === firstOffset - 1n) latest[1] = lastOffset;
    else if (finding.ranges.length < MAX_RANGES_NAMED) finding.ranges.push([firstOffset, lastOffset]);
  }

  addColumns(kind: Kind, offset: bigint, columns: readonly string[]): void {
    this.add(kind, offset);
    const finding = this.byKind.get(kind)!;
    finding.columns = [...new Set([...(finding.columns ?? []), ...columns])].slice(0, MAX_COLUMNS_NAMED);
  }
}
