/** Gives up staged files that a commit names and that are gone, so that the pipeline can go on. */
import {
  CORRECTION_SLOT,
  emptyLedgerChange,
  nextOffsetOf,
  type OffsetRange,
  recordOperatorRange,
  registeredPartitions,
} from '@weir/ledger';
import { hasCode } from '@weir/runtime';
import type { LostFile, TablePair } from '@weir/sink';
import { loadExisting, type Table } from '@weir/table';
import { loadForRepair, untilSettled } from '../attempts.ts';

export interface AbandonedFile {
  readonly key: string;
  readonly holds: 'dead letters' | 'correction';
  /** Of the batch that staged it. Empty if the log no longer tells. */
  readonly ranges: readonly PipelineRange[];
}

type PipelineRange = OffsetRange & { readonly pipeline: string };

export async function abandonDeadLetters({ main, outbox }: TablePair): Promise<AbandonedFile[]> {
  await loadExisting(main);
  const abandoned: AbandonedFile[] = [];
  await outbox.publish(async (lost) => {
    const isCorrection = lost.slot === CORRECTION_SLOT;
    const ranges = isCorrection ? [] : await rangesOfBatch(main, lost);
    // The record first: once the dead-letter table has moved on, nothing says that the file was lost.
    if (ranges.length > 0) await recordSkips(main, lost, ranges);
    abandoned.push({ key: lost.key, holds: isCorrection ? 'correction' : 'dead letters', ranges });
  });
  await Promise.all([main.idle(), outbox.idle()]);
  return abandoned;
}

async function rangesOfBatch(main: Table, { slot, sequence }: LostFile): Promise<PipelineRange[]> {
  for await (const { version, txns } of main.history()) {
    if (txns.get(slot) !== sequence || version === 0) continue;
    const before = await main.loadVersion(version - 1).catch((error: unknown) => {
      if (hasCode(error, 'no_such_version')) return undefined;
      throw error;
    });
    return registeredPartitions(txns).flatMap(({ nextOffset, ...at }) => {
      const firstOffset = before && nextOffsetOf(before.txns, at.pipeline, at);
      return firstOffset === undefined ? [] : [{ ...at, firstOffset, lastOffset: nextOffset - 1n }];
    });
  }
  return [];
}

async function recordSkips(main: Table, { key }: LostFile, ranges: readonly PipelineRange[]): Promise<void> {
  const { pipeline } = ranges[0]!;
  try {
    await untilSettled(main, async () => {
      const snapshot = await loadForRepair(main, pipeline);
      const change = emptyLedgerChange();
      for (const range of ranges) recordOperatorRange(change, snapshot.txns, pipeline, range, 'skip');
      if (change.txns.size === 0) return true;
      const purpose = { operation: 'ABANDON DEAD LETTERS', notes: { pipeline, file: key } };
      return (await main.commit(snapshot, { ...purpose, ...change })).kind === 'committed' || undefined;
    });
  } catch (error) {
    // The restore that cures this waits for the outbox, and would take the record back anyway.
    if (!hasCode(error, 'foreign_restore') && !hasCode(error, 'log_gap')) throw error;
  }
}
