/**
 * The leader epoch of each partition's last records. It is stored with their offsets, so it stays true if a writer
 * that keeps none, as the first release, goes on.
 */

import { extendRun, type KafkaCluster, type LeaderRun, type TopicPartition } from '@weir/kafka';
import { WeirError } from '@weir/runtime';
import { type LedgerChange, partitionEntry, swapEntry } from './entries.ts';
import { CLEARED, FAMILIES, type Ledger } from './families.ts';
import type { BatchClaim, PartitionStart } from './offsets.ts';

/** The epochs before the last that are kept, newest first. */
const EARLIER = [1, 2, 3, 4] as const;

export function leaderRunOf(txns: Ledger, pipeline: string, at: TopicPartition): LeaderRun | undefined {
  const epoch = txns.get(partitionEntry(pipeline, at, 'leader')) ?? CLEARED;
  if (epoch === CLEARED) return undefined;
  const before = EARLIER.flatMap((place) => {
    const earlier = txns.get(FAMILIES.earlierLeader.key({ ...at, pipeline, place })) ?? CLEARED;
    if (earlier === CLEARED) return [];
    return {
      leaderEpoch: Number(earlier),
      firstOffset: txns.get(FAMILIES.earlierLeaderFrom.key({ ...at, pipeline, place }))!,
    };
  });
  return {
    leaderEpoch: Number(epoch),
    firstOffset: txns.get(partitionEntry(pipeline, at, 'leader-from'))!,
    lastOffset: txns.get(partitionEntry(pipeline, at, 'leader-to'))!,
    ...(before.length > 0 && { before }),
  };
}

export interface Divergence extends TopicPartition {
  /** The first offset at which Kafka no longer has what the table has read. */
  readonly offset: bigint;
}

/** The partitions must be of the topics that the table has offsets for. */
export async function findDivergences(
  cluster: KafkaCluster,
  txns: Ledger,
  pipeline: string,
  partitions: readonly TopicPartition[],
): Promise<Divergence[]> {
  const read = partitions.map((at) => ({ ...at, lastRun: leaderRunOf(txns, pipeline, at) }));
  const offsets = await cluster.divergingOffsets(read);
  return read.flatMap(({ topic, partition }, index) => {
    const offset = offsets[index];
    return offset === undefined ? [] : { topic, partition, offset };
  });
}

export async function assertLogsContinue(
  cluster: KafkaCluster,
  txns: Ledger,
  pipeline: string,
  partitions: readonly TopicPartition[],
): Promise<void> {
  const divergences = await findDivergences(cluster, txns, pipeline, partitions);
  const [first] = divergences;
  if (!first) return;
  const ofTopic = divergences.filter(({ topic }) => topic === first.topic);
  const places = ofTopic.map(({ topic, partition, offset }) => `${topic}-${partition} at offset ${offset}`);
  const to = ofTopic.map(({ partition, offset }) => `${partition}=${offset}`);
  const message = `Kafka's log parts from the table's in ${places.join(', ')}: a new leader lacks records that the table has, and uses their offsets again`;
  throw new WeirError('stop', 'kafka_log_truncated', message, {
    hint: `To keep those rows and read the new records: weir offsets reset -p ${pipeline} --topic ${first.topic} --to ${to.join(',')} --execute`,
  });
}

export function noteLeaderRuns(change: LedgerChange, txns: Ledger, { pipeline, ranges }: BatchClaim): void {
  for (const { lastRun, ...at } of ranges) {
    if (!lastRun) continue;
    const stored = leaderRunOf(txns, pipeline, at);
    const hasRecords = stored !== undefined && stored.firstOffset <= stored.lastOffset;
    if (hasRecords && stored.leaderEpoch === lastRun.leaderEpoch)
      change.txns.set(partitionEntry(pipeline, at, 'leader-to'), lastRun.lastOffset);
    else beginRun(change, txns, pipeline, at, extendRun(stored, lastRun)!);
  }
}

/**
 * For an offset that is set by other means than reading. Its leader is stored as an empty run, so that a later one
 * whose log ends before that offset is noticed.
 */
export function noteStartLeader(
  change: LedgerChange,
  txns: Ledger,
  pipeline: string,
  { nextOffset, leaderEpoch, ...at }: PartitionStart,
): void {
  if (leaderEpoch !== undefined && nextOffset > 0n)
    beginRun(change, txns, pipeline, at, {
      leaderEpoch,
      firstOffset: nextOffset,
      lastOffset: nextOffset - 1n,
    });
  else if (leaderRunOf(txns, pipeline, at)) {
    swapEntry(change, txns, partitionEntry(pipeline, at, 'leader'), CLEARED);
  }
}

function beginRun(
  change: LedgerChange,
  txns: Ledger,
  pipeline: string,
  at: TopicPartition,
  run: LeaderRun,
): void {
  swapEntry(change, txns, partitionEntry(pipeline, at, 'leader'), BigInt(run.leaderEpoch));
  swapEntry(change, txns, partitionEntry(pipeline, at, 'leader-from'), run.firstOffset);
  change.txns.set(partitionEntry(pipeline, at, 'leader-to'), run.lastOffset);
  for (const place of EARLIER) {
    const [entry, start] = [FAMILIES.earlierLeader.key({ ...at, pipeline, place }), run.before?.[place - 1]];
    if (start || txns.has(entry)) change.txns.set(entry, start ? BigInt(start.leaderEpoch) : CLEARED);
    if (start) change.txns.set(FAMILIES.earlierLeaderFrom.key({ ...at, pipeline, place }), start.firstOffset);
  }
}
