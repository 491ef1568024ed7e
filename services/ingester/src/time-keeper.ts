/** Decides which complete-through times a commit may carry, and when they deserve a commit of their own. */
import type { TopicPartition } from '@weir/kafka';
import { completeThroughMs, nextOffsetOf, type PartitionTime, type Txns, timeOf } from '@weir/ledger';
import { type Mark, Marks } from './marks.ts';

const IDLE_COMMIT_EVERY_MS = 5 * 60_000;

export class TimeKeeper {
  private readonly marks: Marks = new Marks();

  constructor(private readonly pipeline: string) {}

  addMark(mark: Mark, txns: Txns): void {
    this.marks.dropBefore(completeThroughMs(txns, this.pipeline) ?? 0);
    this.marks.add(mark);
  }

  /** The times, later than the table's, that these partitions have reached with the offsets in `txns`. */
  newTimes(txns: Txns, partitions: readonly TopicPartition[]): PartitionTime[] {
    return partitions.flatMap(({ topic, partition }) => {
      const nextOffset = nextOffsetOf(txns, this.pipeline, { topic, partition });
      const timeMs =
        nextOffset === undefined ? undefined : this.marks.timeReached({ topic, partition }, nextOffset);
      const isNew =
        timeMs !== undefined && timeMs > (timeOf(txns, this.pipeline, { topic, partition }) ?? -1);
      return isNew ? [{ topic, partition, timeMs }] : [];
    });
  }

  isCommitDue(txns: Txns, partitions: readonly TopicPartition[]): boolean {
    return this.newTimes(txns, partitions).some((time) => {
      const storedMs = timeOf(txns, this.pipeline, time);
      return storedMs === undefined || time.timeMs - storedMs >= IDLE_COMMIT_EVERY_MS;
    });
  }
}
