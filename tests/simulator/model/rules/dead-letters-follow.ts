/** The dead-letter table and the outbox hold between them just the dead letters that the main table committed. */
import { isSlot, pendingKeys, REPLAY, stagedKey } from '../entries.ts';
import type { Model, Rule } from '../model.ts';
import { afterRebuild, REBUILD } from '../rebuilds.ts';
import { replayedBy } from '../records.ts';
import type { ObservedCommit, TableModel } from '../table-model.ts';
import { Violation } from '../violation.ts';

const RULE = 'dead letters follow';
const CORRECTIONS = 'weir:corrections';

export class DeadLettersFollow implements Rule {
  /** The dead letters of each version of the main table. */
  private readonly owed: (readonly string[])[] = [];

  constructor(private readonly model: Model) {}

  afterCommit(commit: ObservedCommit): void {
    const { main, deadLetters } = this.model;
    if (commit.table === main) this.noteStaging(commit);
    if (this.isCorrectionPending) return;
    const found = [
      ...namesIn(deadLetters, [...deadLetters.newest.files]),
      ...namesIn(main, pendingKeys(main.newest, deadLetters.newest)),
    ];
    const [foundText, owedText] = [found, this.owed.at(-1) ?? []].map((names) => names.toSorted().join(' '));
    if (foundText === owedText) return;
    throw new Violation(RULE, `after ${commit.call} the dead letters are [${foundText}], not [${owedText}]`);
  }

  awaited(): string | undefined {
    if (this.isCorrectionPending) return 'a correction of the dead letters is not applied';
    const [key] = pendingKeys(this.model.main.newest, this.model.deadLetters.newest);
    return key && `${key} is not published`;
  }

  /** A restore or a replay has been committed, and has not reached the dead-letter table yet. */
  private get isCorrectionPending(): boolean {
    const { main, deadLetters } = this.model;
    return main.newest.txns.get(CORRECTIONS) !== deadLetters.newest.txns.get(CORRECTIONS);
  }

  private noteStaging(commit: ObservedCommit): void {
    const { table, operation, parameters, added, txns, before, after } = commit;
    const slots = [...txns.keys()].filter(isSlot);
    for (const slot of txns.has(CORRECTIONS) ? [...slots, CORRECTIONS] : slots) {
      if (this.model.deadLetters.newest.txns.get(slot) === before.txns.get(slot)) continue;
      throw new Violation(RULE, `version ${after.version} overwrites ${slot}, whose file is not published`);
    }
    const earlier = this.owed[operation === 'RESTORE' ? Number(parameters.version) : before.version] ?? [];
    const staged = slots.map((slot) => stagedKey(after, slot));
    const owed =
      operation === REBUILD
        ? afterRebuild(this.model, commit, earlier)
        : [...earlier, ...namesIn(table, staged)];
    // A merge may resolve a dead letter and leave no row for it.
    const isKeyed = commit.writer.config.write.mode !== 'append';
    for (const name of operation !== REPLAY ? [] : isKeyed ? replayedBy(commit) : namesIn(table, added)) {
      if (!owed.includes(name))
        throw new Violation(RULE, `version ${after.version} recovers ${name}, which is no dead letter`);
      owed.splice(owed.indexOf(name), 1);
    }
    this.owed[after.version] = owed;
  }
}

function namesIn(table: TableModel, keys: readonly string[]): string[] {
  return keys.flatMap((key) => table.recordsIn(key).map(({ partition, offset }) => `${partition}@${offset}`));
}
