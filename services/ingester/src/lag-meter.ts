/** How far a table is behind Kafka, in offsets and in time, over the partitions of all instances. */
import { partitionName } from '@weir/kafka';
import { epochEntry, type Ledger, registeredPartitions, timeOf } from '@weir/ledger';
import { type Mark, Marks } from './marks.ts';
import type { BatchContents } from './observer.ts';

export interface Lag {
  readonly records: bigint;
  /** For each topic, how long its oldest uncovered record may have waited. */
  readonly waitedMs: ReadonlyMap<string, number>;
}

export class LagMeter {
  private readonly marks: Marks = new Marks();
  /** By partition, the timestamp of a record near the end of what this process has committed. */
  private readonly reachedMs: Map<string, number> = new Map();
  private firstMarkMs: number | undefined;
  private latest: Mark | undefined;

  constructor(private readonly pipeline: string) {}

  noteMark(mark: Mark): void {
    this.marks.add(mark);
    this.firstMarkMs ??= mark.timeMs;
    this.latest = mark;
  }

  noteCommit({ heads }: BatchContents): void {
    for (const head of heads)
      if (head.timestampMs >= 0) this.reachedMs.set(partitionName(head), head.timestampMs);
  }

  /** Undefined until Kafka has answered. Unless `isWatching`, records may have arrived unseen since then. */
  measure(txns: Ledger, nowMs: number, isWatching: boolean): Lag | undefined {
    const { latest, pipeline } = this;
    if (latest === undefined) return undefined;
    const epoch = txns.get(epochEntry(pipeline));
    const waitedMs = new Map<string, number>();
    let records = 0n;
    for (const partition of registeredPartitions(txns, pipeline)) {
      const name = partitionName(partition);
      const highWatermark = latest.highWatermarks.get(name);
      if (highWatermark === undefined) continue;
      let sinceMs = isWatching ? nowMs : latest.timeMs;
      if (highWatermark > partition.nextOffset) {
        records += highWatermark - partition.nextOffset;
        // The next record came after each of these, so the latest is the closest.
        const earlier = [
          timeOf(txns, pipeline, partition),
          this.marks.timeReached(partition, epoch),
          this.reachedMs.get(name),
        ].filter((timeMs) => timeMs !== undefined);
        sinceMs = earlier.length > 0 ? Math.min(Math.max(...earlier), latest.timeMs) : this.firstMarkMs!;
      }
      waitedMs.set(partition.topic, Math.max(waitedMs.get(partition.topic) ?? 0, nowMs - sinceMs));
    }
    return { records, waitedMs };
  }
}
