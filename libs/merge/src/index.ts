export type { MergeCounts } from './decide.ts';
export { CHANGE, Fold, type KeyedChanges, type Origins } from './fold.ts';
export { KeyCache } from './keys/key-cache.ts';
export { NO_ROW } from './keys/key-table.ts';
export { assertMergeable, findRows, Merge } from './merge.ts';
export {
  assertFitForMerge,
  type ColumnPath,
  columnAt,
  findColumn,
  isFitForKey,
  type MergeRules,
  rankColumns,
} from './merge-rules.ts';
export { KEY_PROPERTY, recordedKey } from './recorded-key.ts';
export {
  MERGE_STATE_FOLDER,
  type MergeState,
  mergeStateFiles,
  readMergeState,
  replacedStateFiles,
  type SnapshotEnd,
  type SourceTable,
  swapMergeState,
} from './state/merge-state.ts';
export { type Moves, withAlteredMoves } from './state/moves.ts';
export type { MergeContext } from './state/remembered-deletes.ts';
export { planRepayment } from './state/repayment.ts';
