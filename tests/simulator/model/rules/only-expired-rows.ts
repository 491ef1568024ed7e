/** An expiry takes only rows that are past their time, adds none, and records how far it went. */

import { numberAt } from '../entries.ts';
import type { Model, Rule } from '../model.ts';
import { isExpiry } from '../records.ts';
import type { ObservedCommit } from '../table-model.ts';
import { Violation } from '../violation.ts';

const DAY_MS = 86_400_000;

export class OnlyExpiredRows implements Rule {
  constructor(private readonly model: Model) {}

  afterCommit(commit: ObservedCommit): void {
    const { table, writer, before, after } = commit;
    const { world, main } = this.model;
    if (table !== main || !isExpiry(commit)) return;
    const { by, afterMs } = writer.config.table.expire!;
    const recordedMs = numberAt(after, `weir:expired/${by}`) ?? -Infinity;
    const dueMs = world.scheduler.wallMs + world.maxSkewMs - afterMs;
    const broken = (problem: string): Violation =>
      new Violation('only expired rows', `version ${after.version} ${problem}`);

    const gone = table.rowsOf(before).map(({ id }) => id);
    for (const { id } of table.rowsOf(after)) {
      if (!gone.includes(id)) throw broken(`adds id ${id}`);
      gone.splice(gone.indexOf(id), 1);
    }
    for (const { id, producedMs } of world.producer.records.flat().filter(({ id }) => gone.includes(id))) {
      const lastMs = by === 'day' ? producedMs - (producedMs % DAY_MS) + DAY_MS - 1 : producedMs;
      if (lastMs >= dueMs) throw broken(`drops id ${id} ${lastMs - dueMs} ms early`);
      if (lastMs >= recordedMs) throw broken(`drops id ${id}, which its ledger does not explain`);
    }
    world.count(commit.added.length > 0 ? 'expiry: cut files' : 'expiry: whole files');
  }
}
