export { commitBatch, commitTimes, type TimesFor, type UploadedBatch, uploadBatch } from './batch.ts';
export {
  type CommittedRecords,
  commitRecords,
  type RecordsClaim,
  type Replacement,
} from './commit-records.ts';
export { type CopiedFile, type LetterSpans, stageCorrection } from './dead-letters/correction.ts';
export { DeadLetterTally, deadLetterIds, rewriteDeadLetters, rowsWhere } from './dead-letters/files.ts';
export { type Environment, READING_RETRY, type TableAccess, withConcreteTables } from './environment.ts';
export { type LostFile, pendingEntries, publishedBatchId, type SlotEntry } from './outbox.ts';
export { draftTable, PipelineTable, type TableState, tableCreation } from './pipeline-table.ts';
export { settleSourceChange } from './replica/follow-source.ts';
export { repayMovedValues } from './replica/moved-values.ts';
export { mayRepartition, partitionsBehind } from './replica/repartition.ts';
export { type EndedSnapshot, endedSnapshots, settleSnapshot, staleRowsError } from './replica/snapshots.ts';
export { assertTruncatesApply } from './replica/truncates.ts';
export { alterColumns } from './schema/alter-columns.ts';
export { followTypes, wideningsFor } from './schema/widener.ts';
export { type SchemaAccess, withSchemas } from './schema/with-schemas.ts';
export { assertNoReingestion, assertNotRestored, cleanUpLog } from './table-guards.ts';
export { loadPair, openTablePair, type TablePair } from './table-pair.ts';
export { type UploadedRecords, uploadRecords, withoutBytes } from './upload-records.ts';
