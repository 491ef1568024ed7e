export { alterColumns } from './alter-columns.ts';
export { commitBatch, commitTimes, type TimesFor, type UploadedBatch, uploadBatch } from './batch.ts';
export { type CommittedRecords, commitRecords, type RecordsClaim } from './commit-records.ts';
export { type CopiedFile, stageCorrection } from './correction.ts';
export { DeadLetterTally, deadLetterIds, rewriteDeadLetters, rowsWhere } from './dead-letter-files.ts';
export type { Environment, TableAccess } from './environment.ts';
export { settleSourceChange } from './follow-source.ts';
export { assertNotRestored, cleanUpLog } from './foreign-restores.ts';
export {
  type LostFile,
  Outbox,
  type OutboxParts,
  pendingEntries,
  publishedBatchId,
  type SlotEntry,
} from './outbox.ts';
export { PipelineTable, type TableState } from './pipeline-table.ts';
export { repayMovedValues } from './replica/moved-values.ts';
export { mayRepartition, partitionsBehind } from './replica/repartition.ts';
export { type EndedSnapshot, endedSnapshots, settleSnapshot, staleRowsError } from './replica/snapshots.ts';
export { assertTruncatesApply } from './replica/truncates.ts';
export { draftTable, tableCreation } from './table-creation.ts';
export { withConcreteTables } from './table-discovery.ts';
export { assertNoReingestion } from './table-guards.ts';
export { type UploadedRecords, uploadRecords, withoutBytes } from './upload-records.ts';
export { followTypes } from './widener.ts';
export { type SchemaAccess, withSchemas } from './with-schemas.ts';
