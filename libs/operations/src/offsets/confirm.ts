import { CLEARED, emptyLedgerChange, restoredEntry, swapEntry } from '@weir/ledger';
import { loadExisting, type Table } from '@weir/table';
import { untilSettled } from '../attempts.ts';

/** Records an operator's word that the pipeline may go on from its offsets, whatever another engine has done. */
export function confirmOffsets(table: Table, pipeline: string): Promise<{ readonly version: number }> {
  return untilSettled(table, async () => {
    const snapshot = await loadExisting(table);
    const change = emptyLedgerChange();
    swapEntry(change, snapshot.txns, restoredEntry(pipeline), CLEARED);
    const outcome = await table.commit(snapshot, {
      operation: 'CONFIRM OFFSETS',
      notes: { pipeline },
      ...change,
    });
    return outcome.kind === 'committed' ? { version: outcome.version } : undefined;
  });
}
