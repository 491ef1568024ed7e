/** Knows for how long Kafka keeps a pipeline's topics. It serves an alert only, so no failure of it matters. */
import type { KafkaCluster } from '@weir/kafka';
import type { Lag } from './lag-meter.ts';
import type { Survey } from './survey.ts';

const ASK_EVERY_MS = 5 * 60_000;

export class RetentionWatch {
  private readonly retentionMs: Map<string, number | undefined> = new Map();
  private askedMs: number = Number.NEGATIVE_INFINITY;

  async refresh(cluster: KafkaCluster, { topics, mark }: Survey): Promise<void> {
    if (topics.length === 0 || mark.timeMs - this.askedMs < ASK_EVERY_MS) return;
    this.askedMs = mark.timeMs;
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
