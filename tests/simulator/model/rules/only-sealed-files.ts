/** Where nothing is idle, the compactor rewrites only rows that arrived `sealAfter` before complete-through. */

import { completeThroughAt } from '../entries.ts';
import type { Model, Rule } from '../model.ts';
import type { ObservedCommit } from '../table-model.ts';
import { Violation } from '../violation.ts';

const DAY_MS = 86_400_000;

export const BUSY_COMPACTOR_NAME = 'busy-compactor';

export class OnlySealedFiles implements Rule {
  private furthestMs = -Infinity;

  constructor(private readonly model: Model) {}

  afterCommit({ table, writer, operation, added, removed, after }: ObservedCommit): void {
    const { world, main } = this.model;
    if (table !== main) return;
    this.furthestMs = Math.max(this.furthestMs, completeThroughAt(after, world.producer));
    if (operation !== 'OPTIMIZE' || !writer.name.startsWith(BUSY_COMPACTOR_NAME)) return;
    const broken = (problem: string): Violation =>
      new Violation('only sealed files', `version ${after.version} ${problem}`);
    const { write, table: config } = writer.config;
    const sealsByDay = write.mode === 'append' && after.partitionColumns.includes('day');

    const ids = new Set(removed.flatMap((key) => table.recordsIn(key)).map(({ id }) => id));
    for (const { id, producedMs } of world.producer.records.flat().filter(({ id }) => ids.has(id))) {
      if (producedMs - world.maxSkewMs + config.sealAfterMs > this.furthestMs)
        throw broken(`rewrites id ${id}, which is not sealed`);
      if (sealsByDay && producedMs - (producedMs % DAY_MS) + DAY_MS > this.furthestMs)
        throw broken(`rewrites id ${id}, whose day is open`);
    }
    world.count(added.length > 1 ? 'sealed by arrival: clustered' : 'sealed by arrival');
  }
}
