export { decodeBitmap, encodeBitmap, FRAME_BYTES, frameBitmap, unframeBitmap } from './bitmap.ts';
export type { Change, CommitOutcome, Conflict, ConflictName, IsolationLevel } from './change.ts';
export { type Claim, type Committer, generationOf, runCommit } from './commit.ts';
export {
  DATA_TIME_TAG,
  type DataFile,
  type DeletionVector,
  dataTimeOf,
  type FileStats,
  identityOf,
  keysOf,
  liveRowsOf,
  parseStats,
  type RemovedFile,
  type StoredFile,
  tierOf,
  totalBytes,
  vectorIdOf,
  Z_ORDER_TAG,
} from './data-file.ts';
export {
  assertRowIdsCanBeKept,
  assertRowsCanBeRemoved,
  type Definition,
  type FieldMatching,
  logicalPartitionValues,
  type NewSchema,
  type NewTable,
  type PlainDefinition,
  partitionFieldsOf,
  type RowRule,
  type TableFormat,
  type TablePartition,
  unstoredFieldsOf,
} from './definition.ts';
export { columnStatsOf, hasTrustedBounds, UNKNOWN_EXTENT } from './edit/column-stats.ts';
export { ChangeDataSink, type ChangeType, FileSink } from './edit/file-sink.ts';
export { fingerprint, indexesWhere, NumberList } from './edit/number-lists.ts';
export { type Removal, RowRemover } from './edit/remove-rows.ts';
export { type EditContext, RowEdit, risingLookup } from './edit/row-edit.ts';
export {
  loadExisting,
  loadWritable,
  MAX_ATTEMPTS,
  type MaintenanceOptions,
  outrun,
  type Retry,
  replan,
  retryingReader,
} from './maintenance.ts';
export { comparablePath, keyOfPath, partitionFolder, partitionLabel, pathOfKey } from './paths.ts';
export {
  activeLock,
  changeProperties,
  isLockedError,
  LOCK_PROPERTIES,
  LOG_STORE_PROPERTY,
  lockedError,
  lockTable,
  type MaintenanceLock,
  switchLogStore,
  unlockTable,
} from './property-changes.ts';
export {
  countFileRows,
  type FileReader,
  fieldNamed,
  type RowGroup,
  readFileRows,
  readTableFile,
  sourceOf,
} from './read-files.ts';
export { carryDeletes, type OrderedRewrite, type Replacement } from './rewrite/carry-deletes.ts';
export { type Input, readInput } from './rewrite/input.ts';
export { PartWriter } from './rewrite/output.ts';
export { type Reshape, type Rewritten, rewriteFiles } from './rewrite/rewrite.ts';
export {
  type CommitFiles,
  type CommitInfo,
  DRAFT_VERSION,
  type HistoryEntry,
  ICEBERG_FOLDER,
  ICEBERG_MARKER,
  isDraft,
  isOutdatedRead,
  type LogCleanUp,
  retryOptionsOf,
  type Snapshot,
  type Table,
  type TableOptions,
} from './table.ts';
export { contentDigest, type NamingContext, nameTag, type Upload, uploadDataFiles } from './upload.ts';
