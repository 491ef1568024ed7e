/**
 * Finds the dead letters that belonged to an earlier version of the main table, and stages copies of them.
 * Copies, because the dead-letter table may be compacted and vacuumed before the restore reaches it.
 */

import { type CorrectionId, correctionKey, type LedgerKey } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import {
  type CopiedFile,
  pendingEntries,
  publishedBatchId,
  rewriteDeadLetters,
  type SlotEntry,
  stageCorrection,
  type TablePair,
} from '@weir/sink';
import { type DataFile, keyOfPath, liveRowsOf, type Snapshot } from '@weir/table';
import { cannotRestore } from './rewind-table.ts';

/** Where the dead-letter table's history passes a version of the main table. */
interface Crossing {
  /** The last version with nothing from after it, or -1. */
  readonly version: number;
  /** What was committed by then, and published only together with later dead letters or after them. */
  readonly stragglers: readonly (SlotEntry & { readonly version: number })[];
}

/** `published` must have taken all that the main table has committed. */
export async function stageEarlierDeadLetters(
  tables: TablePair,
  published: Snapshot,
  then: Snapshot,
  id: CorrectionId,
): Promise<void> {
  const { main, deadLetters } = tables;
  const files: CopiedFile[] = [];
  try {
    for await (const [snapshot, add] of filesAt(tables, await findCrossing(tables, published, then))) {
      const contents = await contentsOf(tables, snapshot, add);
      if (contents === undefined) continue;
      const copy = `${files.length}.parquet`;
      await main.retry(() => main.store.put(correctionKey(id, copy), contents.bytes));
      const { partitionValues, modificationTime, tags } = add;
      const path = add.deletionVector ? undefined : add.path;
      files.push({ copy, path, numRecords: contents.numRecords, partitionValues, modificationTime, tags });
    }
  } catch (error) {
    const isGone = error instanceof WeirError && ['missing_file', 'no_such_version'].includes(error.code);
    if (!isGone) throw error;
    await main.store.delete(files.map(({ copy }) => correctionKey(id, copy)));
    throw cannotRestore(
      then.version,
      `${deadLetters.store.location} no longer has the dead letters of that time`,
    );
  }
  await main.retry(() => stageCorrection(main.store, id, { kind: 'replace', files }));
}

async function findCrossing(
  { deadLetters }: TablePair,
  published: Snapshot,
  then: Snapshot,
): Promise<Crossing> {
  const sequenceThen = (slot: LedgerKey): bigint => then.txns.get(slot) ?? 0n;
  const ahead = new Set(pendingEntries(published.txns, then.txns).map(({ slot }) => slot));
  const stragglers: Crossing['stragglers'][number][] = [];
  for await (const { version, txns } of deadLetters.history(published.version)) {
    for (const { slot, sequence } of pendingEntries(txns, undefined)) {
      if (sequence === sequenceThen(slot)) stragglers.push({ slot, sequence, version });
      if (sequence === sequenceThen(slot) + 1n) ahead.delete(slot);
    }
    if (ahead.size === 0 || version === 0) return { version: version - 1, stragglers };
  }
  throw cannotRestore(then.version, `the log of ${deadLetters.store.location} no longer goes back that far`);
}

async function* filesAt(
  { deadLetters }: TablePair,
  crossing: Crossing,
): AsyncGenerator<[Snapshot, DataFile]> {
  if (crossing.version >= 0) {
    const snapshot = await deadLetters.loadVersion(crossing.version);
    for await (const add of snapshot.liveFiles()) yield [snapshot, add];
  }
  for (const straggler of crossing.stragglers) {
    const snapshot = await deadLetters.loadVersion(straggler.version);
    const batchId = publishedBatchId(straggler);
    for await (const add of snapshot.liveFiles()) if (add.path.includes(batchId)) yield [snapshot, add];
  }
}

async function contentsOf(
  { deadLetters: { reader } }: TablePair,
  snapshot: Snapshot,
  add: DataFile,
): Promise<{ readonly bytes: Uint8Array; readonly numRecords: number } | undefined> {
  const numRecords = add.deletionVector ? undefined : liveRowsOf(add);
  const bytes = numRecords === undefined ? undefined : await reader.get(keyOfPath(reader, add.path));
  // Reading the rows copes with a deletion vector or a missing count, and reports a missing file.
  return bytes && numRecords !== undefined
    ? { bytes, numRecords }
    : rewriteDeadLetters(reader, snapshot, add);
}
