/**
 * A change lands at most once, and its caller is told the truth. Offsets would hide a lie from the rows, but
 * VACUUM, counters and any change without a `txn` act on the answer alone.
 */
import type { CommitOutcome } from '@weir/table';
import type { Rule } from '../model.ts';
import type { ObservedCommit } from '../table-model.ts';
import { Violation } from '../violation.ts';

const RULE = 'true outcomes';

export class TrueOutcomes implements Rule {
  private readonly landed: Map<string, number> = new Map();
  private readonly answered: Set<string> = new Set();

  afterCommit({ call, after: { version } }: ObservedCommit): void {
    if (this.landed.has(call)) {
      throw new Violation(RULE, `${call} landed as version ${this.landed.get(call)} and again as ${version}`);
    }
    if (this.answered.has(call))
      throw new Violation(RULE, `${call} landed as ${version} after it had returned`);
    this.landed.set(call, version);
  }

  afterOutcome(call: string, outcome: CommitOutcome): void {
    this.answered.add(call);
    const truth = this.landed.get(call);
    if (outcome.kind === 'unknown' || truth === (outcome.kind === 'committed' ? outcome.version : undefined))
      return;
    const fact = truth === undefined ? 'never landed' : `landed as version ${truth}`;
    throw new Violation(RULE, `${call} was reported as ${outcome.kind}, but ${fact}`);
  }
}
