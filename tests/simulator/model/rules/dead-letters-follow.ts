/** The dead-letter table takes each staged file that the main table commits, once, and nothing else. */
import { isSlot, pendingKeys, stagedKey } from '../entries.ts';
import type { Model, Rule } from '../model.ts';
import type { ObservedCommit, TableModel } from '../table-model.ts';
import { Violation } from '../violation.ts';

const RULE = 'dead letters follow';

export class DeadLettersFollow implements Rule {
  constructor(private readonly model: Model) {}

  afterCommit(commit: ObservedCommit): void {
    const slots = [...commit.txns.keys()].filter(isSlot);
    if (commit.table === this.model.main) this.checkStaging(commit, slots);
    else this.checkPublishing(commit, slots);
  }

  awaited(): string | undefined {
    const [key] = pendingKeys(this.model.main.newest, this.model.deadLetters.newest);
    return key && `${key} is not published`;
  }

  private checkStaging({ before, after }: ObservedCommit, slots: readonly string[]): void {
    for (const slot of slots) {
      const held = before.txns.get(slot) ?? 0n;
      if (after.txns.get(slot) !== held + 1n) {
        throw new Violation(
          RULE,
          `version ${after.version} moves ${slot} from ${held} to ${after.txns.get(slot)}`,
        );
      }
      if ((this.model.deadLetters.newest.txns.get(slot) ?? 0n) !== held) {
        throw new Violation(RULE, `version ${after.version} overwrites ${slot}, whose file is not published`);
      }
    }
  }

  private checkPublishing(commit: ObservedCommit, slots: readonly string[]): void {
    const { table, before, after, added, removed } = commit;
    const { main } = this.model;
    for (const slot of slots) {
      const sequence = after.txns.get(slot);
      if (sequence === main.newest.txns.get(slot) && sequence === (before.txns.get(slot) ?? 0n) + 1n)
        continue;
      throw new Violation(
        RULE,
        `dead-letter version ${after.version} publishes ${slot} ${sequence} out of turn`,
      );
    }
    const staged = slots.map((slot) => stagedKey(main.newest, slot));
    const dropped = removed.filter((key) => before.files.has(key));
    const expected = [...namesIn(main, staged), ...namesIn(table, dropped)].sort().join();
    const found = namesIn(
      table,
      added.filter((key) => !before.files.has(key)),
    )
      .sort()
      .join();
    if (found !== expected) {
      throw new Violation(RULE, `dead-letter version ${after.version} adds [${found}], not [${expected}]`);
    }
  }
}

function namesIn(table: TableModel, keys: readonly string[]): string[] {
  return keys.flatMap((key) => table.recordsIn(key).map(({ partition, offset }) => `${partition}@${offset}`));
}
