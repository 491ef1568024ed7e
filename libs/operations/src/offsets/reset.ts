/** Moves a pipeline's offsets. Running ingesters drop what they have begun, and go on from the table. */
import { type KafkaCluster, partitionName, partitionsOf, type TopicInfo } from '@weir/kafka';
import {
  type Divergence,
  findDivergences,
  isTopicRegistered,
  isTopicReplaced,
  type Ledger,
  leaderRunOf,
  type PartitionStart,
} from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import type { Retry, Table } from '@weir/table';
import { loadForRepair, untilSettled } from '../attempts.ts';
import { type OffsetMove, planReset, type TopicTargets } from './reset-plan.ts';

/** `offsets` gives the next offset to read, by partition number. */
export type ResetTarget =
  'earliest' | 'latest' | { readonly timeMs: number } | { readonly offsets: ReadonlyMap<number, bigint> };

export interface ResetRequest {
  readonly table: Table;
  readonly cluster: KafkaCluster;
  readonly pipeline: string;
  readonly topics: readonly string[];
  readonly to: ResetTarget;
  readonly allowDuplicates: boolean;
  /** False only previews. */
  readonly execute: boolean;
  /** Wraps each request to Kafka. */
  readonly retry: Retry;
}

export interface ResetReport {
  readonly moves: readonly OffsetMove[];
  /** Null for a preview, and when nothing moves. */
  readonly version: number | null;
}

export function resetOffsets(request: ResetRequest): Promise<ResetReport> {
  const { table, pipeline } = request;
  return untilSettled(table, async () => {
    // The table before Kafka: read the other way round, `latest` could lie behind a running ingester.
    const snapshot = await loadForRepair(table, pipeline);
    const topics: TopicTargets[] = [];
    for (const topic of await describeTopics(request, snapshot.txns)) {
      const targets = await targetsOf(request, snapshot.txns, topic);
      const divergences = await divergencesOf(request, snapshot.txns, topic);
      const led = targets.map((at) => ({ ...at, leaderEpoch: request.cluster.leaderEpochOf(at) }));
      topics.push({ topic, targets: led, divergences });
    }
    const { moves, change } = planReset(snapshot.txns, pipeline, topics);
    if (!request.execute || moves.length === 0) return { moves, version: null };
    if (!request.allowDuplicates) assertNoneGoesBack(moves);
    const outcome = await table.commit(snapshot, {
      operation: 'RESET OFFSETS',
      notes: { pipeline },
      ...change,
    });
    return outcome.kind === 'committed' ? { moves, version: outcome.version } : undefined;
  });
}

async function describeTopics(request: ResetRequest, txns: Ledger): Promise<TopicInfo[]> {
  const { cluster, pipeline, topics, retry } = request;
  const found = await retry(() => cluster.describeTopics(topics));
  for (const topic of topics) {
    if (!isTopicRegistered(txns, pipeline, topic)) throw notRegistered(request.table, pipeline, topic);
    if (!found.some(({ name }) => name === topic)) {
      throw new WeirError('failed', 'no_topic', `Kafka has no topic ${topic}`, {
        hint: 'Name the topic to reset with --topic.',
      });
    }
  }
  return found;
}

export function notRegistered(table: Table, pipeline: string, topic: string): WeirError {
  const message = `${table.store.location} has no offsets of topic ${topic} for pipeline ${pipeline}`;
  return new WeirError('usage', 'topic_not_registered', message, {
    hint: 'weir offsets show lists those that it has. A new topic begins at source.startFrom.',
  });
}

async function targetsOf(request: ResetRequest, txns: Ledger, topic: TopicInfo): Promise<PartitionStart[]> {
  const { cluster, pipeline, to, retry } = request;
  const partitions = partitionsOf(topic);
  if (typeof to === 'string' || 'timeMs' in to) {
    const offsets = await retry(() => cluster.listOffsets(partitions, to === 'latest' ? 'last-stable' : to));
    return partitions.map((at, index) => ({ ...at, nextOffset: offsets[index]! }));
  }
  const starts = await retry(() => cluster.listOffsets(partitions, 'earliest'));
  const ends = await retry(() => cluster.listOffsets(partitions, 'high-watermark'));
  for (const [partition, offset] of to.offsets) {
    const [start, end] = [starts[partition], ends[partition]];
    if (start === undefined || end === undefined) {
      const message = `Topic ${topic.name} has no partition ${partition}; its last is ${topic.partitionCount - 1}`;
      throw new WeirError('usage', 'no_such_partition', message);
    }
    if (offset < start || offset > end) {
      const message = `${partitionName(partitions[partition]!)} can be read from offset ${start} to ${end}, not ${offset}`;
      throw new WeirError('usage', 'offset_out_of_range', message);
    }
  }
  const movesAll = isTopicReplaced(txns, pipeline, topic);
  return partitions
    .filter(({ partition }) => movesAll || to.offsets.has(partition))
    .map((at) => ({ ...at, nextOffset: to.offsets.get(at.partition) ?? starts[at.partition]! }));
}

async function divergencesOf(
  { cluster, pipeline, retry }: ResetRequest,
  txns: Ledger,
  topic: TopicInfo,
): Promise<Divergence[]> {
  if (isTopicReplaced(txns, pipeline, topic)) return [];
  // A cluster that was restored from a backup may not know the table's epochs, and then the operator must say.
  const known = partitionsOf(topic).filter(
    (at) => (leaderRunOf(txns, pipeline, at)?.leaderEpoch ?? 0) <= (cluster.leaderEpochOf(at) ?? 0),
  );
  return retry(() => findDivergences(cluster, txns, pipeline, known));
}

function assertNoneGoesBack(moves: readonly OffsetMove[]): void {
  const back = moves.find(({ kind }) => kind === 'repeat');
  if (back === undefined) return;
  const message = `${partitionName(back)} would go back from offset ${back.from} to ${back.to}, and the table would hold those records twice`;
  throw new WeirError('usage', 'would_duplicate', message, {
    hint: 'Add --allow-duplicates to accept that, or rewind rows and offsets together with weir table restore.',
  });
}
