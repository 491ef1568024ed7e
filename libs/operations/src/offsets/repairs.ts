import {
  CLEARED,
  emptyLedgerChange,
  isRetired,
  isTopicRegistered,
  restoredEntry,
  swapEntry,
  topicEntry,
} from '@weir/ledger';
import { loadExisting, type Table } from '@weir/table';
import { loadForRepair, untilSettled } from '../attempts.ts';
import { notRegistered } from './reset.ts';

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

/** Stops a topic from holding back complete-through. Its offsets stay, so it can be read again later. */
export function retireTopic(
  table: Table,
  pipeline: string,
  topic: string,
): Promise<{ readonly version: number | null }> {
  return untilSettled<{ version: number | null }>(table, async () => {
    const snapshot = await loadForRepair(table, pipeline);
    if (!isTopicRegistered(snapshot.txns, pipeline, topic)) throw notRegistered(table, pipeline, topic);
    if (isRetired(snapshot.txns, pipeline, topic)) return { version: null };
    const change = emptyLedgerChange();
    swapEntry(change, snapshot.txns, topicEntry(pipeline, topic, 'retired'), 1n);
    const purpose = { operation: 'RETIRE TOPIC', notes: { pipeline, topic } };
    const outcome = await table.commit(snapshot, { ...purpose, ...change });
    return outcome.kind === 'committed' ? { version: outcome.version } : undefined;
  });
}
