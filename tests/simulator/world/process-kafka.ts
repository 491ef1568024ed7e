/** One process's way to Kafka. News of a rebalance takes time to arrive, so owners go stale. */

import type { GroupMember, KafkaCluster, TopicPartition } from '@weir/kafka';
import { WeirError } from '@weir/runtime';
import type { GroupOptions, SubscribedTopic } from '../../../libs/kafka/src/cluster.ts';
import type { SimulatedProcess } from './simulated-process.ts';

const LATENCY_MS = [2, 20] as const;
const HEARTBEAT_MS = 1500;

export function connectKafka(process: SimulatedProcess): KafkaCluster {
  const { kafka, scheduler, weather } = process.world;
  const send = <T>(request: () => Promise<T>): Promise<T> =>
    process.roundTrip(LATENCY_MS, async () => {
      if (weather.brokerOutages === 0) return request();
      throw new WeirError('transient', 'kafka_unreachable', 'Cannot reach the broker');
    });
  return {
    describeTopics: (names) => send(() => kafka.describeTopics(names)),
    listTopicNames: () => send(() => kafka.listTopicNames()),
    listOffsets: (partitions, query) => send(() => kafka.listOffsets(partitions, query)),
    fetch: (positions, limits) =>
      send(async () => {
        if (limits.minBytes <= 1) return kafka.fetch(positions, limits);
        // A run's trickle of records never adds up to more, so a broker would wait out the time.
        await new Promise<void>((resolve) => scheduler.after(limits.maxWaitMs, resolve));
        return kafka.fetch(positions, { ...limits, maxWaitMs: 0 });
      }),
    divergingOffsets: (partitions) => send(() => kafka.divergingOffsets(partitions)),
    leaderEpochOf: (partition) => kafka.leaderEpochOf(partition),
    leaderOf: () => kafka.leaderOf(),
    joinGroup: (options) => new Membership(process, options),
    close: () => {},
  };
}

export class Membership implements GroupMember {
  private readonly member: GroupMember;
  private topics: readonly SubscribedTopic[] = [];
  private state: 'member' | 'evicted' | 'left' = 'member';
  private news: readonly TopicPartition[] | undefined;

  constructor(
    private readonly process: SimulatedProcess,
    private readonly options: GroupOptions,
  ) {
    this.member = process.world.kafka.joinGroup({ ...options, onAssignment: (news) => this.tell(news) });
    process.memberships.push(this);
  }

  subscribe(topics: readonly SubscribedTopic[]): void {
    this.topics = topics;
    if (this.state === 'member') this.member.subscribe(topics);
  }

  readonly mirror: GroupMember['mirror'] = (offsets) => this.member.mirror(offsets);

  leave(): Promise<void> {
    this.state = 'left';
    return this.member.leave();
  }

  /** The group goes on without this member, which works on in ignorance for `unawareMs` or until it thaws. */
  evict(unawareMs: number): void {
    if (this.state !== 'member') return;
    this.state = 'evicted';
    this.process.trace('is evicted from the group');
    void this.member.leave();
    this.process.after(unawareMs, () => this.process.after(HEARTBEAT_MS, () => this.rejoin()));
  }

  private rejoin(): void {
    if (this.state !== 'evicted') return;
    this.state = 'member';
    this.options.onAssignment([]);
    if (this.topics.length > 0) this.member.subscribe(this.topics);
  }

  /** Only the latest assignment is heard, at the next heartbeat. */
  private tell(assignment: readonly TopicPartition[]): void {
    const isWaiting = this.news !== undefined;
    this.news = assignment;
    if (isWaiting) return;
    this.process.after(this.process.world.dice.between(1, HEARTBEAT_MS), () => {
      const news = this.news!;
      this.news = undefined;
      if (this.state !== 'left') this.options.onAssignment(news);
    });
  }
}
