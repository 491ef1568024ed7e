/** What Weir needs from Kafka. The real client and the in-memory one pass the same contract suite. */
import type { WeirError } from '@weir/runtime';
import type { LeaderRun } from './leader-runs.ts';

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

/** Kafka's own spelling. The number has no hyphen, so the name is unique and serves as a map key. */
export function partitionName({ topic, partition }: TopicPartition): string {
  return `${topic}-${partition}`;
}

export interface TopicInfo {
  readonly name: string;
  /** Changes when the topic is created again. Brokers before 2.8 have none. */
  readonly id: string | undefined;
  readonly partitionCount: number;
}

export function partitionsOf({ name, partitionCount }: TopicInfo): TopicPartition[] {
  return Array.from({ length: partitionCount }, (_, partition) => ({ topic: name, partition }));
}

/** `last-stable` stops before the oldest open transaction; a time gives the first record at or after it. */
export type OffsetQuery = 'earliest' | 'high-watermark' | 'last-stable' | { readonly timeMs: number };

export interface ReadPartition extends TopicPartition {
  /** Of the last records that were read from it, if that is known. */
  readonly lastRun?: LeaderRun | undefined;
}

export interface FetchPosition extends ReadPartition {
  /** Where the broker can check it, only records of the topic with this id are returned. */
  readonly topicId: string | undefined;
  readonly offset: bigint;
}

export interface FetchLimits {
  readonly minBytes: number;
  readonly maxWaitMs: number;
}

export interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: bigint;
}

/** One partition's part of a fetch, as the broker sent it. */
export type RawFetch = { readonly position: FetchPosition } & (
  | {
      readonly kind: 'records';
      readonly batches: Uint8Array;
      /** Set if nothing else uses the buffer in which `batches` lie, so that a slice may take it over. */
      readonly ownsBuffer?: boolean;
      readonly aborted: readonly AbortedTransaction[];
      readonly highWatermark: bigint;
      readonly lastStableOffset: bigint;
    }
  /** Also if the log no longer has the position's last run. */
  | { readonly kind: 'out-of-range' }
  | { readonly kind: 'error'; readonly error: WeirError }
);

export interface GroupOptions {
  readonly groupId: string;
  readonly sessionTimeoutMs: number;
  /** Called with the whole assignment after each rebalance, and with none when membership lapses. */
  readonly onAssignment: (partitions: readonly TopicPartition[]) => void;
  /** Called after each exchange that the group's coordinator accepts. */
  readonly onHealthy: () => void;
  /** After a transient error the member keeps trying; after any other it has given up. */
  readonly onError: (error: unknown) => void;
}

export interface SubscribedTopic extends TopicInfo {
  /** A short id of where its records go. Members share a topic's partitions only if this is the same. */
  readonly table: string;
}

export interface GroupOffset extends TopicPartition {
  readonly nextOffset: bigint;
}

/** The group only shares out the work. Safety never rests on it: the table refuses a stale owner. */
export interface GroupMember {
  /** Joins, or rebalances if the topics or their partition counts have changed. */
  subscribe(topics: readonly SubscribedTopic[]): void;
  /** Copies offsets to the group in the background, for lag tools. No position is ever taken from them. */
  mirror(offsets: readonly GroupOffset[]): void;
  leave(): Promise<void>;
}

/** Every call has a deadline and makes one attempt; a passing fault is a transient WeirError. */
export interface KafkaCluster {
  /** Those of the topics that exist, with their leaders confirmed from now on. Never creates one. */
  describeTopics(names: readonly string[]): Promise<TopicInfo[]>;
  /** Sorted, and without Kafka's own. */
  listTopicNames(): Promise<string[]>;
  /** Undefined if age deletes nothing. Only for alerts, so a cluster need not offer it. */
  retentionMs?(topic: string): Promise<number | undefined>;
  /** Whether Kafka drops records that a later one of their key has replaced. */
  isCompacted?(topic: string): Promise<boolean>;
  /** In the order asked. A time after the last record gives the last stable offset. */
  listOffsets(partitions: readonly TopicPartition[], query: OffsetQuery): Promise<bigint[]>;
  /** In the order asked: the first offset at which the log no longer has what was read, if there is one. */
  divergingOffsets(partitions: readonly ReadPartition[]): Promise<(bigint | undefined)[]>;
  /** The last known epoch of its leader. Brokers before 2.8 give none that can be trusted. */
  leaderEpochOf(partition: TopicPartition): number | undefined;
  /** The last known leader, by which to group positions for `fetch`. */
  leaderOf(partition: TopicPartition): number | undefined;
  /** Reads at read_committed from the leader of the first position. Others may be left out. */
  fetch(positions: readonly FetchPosition[], limits: FetchLimits): Promise<RawFetch[]>;
  joinGroup(options: GroupOptions): GroupMember;
  close(): void;
}

/** The nesting that Kafka's requests use. */
export function partitionsByTopic<Partition extends TopicPartition, Entry>(
  partitions: Iterable<Partition>,
  entryOf: (partition: Partition) => Entry,
): { topic: string; partitions: Entry[] }[] {
  const topics = new Map<string, Entry[]>();
  for (const partition of partitions) {
    if (!topics.has(partition.topic)) topics.set(partition.topic, []);
    topics.get(partition.topic)!.push(entryOf(partition));
  }
  return [...topics].map(([topic, entries]) => ({ topic, partitions: entries }));
}
