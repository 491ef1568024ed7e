import { joinLedgerChanges } from '@weir/ledger';
import type { Deletion } from '@weir/maintenance';
import { type MergeState, swapMergeState } from '@weir/merge';
import type { Snapshot } from '@weir/table';
import type { PipelineTable } from '../pipeline-table.ts';

/** One try at a commit that takes rows out for an event of the whole source table, and records that it has. */
export async function removeRows(
  table: PipelineTable,
  snapshot: Snapshot,
  deletion: Deletion,
  {
    before,
    after,
    cause,
  }: { readonly before: MergeState; readonly after: MergeState; readonly cause: string },
): Promise<boolean> {
  const { change, counts } = await deletion.plan(snapshot);
  const ledger = await swapMergeState(table.mergeContext, snapshot, before, after);
  const outcome = await table.commit(snapshot, {
    ...change,
    operation: 'DELETE',
    parameters: { predicate: JSON.stringify([cause]) },
    notes: { pipeline: table.config.name },
    ...joinLedgerChanges(change, ledger),
    // A row that another instance adds meanwhile may be one of them.
    isolationLevel: 'Serializable',
    enforcesRowRules: true,
  });
  if (outcome.kind === 'committed')
    table.logger.info(`Removed the rows ${cause}`, { rows: counts.rowsDeleted });
  return outcome.kind === 'committed';
}
