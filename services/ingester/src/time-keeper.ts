/** Decides which complete-through times a commit may carry, and when they deserve a commit of their own. */
import type { PipelineConfig } from '@weir/config';
import type { TopicPartition } from '@weir/kafka';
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
import { type Mark, Marks } from './marks.ts';

const IDLE_COMMIT_EVERY_MS = 5 * 60_000;

export class TimeKeeper {
  private readonly marks: Marks = new Marks();
  private sealing: { readonly table: Definition; readonly rules: Sealing } | undefined;

  constructor(private readonly config: PipelineConfig) {}

  addMark(mark: Mark, txns: Ledger): void {
    this.marks.dropBefore(completeThroughMs(txns, this.config.name) ?? 0);
    this.marks.add(mark);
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
        nextOffset === undefined ? undefined : this.marks.timeReached({ ...at, nextOffset, lastRun }, epoch);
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
