/** Complete-through: once the table has reached the high watermarks that were read at some time, it is complete through that time. */

import type { PipelineConfig } from '@weir/config';
import { partitionName, type ReadPartition, type TopicPartition } from '@weir/kafka';
import {
  completeThroughMs,
  epochEntry,
  type Ledger,
  leaderRunOf,
  nextOffsetOf,
  type PartitionTime,
  timeOf,
} from '@weir/ledger';
import { Sealing } from '@weir/maintenance';
import type { Definition, Snapshot } from '@weir/table';

/** Under a long backlog the samples are thinned, which only makes the time advance in larger steps. */
const MAX_SAMPLES = 64;

export interface Watermarks {
  /** Taken before the partitions were listed and their watermarks read. */
  readonly timeMs: number;
  /** The pipeline's epoch then. After a reset the same offsets may belong to another topic. */
  readonly epoch: bigint | undefined;
  readonly highWatermarks: ReadonlyMap<string, bigint>;
  readonly leaders?: ReadonlyMap<string, LeaderCheck>;
}

export interface LeaderCheck {
  readonly leaderEpoch: number;
  /** The table's next offset, up to which this leader's log was seen to have all that was read. */
  readonly checkedOffset: bigint | undefined;
}

export interface Reached extends ReadPartition {
  readonly nextOffset: bigint;
}

export class WatermarkHistory {
  private samples: Watermarks[] = [];
  /** This run has read nothing from an earlier leader. */
  private readonly firstLeaderEpochs: Map<string, number> = new Map();

  add(sample: Watermarks): void {
    if (this.samples.length >= MAX_SAMPLES) this.samples = this.samples.filter((_, index) => index % 2 === 0);
    this.samples.push(sample);
    for (const [name, { leaderEpoch }] of sample.leaders ?? [])
      if (!this.firstLeaderEpochs.has(name)) this.firstLeaderEpochs.set(name, leaderEpoch);
  }

  /** The latest time at which the partition held nothing at or beyond `nextOffset`. */
  timeReached(at: Reached, epoch: bigint | undefined): number | undefined {
    return this.samples.findLast((sample) => sample.epoch === epoch && this.covers(at, sample))?.timeMs;
  }

  /** Offsets that an earlier leader gave out say nothing of a later leader's log, unless it is known to have them. */
  private covers({ nextOffset, lastRun, ...at }: Reached, sample: Watermarks): boolean {
    const name = partitionName(at);
    const [highWatermark, leader] = [sample.highWatermarks.get(name), sample.leaders?.get(name)];
    if (highWatermark === undefined) return false;
    if (!leader || !lastRun || lastRun.leaderEpoch >= leader.leaderEpoch) return highWatermark <= nextOffset;
    const isChecked =
      leader.checkedOffset === nextOffset || leader.leaderEpoch === this.firstLeaderEpochs.get(name);
    return isChecked && highWatermark === nextOffset;
  }

  /** Forgets the samples that the table has passed on every partition. */
  dropBefore(timeMs: number): void {
    this.samples = this.samples.filter((sample) => sample.timeMs >= timeMs);
  }
}

const IDLE_COMMIT_EVERY_MS = 5 * 60_000;

/** Decides which complete-through times a commit may carry, and when they need a commit of their own. */
export class CompleteThroughTracker {
  private readonly history: WatermarkHistory = new WatermarkHistory();
  private sealing: { readonly table: Definition; readonly rules: Sealing } | undefined;

  constructor(private readonly config: PipelineConfig) {}

  addWatermarks(watermarks: Watermarks, txns: Ledger): void {
    this.history.dropBefore(completeThroughMs(txns, this.config.name) ?? 0);
    this.history.add(watermarks);
  }

  /** The times, later than the table's, that these partitions have reached with the offsets in `txns`. */
  newTimes(txns: Ledger, partitions: readonly TopicPartition[]): PartitionTime[] {
    const { name } = this.config;
    const epoch = txns.get(epochEntry(name));
    return partitions.flatMap(({ topic, partition }) => {
      const at = { topic, partition };
      const nextOffset = nextOffsetOf(txns, name, at);
      const lastRun = leaderRunOf(txns, name, at);
      const timeMs =
        nextOffset === undefined
          ? undefined
          : this.history.timeReached({ ...at, nextOffset, lastRun }, epoch);
      return timeMs !== undefined && timeMs > (timeOf(txns, name, at) ?? -1) ? [{ ...at, timeMs }] : [];
    });
  }

  isCommitDue(snapshot: Snapshot, partitions: readonly TopicPartition[]): boolean {
    return this.newTimes(snapshot.txns, partitions).some((time) => {
      const storedMs = timeOf(snapshot.txns, this.config.name, time);
      if (storedMs === undefined || time.timeMs - storedMs >= IDLE_COMMIT_EVERY_MS) return true;
      return this.sealingOf(snapshot).crosses(storedMs, time.timeMs);
    });
  }

  private sealingOf(table: Definition): Sealing {
    if (!this.sealing?.table.equals(table))
      this.sealing = { table, rules: new Sealing(this.config.table, table) };
    return this.sealing.rules;
  }
}
