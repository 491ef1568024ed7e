import { completeThroughMs } from '@weir/ledger';
import { type MergeState, planRepayment, readMergeState, swapMergeState } from '@weir/merge';
import { isOutdatedRead, type Snapshot } from '@weir/table';
import type { PipelineTable } from '../pipeline-table.ts';

/** A connector sends the two events of an update together, but may be restarted between them. */
const GRACE_MS = 3_600_000;

/**
 * Gives rows whose primary key was updated the large values of their old rows, as far as those have come. Then it lets
 * go of old values, which a quiet table would otherwise keep for ever.
 */
export async function repayMovedValues(table: PipelineTable): Promise<void> {
  const { mergeContext } = table;
  // Each further turn follows a commit, ours or another writer's.
  for (;;) {
    const { snapshot } = await table.state();
    try {
      const before = await readMergeState(mergeContext, snapshot);
      const plan = await planRepayment(mergeContext, snapshot, before);
      const after = plan?.state ?? withoutOldMoves(before, snapshot);
      if (!plan && after === before) return;
      const ledger = await swapMergeState(mergeContext, snapshot, before, after);
      await table.commit(snapshot, {
        ...plan?.change,
        operation: plan ? 'UPDATE' : 'EXPIRE MOVES',
        parameters: plan && { predicate: JSON.stringify(['that have moved to another key']) },
        notes: { pipeline: table.config.name },
        ...ledger,
        // Each value met the table's rules under its old key.
        enforcesRowRules: true,
      });
    } catch (error) {
      if (!(await isOutdatedRead(error, snapshot, () => table.refresh()))) throw error;
    }
  }
}

/** Once every partition is well past one half of an update, the other has come or never will. */
export function withoutOldMoves(state: MergeState, { txns }: Snapshot): MergeState {
  if (state.moveFiles.length + state.debts.length === 0) return state;
  const sinceMs = (completeThroughMs(txns) ?? 0) - GRACE_MS;
  if (state.debts.some(({ searched }) => searched < state.lastMoveFile)) return state;
  const moveFiles = state.moveFiles.filter(({ writtenMs }) => writtenMs >= sinceMs);
  const debts = state.debts.filter((debt) => debt.sinceMs >= sinceMs);
  const isSame = moveFiles.length === state.moveFiles.length && debts.length === state.debts.length;
  return isSame ? state : { ...state, moveFiles, debts };
}
