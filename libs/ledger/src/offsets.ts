/** A batch's claim on Kafka offsets. Expecting each to be where the batch began is the whole fence. */
import { createHash } from 'node:crypto';
// Types only: a value would load the Kafka client into the compactor.
import type { OffsetSpan, ReadPartition, TopicPartition } from '@weir/kafka';
import {
  epochEntry,
  hashAsEntryValue,
  type LedgerChange,
  nextOffsetOf,
  offsetEntry,
  partitionEntry,
  swapEntry,
} from './entries.ts';
import type { Ledger } from './families.ts';

export type OffsetRange = ReadPartition & OffsetSpan;

export interface PartitionStart extends TopicPartition {
  readonly nextOffset: bigint;
  /** Of the leader in whose log that offset was chosen. */
  readonly leaderEpoch?: number | undefined;
}

export interface BatchClaim {
  readonly pipeline: string;
  readonly epoch: bigint | undefined;
  /** At most one for each partition. */
  readonly ranges: readonly OffsetRange[];
}

export function describeRange(range: OffsetRange): string {
  return `${range.topic}-${range.partition} ${range.firstOffset}-${range.lastOffset}`;
}

/** Keeps a commit's `commitInfo` small however many ranges it covers. */
const MAX_RANGES_NOTED = 64;

export function noteOfRanges(ranges: readonly OffsetRange[]): string {
  return ranges.slice(0, MAX_RANGES_NOTED).map(describeRange).join(', ');
}

export function batchIdOf({ pipeline, epoch, ranges }: BatchClaim): string {
  const lines = [pipeline, String(epoch ?? 0n), ...ranges.map(describeRange).sort()];
  return createHash('sha256').update(lines.join('\n')).digest('hex').slice(0, 24);
}

/** Whether the table still ends exactly where the batch begins. */
export function claimHolds(txns: Ledger, { pipeline, epoch, ranges }: BatchClaim): boolean {
  return (
    txns.get(epochEntry(pipeline)) === epoch &&
    ranges.every((range) => nextOffsetOf(txns, pipeline, range) === range.firstOffset)
  );
}

export function claimOffsets(change: LedgerChange, { pipeline, epoch, ranges }: BatchClaim): void {
  change.expects.set(epochEntry(pipeline), epoch);
  for (const range of ranges) {
    change.expects.set(offsetEntry(pipeline, range), range.firstOffset - 1n);
    change.txns.set(offsetEntry(pipeline, range), range.lastOffset);
  }
}

const NO_FILTER = 0n;

function filterHash(filter: string | undefined): bigint {
  return filter === undefined ? NO_FILTER : hashAsEntryValue(filter);
}

/** Notes a change of filter, so that an audit does not take the old one's skips for lost rows. */
export function noteFilter(change: LedgerChange, txns: Ledger, claim: BatchClaim, filter?: string): void {
  const hash = filterHash(filter);
  for (const range of claim.ranges) {
    const entry = partitionEntry(claim.pipeline, range, 'filter');
    const previous = txns.get(entry) ?? NO_FILTER;
    if (previous === hash) continue;
    swapEntry(change, txns, entry, hash);
    if (previous !== NO_FILTER) {
      swapEntry(change, txns, partitionEntry(claim.pipeline, range, 'filter-from'), range.firstOffset);
    }
  }
}

/** Records before the returned offset may have been skipped by a filter other than this one. */
export function otherFilterEnd(
  txns: Ledger,
  pipeline: string,
  partition: TopicPartition,
  filter?: string,
): bigint {
  const inForce = txns.get(partitionEntry(pipeline, partition, 'filter')) ?? NO_FILTER;
  if (inForce !== NO_FILTER && inForce !== filterHash(filter))
    return nextOffsetOf(txns, pipeline, partition) ?? 0n;
  return txns.get(partitionEntry(pipeline, partition, 'filter-from')) ?? 0n;
}
