import {
  type Change,
  type CommitOutcome,
  DeltaTable,
  type DeltaTableOptions,
  type Snapshot,
} from '@weir/delta';
import type { SimulatedProcess } from './simulated-process.ts';

/** The real table, with each call of `commit` labelled, so that its outcome can be held against the log. */
export class WatchedTable extends DeltaTable {
  constructor(
    private readonly process: SimulatedProcess,
    options: DeltaTableOptions,
  ) {
    super(options);
  }

  override async commit(snapshot: Snapshot | undefined, change: Change): Promise<CommitOutcome> {
    const { process } = this;
    const call = `${process.name}#${++process.commitCalls}`;
    const outcome = await super.commit(snapshot, { ...change, notes: { ...change.notes, call } });
    process.trace(`is told that its ${change.operation} (${call}) is ${outcome.kind}`);
    process.world.count(`outcome: ${outcome.kind}`);
    process.world.check(() => process.world.model.noteOutcome(call, outcome));
    return outcome;
  }
}
