/** What `--until-caught-up` waits for: each topic's high watermarks when the run first saw it. */
import { partitionName, partitionsOf, type TopicPartition } from '@weir/kafka';
import { type Ledger, nextOffsetOf } from '@weir/ledger';
import type { Survey } from './survey.ts';

interface Target extends TopicPartition {
  readonly highWatermark: bigint;
}

export class CatchUpGoal {
  private readonly unseenTopics: Set<string>;
  private readonly targets: Map<string, Target> = new Map();

  constructor(
    private readonly pipeline: string,
    topics: readonly string[],
  ) {
    this.unseenTopics = new Set(topics);
  }

  get partitions(): Target[] {
    return [...this.targets.values()];
  }

  /** Whether the survey set any target. */
  observe({ topics, mark }: Survey): boolean {
    // Of a pattern's topics, only those that the first survey finds were there at the start.
    const isFirst = this.targets.size === 0;
    const unseen = topics.filter((topic) => this.unseenTopics.delete(topic.name) || isFirst);
    for (const partition of unseen.flatMap(partitionsOf)) {
      const name = partitionName(partition);
      this.targets.set(name, { ...partition, highWatermark: mark.highWatermarks.get(name)! });
    }
    return unseen.length > 0;
  }

  wantsMore(partition: TopicPartition, nextOffset: bigint): boolean {
    return nextOffset < (this.targets.get(partitionName(partition))?.highWatermark ?? 0n);
  }

  isMet(txns: Ledger): boolean {
    return (
      this.targets.size > 0 &&
      this.unseenTopics.size === 0 &&
      this.partitions.every(
        (target) => !this.wantsMore(target, nextOffsetOf(txns, this.pipeline, target) ?? 0n),
      )
    );
  }
}
