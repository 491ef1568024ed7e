/**
 * A micro-batch from Kafka becomes part of the table exactly once:
 *
 * 1. Its files are uploaded under names that no other content has. They count for nothing yet (upload-records.ts).
 * 2. One commit adds them and moves the offsets, on condition that each offset is still where the batch began. Of any
 *    batches that hold the same record, only the first can meet that condition (commit-records.ts, and the loop in
 *    libs/table/src/commit.ts).
 * 3. The same commit names its dead letters, which the dead-letter table then takes, once (outbox.ts).
 *
 * A batch that does not land is dropped, and reading resumes from the table's offsets.
 */

import {
  advanceTimes,
  type BatchClaim,
  batchIdOf,
  claimHolds,
  claimOffsets,
  emptyLedgerChange,
  epochEntry,
  type Ledger,
  mirrorAdoptedOffsets,
  noteFilter,
  noteLeaderRuns,
  noteOfRanges,
  noteShaping,
  type PartitionTime,
  partitionEntry,
  trackDeadLetterRun,
} from '@weir/ledger';
import { type EncodedBatch, shapingHash, skipRuleOf } from '@weir/rows';
import { commitRecords, type RecordsOutcome } from './commit-records.ts';
import type { PipelineTable, TableState } from './pipeline-table.ts';
import { type UploadedRecords, uploadRecords } from './upload-records.ts';

export interface UploadedBatch {
  readonly claim: BatchClaim;
  readonly uploaded: UploadedRecords;
  /** Stands for the rules that made its rows. */
  readonly shaping: bigint;
}

/** `state` is the version whose plan shaped the batch. */
export async function uploadBatch(
  table: PipelineTable,
  { snapshot, plan }: TableState,
  { ranges, records }: EncodedBatch,
): Promise<UploadedBatch> {
  const pipeline = table.config.name;
  const claim = { pipeline, epoch: snapshot.txns.get(epochEntry(pipeline)), ranges };
  const uploaded = await uploadRecords(table, { batchId: batchIdOf(claim), records, shapedFor: snapshot });
  return { claim, uploaded, shaping: shapingHash(plan) };
}

/** The complete-through times that would hold with these offsets in the table. */
export type TimesFor = (txns: Ledger) => PartitionTime[];

/** The batch must cover some offsets. */
export function commitBatch(
  table: PipelineTable,
  { claim, uploaded, shaping }: UploadedBatch,
  timesFor: TimesFor,
  notes: Readonly<Record<string, string>>,
): Promise<RecordsOutcome> {
  const { pipeline, ranges } = claim;
  const { write } = table.config;
  return commitRecords(table, uploaded, {
    operation: write.mode === 'append' ? 'STREAMING UPDATE' : 'MERGE',
    parameters: { outputMode: write.mode === 'upsert' ? 'Update' : 'Append', queryId: pipeline },
    notes: { pipeline, offsets: noteOfRanges(ranges), ...notes },
    outboxSlot: partitionEntry(pipeline, ranges[0]!, 'outbox'),
    ledgerFor: ({ txns }) => {
      if (!claimHolds(txns, claim)) return undefined;
      const ledger = emptyLedgerChange();
      claimOffsets(ledger, claim);
      // The rest describes the records, for audits, sealing and other writers.
      noteLeaderRuns(ledger, txns, claim);
      mirrorAdoptedOffsets(ledger, txns, claim);
      noteFilter(ledger, txns, claim, skipRuleOf(table.config, shaping));
      noteShaping(ledger, txns, claim, shaping);
      trackDeadLetterRun(ledger, txns, pipeline, uploaded.records.counts);
      advanceTimes(ledger, txns, pipeline, timesFor(new Map([...txns, ...ledger.txns])));
      return ledger;
    },
  });
}

/** Commits complete-through times alone, for partitions that have no new records. */
export async function commitTimes(table: PipelineTable, timesFor: TimesFor): Promise<void> {
  const { snapshot } = await table.state();
  const pipeline = table.config.name;
  const ledger = emptyLedgerChange();
  advanceTimes(ledger, snapshot.txns, pipeline, timesFor(snapshot.txns));
  if (ledger.txns.size === 0) return;
  ledger.expects.set(epochEntry(pipeline), snapshot.txns.get(epochEntry(pipeline)));
  await table.commit(snapshot, { operation: 'ADVANCE TIME', notes: { pipeline }, ...ledger });
}
