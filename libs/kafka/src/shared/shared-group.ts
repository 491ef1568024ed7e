/** One member of a consumer group on behalf of many readers, each with topics of its own. */
import { type Clock, isTransient } from '@weir/runtime';
import {
  type GroupMember,
  type GroupOffset,
  type GroupOptions,
  type KafkaCluster,
  partitionName,
  type SubscribedTopic,
  type TopicPartition,
} from '../cluster.ts';

/** Topics that appear together cost one rebalance. */
const SETTLE_MS = 500;

interface Reader {
  readonly options: GroupOptions;
  topics: readonly SubscribedTopic[];
  /** What it was last told, so that a rebalance disturbs only those that it affects. */
  told: string | undefined;
}

export class SharedGroup {
  private readonly readers: Set<Reader> = new Set();
  private readonly closed: AbortController = new AbortController();
  private member: GroupMember | undefined;
  private assigned: readonly TopicPartition[] = [];
  private isSettling = false;
  private refusal: { readonly error: unknown } | undefined;

  constructor(
    private readonly cluster: KafkaCluster,
    private readonly clock: Clock,
  ) {}

  /** The first reader's group id and session timeout serve for all. */
  join(options: GroupOptions): GroupMember {
    const reader: Reader = { options, topics: [], told: undefined };
    // The member has given up. Readers that come back after they all stopped get another.
    if (this.refusal !== undefined && this.readers.size === 0)
      [this.member, this.refusal] = [undefined, undefined];
    this.readers.add(reader);
    const member = this.memberFor(options);
    return {
      subscribe: (topics: readonly SubscribedTopic[]): void => {
        if (this.refusal !== undefined) options.onError(this.refusal.error);
        if (JSON.stringify(topics) === JSON.stringify(reader.topics)) return;
        reader.topics = topics;
        // A reader that replaces another may find its partitions already assigned, and no rebalance due.
        if (this.shareOf(reader).length > 0) this.tell(reader);
        void this.resubscribe(member);
      },
      mirror: (offsets: readonly GroupOffset[]): void => member.mirror(offsets),
      leave: async (): Promise<void> => {
        this.readers.delete(reader);
        if (reader.topics.length > 0) void this.resubscribe(member);
      },
    };
  }

  async close(): Promise<void> {
    this.closed.abort();
    await this.member?.leave();
  }

  private memberFor({ groupId, sessionTimeoutMs }: GroupOptions): GroupMember {
    this.member ??= this.cluster.joinGroup({
      groupId,
      sessionTimeoutMs,
      onAssignment: (partitions) => {
        this.assigned = partitions;
        for (const reader of this.readers) if (reader.topics.length > 0) this.tell(reader);
      },
      onHealthy: () => {
        for (const { options } of this.readers) options.onHealthy();
      },
      onError: (error) => {
        if (!isTransient(error)) this.refusal = { error };
        for (const { options } of this.readers) options.onError(error);
      },
    });
    return this.member;
  }

  private shareOf(reader: Reader): TopicPartition[] {
    return this.assigned.filter(({ topic }) => reader.topics.some(({ name }) => name === topic));
  }

  private tell(reader: Reader): void {
    const share = this.shareOf(reader);
    const names = share.map(partitionName).join();
    if (names === reader.told) return;
    reader.told = names;
    reader.options.onAssignment(share);
  }

  private async resubscribe(member: GroupMember): Promise<void> {
    if (this.isSettling) return;
    this.isSettling = true;
    await this.clock.sleep(SETTLE_MS, this.closed.signal);
    this.isSettling = false;
    if (!this.closed.signal.aborted) member.subscribe([...this.readers].flatMap((reader) => reader.topics));
  }
}
