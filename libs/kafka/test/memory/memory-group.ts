import { assignPartitions, feedName, type Subscription } from '../../src/client/group-protocol.ts';
import {
  type GroupMember,
  type GroupOffset,
  type GroupOptions,
  partitionName,
  type SubscribedTopic,
} from '../../src/cluster.ts';

/** A consumer group that rebalances at once. */
export class MemoryGroup {
  /** The mirrored offsets, by partition name. */
  readonly offsets: Map<string, bigint> = new Map();
  private readonly members: Map<string, { options: GroupOptions; subscription: Subscription }> = new Map();
  private joins = 0;

  join(options: GroupOptions): GroupMember {
    const id = `member-${this.joins++}`;
    return {
      subscribe: (topics: readonly SubscribedTopic[]): void => {
        const subscription = new Map(topics.map((topic) => [feedName(topic), topic.partitionCount]));
        if (String([...(this.members.get(id)?.subscription ?? [])]) === String([...subscription])) return;
        this.members.set(id, { options, subscription });
        this.rebalance();
      },
      mirror: (offsets: readonly GroupOffset[]): void => {
        for (const offset of offsets) this.offsets.set(partitionName(offset), offset.nextOffset);
      },
      leave: async (): Promise<void> => {
        if (this.members.delete(id)) this.rebalance();
      },
    };
  }

  private rebalance(): void {
    const subscriptions = new Map([...this.members].map(([id, member]) => [id, member.subscription]));
    for (const [id, partitions] of assignPartitions(subscriptions))
      this.members.get(id)?.options.onAssignment(partitions);
  }
}
