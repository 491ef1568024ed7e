import { DeltaTable, type DeltaTableOptions, type LogSnapshot } from '@weir/delta';
import type { CommitOutcome } from '@weir/table';
import type { LogChange } from '../../../libs/delta/src/commit/log-change.ts';
import type { SimulatedProcess } from './simulated-process.ts';

/** The real table, with each commit labelled, so that its outcome can be held against the log. */
export class WatchedTable extends DeltaTable {
  constructor(
    private readonly process: SimulatedProcess,
    options: DeltaTableOptions,
  ) {
    super(options);
  }

  override async commitActions(snapshot: LogSnapshot | undefined, change: LogChange): Promise<CommitOutcome> {
    const { process } = this;
    const call = `${process.name}#${++process.commitCalls}`;
    const outcome = await super.commitActions(snapshot, { ...change, notes: { ...change.notes, call } });
    process.trace(`is told that its ${change.operation} (${call}) is ${outcome.kind}`);
    process.world.count(`outcome: ${outcome.kind}`);
    process.world.check(() => process.world.model.noteOutcome(call, outcome));
    return outcome;
  }
}
