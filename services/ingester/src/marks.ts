/** High watermarks with the times at which they were read: the evidence for complete-through. */
import { partitionName, type TopicPartition } from '@weir/kafka';

/** Under a long backlog the marks are thinned, which only makes the time advance in larger steps. */
const MAX_MARKS = 64;

export interface Mark {
  /** Taken before the partitions were listed and their watermarks read. */
  readonly timeMs: number;
  /** The pipeline's epoch then. After a reset the same offsets may belong to another topic. */
  readonly epoch: bigint | undefined;
  readonly highWatermarks: ReadonlyMap<string, bigint>;
}

export class Marks {
  private marks: Mark[] = [];

  add(mark: Mark): void {
    if (this.marks.length >= MAX_MARKS) this.marks = this.marks.filter((_, index) => index % 2 === 0);
    this.marks.push(mark);
  }

  /** The latest time at which the partition held nothing at or beyond `nextOffset`. */
  timeReached(partition: TopicPartition, nextOffset: bigint, epoch: bigint | undefined): number | undefined {
    const name = partitionName(partition);
    return this.marks.findLast(
      (mark) => mark.epoch === epoch && (mark.highWatermarks.get(name) ?? Infinity) <= nextOffset,
    )?.timeMs;
  }

  /** Forgets the marks that the table has passed on every partition. */
  dropBefore(timeMs: number): void {
    this.marks = this.marks.filter((mark) => mark.timeMs >= timeMs);
  }
}
