/** A one-broker Kafka in memory, for tests that control time and order. It passes the real client's contract suite. */
import { type Clock, Wakeup } from '@weir/runtime';
import { BrokerError, UNKNOWN_TOPIC } from '../../src/client/client-errors.ts';
import type {
  FetchLimits,
  FetchPosition,
  GroupMember,
  GroupOptions,
  KafkaCluster,
  OffsetQuery,
  RawFetch,
  ReadPartition,
  TopicInfo,
  TopicPartition,
} from '../../src/cluster.ts';
import { MemoryGroup } from './memory-group.ts';
import { MemoryPartition } from './memory-partition.ts';

export type { MemoryPartition };

export class MemoryKafka implements KafkaCluster {
  /** For each partition of a fetch. */
  maxBatchesPerFetch = 16;
  private readonly topics: Map<string, { id: string; partitions: MemoryPartition[] }> = new Map();
  private readonly groups: Map<string, MemoryGroup> = new Map();
  private readonly waitingFetches: Set<Wakeup> = new Set();
  private topicsCreated = 0;

  constructor(private readonly clock: Clock) {}

  /** Replaces any topic of that name. */
  createTopic(name: string, partitionCount: number): void {
    this.topics.set(name, { id: `topic-${this.topicsCreated++}`, partitions: [] });
    this.growTopic(name, partitionCount);
  }

  deleteTopic(name: string): void {
    this.topics.delete(name);
  }

  growTopic(name: string, partitionCount: number): void {
    const { partitions } = this.topics.get(name)!;
    const wakeFetches = (): void => {
      for (const wakeup of this.waitingFetches) wakeup.notify();
    };
    while (partitions.length < partitionCount)
      partitions.push(new MemoryPartition(() => this.clock.nowMs(), wakeFetches));
  }

  partition({ topic, partition }: TopicPartition): MemoryPartition {
    const found = this.topics.get(topic)?.partitions[partition];
    if (found === undefined) throw new BrokerError(UNKNOWN_TOPIC, `topic ${topic}`);
    return found;
  }

  group(groupId: string): MemoryGroup {
    if (!this.groups.has(groupId)) this.groups.set(groupId, new MemoryGroup());
    return this.groups.get(groupId)!;
  }

  async describeTopics(names: readonly string[]): Promise<TopicInfo[]> {
    return names.flatMap((name) => {
      const topic = this.topics.get(name);
      return topic === undefined ? [] : [{ name, id: topic.id, partitionCount: topic.partitions.length }];
    });
  }

  async listTopicNames(): Promise<string[]> {
    return [...this.topics.keys()].sort();
  }

  async listOffsets(partitions: readonly TopicPartition[], query: OffsetQuery): Promise<bigint[]> {
    return partitions.map((partition) => this.partition(partition).offset(query));
  }

  async divergingOffsets(partitions: readonly ReadPartition[]): Promise<(bigint | undefined)[]> {
    return partitions.map((at) => at.lastRun && this.partition(at).divergingOffsetFrom(at.lastRun));
  }

  leaderEpochOf({ topic, partition }: TopicPartition): number | undefined {
    return this.topics.get(topic)?.partitions[partition]?.leaderEpoch;
  }

  leaderOf(): number {
    return 0;
  }

  async fetch(positions: readonly FetchPosition[], limits: FetchLimits): Promise<RawFetch[]> {
    const results = positions.map((position) => this.read(position));
    if (results.some((result) => result.kind !== 'records' || result.batches.length > 0)) return results;
    const wakeup = new Wakeup(this.clock);
    this.waitingFetches.add(wakeup);
    await wakeup.wait(limits.maxWaitMs);
    this.waitingFetches.delete(wakeup);
    return positions.map((position) => this.read(position));
  }

  joinGroup(options: GroupOptions): GroupMember {
    return this.group(options.groupId).join(options);
  }

  /** Its clients share it, so there is nothing of theirs to close. */
  close(): void {}

  private read(position: FetchPosition): RawFetch {
    const topic = this.topics.get(position.topic);
    const partition = topic?.id === position.topicId ? topic?.partitions[position.partition] : undefined;
    if (partition !== undefined) return partition.read(position, this.maxBatchesPerFetch);
    return { kind: 'error', position, error: new BrokerError(UNKNOWN_TOPIC, `topic ${position.topic}`) };
  }
}
