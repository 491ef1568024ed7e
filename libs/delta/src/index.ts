export {
  type AddFile,
  type ChangeFile,
  type CommitInfo,
  type DeletionVectorDescriptor,
  type Metadata,
  type PartitionValues,
  type Protocol,
  type RemoveFile,
  removeOf,
} from './actions.ts';
export type { Change, CommitOutcome } from './change.ts';
export { LOG_STORE_PROPERTY } from './commit/log-store-record.ts';
export { DeltaTable, type DeltaTableOptions, ICEBERG_FOLDER, ICEBERG_MARKER } from './delta-table.ts';
export { assertReadable, assertWritable, featuresOf } from './features.ts';
export type { LogCleanUp } from './log/clean-up.ts';
export type { HistoryEntry } from './log/history.ts';
export { activeLock, isLockedError, LOCK_PROPERTIES, lockedError } from './maintenance-lock.ts';
export { isOutdatedRead } from './outdated-read.ts';
export { keyOfPath, partitionFolder, pathOfKey } from './paths.ts';
export {
  booleanProperty,
  columnMappingMode,
  deletedFileRetentionMs,
  durationPropertyMs,
  integerProperty,
  logRetentionMs,
  statsColumnPaths,
  textProperty,
} from './properties.ts';
export { changeProperties, lockTable, switchLogStore, unlockTable } from './property-changes.ts';
export { type CommitFiles, readCommitFiles } from './scan/commit-files.ts';
export {
  DeletionVectorFile,
  deletionVectorPath,
  inlineDeletionVector,
  readDeletedRows,
} from './scan/deletion-vector.ts';
export { liveRowsOf, logicalPartitionValues, partitionFieldsOf } from './scan/file-facts.ts';
export { countFileRows, fieldNamed, readFileRows, readManyFiles } from './scan/file-rows.ts';
export { keepsRowIds, rowTrackingFields } from './scan/row-ids.ts';
export type { FileReader } from './scan/table-file.ts';
export { highestColumnId, physicalName, withoutColumnId } from './schema/column-mapping.ts';
export { newTable, type Redefinition, withFields, withProperties, withSchema } from './schema/definition.ts';
export { fileLayout } from './schema/file-layout.ts';
export { rowRules } from './schema/row-rules.ts';
export { parseSchema } from './schema/schema-json.ts';
export type { Snapshot } from './snapshot.ts';
export { type FileStats, parseStats } from './stats.ts';
