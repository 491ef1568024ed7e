export {
  contentDigest,
  GENERATION,
  generationOf,
  type NamingContext,
  nameTag,
  type Upload,
  uploadDataFiles,
} from './data-files.ts';
export { DATA_TIME_TAG, dataTimeOf, totalBytes, Z_ORDER_TAG } from './data-time.ts';
export { extentsOf, UNKNOWN_EXTENT } from './edit/file-extents.ts';
export { ChangeDataSink, type ChangeType, FileSink } from './edit/file-sink.ts';
export { fingerprint, indexesWhere, NumberList } from './edit/number-lists.ts';
export { assertRowIdsCanBeKept, type Removal, RowRemover } from './edit/remove-rows.ts';
export {
  assertRowsCanBeRemoved,
  type Definition,
  type EditContext,
  RowEdit,
  risingLookup,
  vectorIdOf,
} from './edit/row-edit.ts';
export {
  loadWritable,
  MAX_ATTEMPTS,
  type MaintenanceOptions,
  outrun,
  type Retry,
  retryingReader,
  retryOf,
} from './maintenance.ts';
export { carryDeletes, type OrderedRewrite, type Replacement } from './rewrite/carry-deletes.ts';
export { type Input, readInput } from './rewrite/input.ts';
export { type Reshape, type Rewritten, rewriteFiles } from './rewrite/rewrite.ts';
