/** Where a pipeline stands in Kafka. A batch expects each offset to be where it began, which is the whole fence. */
import { createHash } from 'node:crypto';
import type { OffsetSpan, ReadPartition, TopicInfo, TopicPartition } from '@weir/kafka';
import {
  emptyLedgerChange,
  epochEntry,
  hashAsEntryValue,
  type LedgerChange,
  nextOffsetOf,
  offsetEntry,
  partitionEntry,
  swapEntry,
  topicEntry,
} from './entries.ts';
import { CLEARED, FAMILIES, type Ledger } from './families.ts';
import { noteStartLeader } from './leader-runs.ts';

// Types only: a value would load the Kafka client into the compactor.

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

/** All that may leave a record with no row, so that an audit knows when that changed. */
export interface SkipRule {
  readonly text: string;
  /** The settings beyond its text that decide the outcome, such as the `from` of a column that it reads. */
  readonly inputs: readonly string[];
  /** The hash of the rules that make rows, which covers those settings and others. */
  readonly shaping: bigint;
}

function filterHash(filter: SkipRule | undefined): bigint {
  return filter === undefined ? NO_FILTER : hashAsEntryValue([filter.text, ...filter.inputs].join('\0'));
}

/** The first release hashed only the text. That stands for today's inputs unless rows were last made by other rules. */
function hasOtherFilter(txns: Ledger, pipeline: string, at: TopicPartition, filter?: SkipRule): boolean {
  const stored = txns.get(partitionEntry(pipeline, at, 'filter')) ?? NO_FILTER;
  if (stored === NO_FILTER || stored === filterHash(filter)) return false;
  if (!filter || stored !== hashAsEntryValue(filter.text)) return true;
  const shaping = txns.get(partitionEntry(pipeline, at, 'shape')) ?? CLEARED;
  return shaping !== CLEARED && shaping !== filter.shaping;
}

/** Notes a change of filter, so that an audit does not take the old one's skips for lost rows. */
export function noteFilter(change: LedgerChange, txns: Ledger, claim: BatchClaim, filter?: SkipRule): void {
  const hash = filterHash(filter);
  for (const range of claim.ranges) {
    const entry = partitionEntry(claim.pipeline, range, 'filter');
    if ((txns.get(entry) ?? NO_FILTER) === hash) continue;
    swapEntry(change, txns, entry, hash);
    if (hasOtherFilter(txns, claim.pipeline, range, filter)) {
      swapEntry(change, txns, partitionEntry(claim.pipeline, range, 'filter-from'), range.firstOffset);
    }
  }
}

/** Records before the returned offset may have been skipped by a filter other than this one. */
export function otherFilterEnd(
  txns: Ledger,
  pipeline: string,
  partition: TopicPartition,
  filter?: SkipRule,
): bigint {
  if (hasOtherFilter(txns, pipeline, partition, filter)) return nextOffsetOf(txns, pipeline, partition) ?? 0n;
  return txns.get(partitionEntry(pipeline, partition, 'filter-from')) ?? 0n;
}

export function isTopicRegistered(txns: Ledger, pipeline: string, topic: string): boolean {
  return nextOffsetOf(txns, pipeline, { topic, partition: 0 }) !== undefined;
}

export function isTopicReplaced(
  txns: Ledger,
  pipeline: string,
  topic: Pick<TopicInfo, 'name' | 'id'>,
): boolean {
  const stored = txns.get(topicEntry(pipeline, topic.name, 'id'));
  return stored !== undefined && topic.id !== undefined && stored !== hashAsEntryValue(topic.id);
}

/**
 * Whoever first sees a partition records where it starts, so that `startFrom` is decided once. This also records
 * topic ids, and brings back a retired topic that is read again.
 */
export function register(
  txns: Ledger,
  pipeline: string,
  topics: readonly TopicInfo[],
  starts: readonly PartitionStart[],
): LedgerChange {
  const change = emptyLedgerChange();
  change.expects.set(epochEntry(pipeline), txns.get(epochEntry(pipeline)));
  for (const start of starts) {
    swapEntry(change, txns, offsetEntry(pipeline, start), start.nextOffset - 1n);
    change.txns.set(partitionEntry(pipeline, start, 'start'), start.nextOffset);
    noteStartLeader(change, txns, pipeline, start);
  }
  for (const { name, id } of topics) {
    const idEntry = topicEntry(pipeline, name, 'id');
    if (id !== undefined && !txns.has(idEntry)) swapEntry(change, txns, idEntry, hashAsEntryValue(id));
    const retiredEntry = topicEntry(pipeline, name, 'retired');
    if (txns.get(retiredEntry) === 1n) swapEntry(change, txns, retiredEntry, 0n);
  }
  return change;
}

/** Offsets that an operator has skipped or repeated on purpose. Each is an entry, so a checkpoint keeps it. */
export type OperatorDecision = 'skip' | 'repeat';

export function operatorRanges(
  txns: Ledger,
  pipeline: string,
  { topic, partition }: TopicPartition,
  decision: OperatorDecision,
): OffsetSpan[] {
  return FAMILIES[decision]
    .entriesIn(txns, { pipeline, topic, partition })
    .map(({ parts, value }) => ({ firstOffset: BigInt(parts.first), lastOffset: value }))
    .filter((span) => span.firstOffset <= span.lastOffset);
}

export function recordOperatorRange(
  change: LedgerChange,
  txns: Ledger,
  pipeline: string,
  range: TopicPartition & OffsetSpan,
  decision: OperatorDecision,
): void {
  const key = FAMILIES[decision].key({ ...range, pipeline, first: range.firstOffset });
  if (range.lastOffset > (txns.get(key) ?? -1n)) swapEntry(change, txns, key, range.lastOffset);
}
