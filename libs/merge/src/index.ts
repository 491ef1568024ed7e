export type { MergeCounts } from './decide.ts';
export { CHANGE, Fold, type KeyedChanges, type Origins } from './fold.ts';
export { KeyCache } from './key-cache.ts';
export { NO_ROW } from './key-table.ts';
export { assertMergeable, findRows, Merge, type MergeContext } from './merge.ts';
export {
  assertFitForMerge,
  type ColumnPath,
  columnAt,
  findColumn,
  isFitForKey,
  type MergeRules,
  rankColumns,
} from './merge-rules.ts';
export {
  MERGE_STATE_FOLDER,
  type MergeState,
  mergeStateFiles,
  readMergeState,
  replacedStateFiles,
  type SnapshotEnd,
  type SourceTable,
  swapMergeState,
} from './merge-state.ts';
export { type Moves, withAlteredMoves } from './moves.ts';
export { planRepayment } from './repayment.ts';
