/** How far a table is behind Kafka, in offsets and in time, over the partitions of all instances. */
import { type KafkaCluster, partitionName } from '@weir/kafka';
import { epochEntry, type Ledger, registeredPartitions, timeOf } from '@weir/ledger';
import { WatermarkHistory, type Watermarks } from './complete-through.ts';
import type { BatchContents } from './observer.ts';
import type { TopicMetadata } from './topic-watch.ts';

export interface Lag {
  readonly records: bigint;
  /** For each topic, how long its oldest uncovered record may have waited. */
  readonly waitedMs: ReadonlyMap<string, number>;
}

export class LagMeter {
  private readonly history: WatermarkHistory = new WatermarkHistory();
  /** By partition, the timestamp of a record near the end of what this process has committed. */
  private readonly reachedMs: Map<string, number> = new Map();
  private firstSampleMs: number | undefined;
  private latest: Watermarks | undefined;

  constructor(private readonly pipeline: string) {}

  noteWatermarks(watermarks: Watermarks): void {
    this.history.add(watermarks);
    this.firstSampleMs ??= watermarks.timeMs;
    this.latest = watermarks;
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
          this.history.timeReached(partition, epoch),
          this.reachedMs.get(name),
        ].filter((timeMs) => timeMs !== undefined);
        sinceMs = earlier.length > 0 ? Math.min(Math.max(...earlier), latest.timeMs) : this.firstSampleMs!;
      }
      waitedMs.set(partition.topic, Math.max(waitedMs.get(partition.topic) ?? 0, nowMs - sinceMs));
    }
    return { records, waitedMs };
  }
}

const ASK_EVERY_MS = 5 * 60_000;

/** Knows for how long Kafka keeps a pipeline's topics. It only serves an alert, so its failures are ignored. */
export class RetentionWatch {
  private readonly retentionMs: Map<string, number | undefined> = new Map();
  private askedMs: number = Number.NEGATIVE_INFINITY;

  async refresh(cluster: KafkaCluster, { topics, watermarks }: TopicMetadata): Promise<void> {
    if (topics.length === 0 || watermarks.timeMs - this.askedMs < ASK_EVERY_MS) return;
    this.askedMs = watermarks.timeMs;
    for (const { name } of topics) {
      // An ACL may forbid the request, or the broker be away. The last answer then stands.
      this.retentionMs.set(name, await cluster.retentionMs?.(name).catch(() => this.retentionMs.get(name)));
    }
  }

  /** If nothing more were committed. Undefined if no topic is known to have a time limit. */
  leftMs({ waitedMs }: Lag): number | undefined {
    let leastMs = Infinity;
    for (const [topic, ageMs] of waitedMs) {
      leastMs = Math.min(leastMs, (this.retentionMs.get(topic) ?? Infinity) - ageMs);
    }
    return leastMs === Infinity ? undefined : Math.max(leastMs, 0);
  }
}
