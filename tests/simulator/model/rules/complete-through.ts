/** All that Kafka held at a partition's time, and in any partition at the earliest of them, is in the table. */

import type { StoreChange } from '../../world/bucket.ts';
import { completeThroughAt, nextOffsetAt, numberAt, partitionEntry } from '../entries.ts';
import type { Model, Rule } from '../model.ts';
import type { ObservedCommit } from '../table-model.ts';
import { Violation } from '../violation.ts';

const DAY_MS = 86_400_000;

export class CompleteThrough implements Rule {
  private furthestMs = -Infinity;

  constructor(private readonly model: Model) {}

  afterCommit({ table, after }: ObservedCommit): void {
    if (table !== this.model.main) return;
    const { producer, maxSkewMs } = this.model.world;
    const tableMs = completeThroughAt(after, producer);
    this.furthestMs = Math.max(this.furthestMs, tableMs);
    for (const [partition, records] of producer.records.entries()) {
      const timeMs = numberAt(after, partitionEntry(partition, 'time')) ?? tableMs;
      const next = nextOffsetAt(after, partition) ?? 0;
      const missing = records.find(({ offset, state }) => offset >= next && state !== 'aborted');
      // The time is read from some process's clock, and can be no better than that.
      if (missing === undefined || missing.producedMs >= timeMs - maxSkewMs) continue;
      const earlyMs = timeMs - missing.producedMs;
      const message = `version ${after.version} lacks ${partition}@${missing.offset}, produced ${earlyMs} ms before its time`;
      throw new Violation('complete-through', message);
    }
  }

  afterChange({ key }: StoreChange): void {
    const day = /^day=([\d-]+)\/_SUCCESS$/.exec(key)?.[1];
    if (day === undefined) return;
    this.model.world.count('sealed partition');
    if (Date.parse(day) + DAY_MS > this.furthestMs) {
      throw new Violation(
        'complete-through',
        `${key} was written before the table was complete through that day`,
      );
    }
  }

  awaited(): string | undefined {
    const { producer, maxSkewMs } = this.model.world;
    const lastMs = Math.max(...producer.records.map((records) => records.at(-1)?.producedMs ?? 0));
    const isPast = completeThroughAt(this.model.main.newest, producer) >= lastMs - maxSkewMs;
    return isPast ? undefined : 'complete-through has not passed the last record';
  }
}
