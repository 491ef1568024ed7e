export {
  type AlterCounts,
  type AlterOptions,
  type AlterOutcome,
  alterTable,
  type StillRescued,
} from './alter/alter.ts';
export {
  type Alteration,
  droppedFields,
  growsMap,
  innerFields,
  isSameShape,
  isWithin,
  renamedPath,
  withFields,
} from './alter/alteration.ts';
export { alteredDefinition } from './alter/plan.ts';
export {
  alterCommand,
  alterTableCommand,
  describeRescued,
  type RescuedColumn,
  rescuedColumns,
} from './alter/rescued.ts';
export {
  type ColumnFates,
  newestName,
  type OpenChange,
  SOURCE_HISTORY_PROPERTY,
  type SourceHistory,
  type SourceSchema,
  type SourceVersion,
  sourceHistory,
} from './alter/source-history.ts';
export { storedNumbers } from './alter/stored-numbers.ts';
export { type DeleteReport, Deletion, deleteRows } from './delete/delete-rows.ts';
export { dropFilesOlderThan } from './delete/drop-files.ts';
export { expireRows, expiryStepMs, isTimeType } from './delete/expire-rows.ts';
export { RowCondition, RowFinder, type RowTest, rowTest } from './delete/row-condition.ts';
export {
  COMPACTED_WITH,
  type OptimizeOptions,
  type OptimizeReport,
  optimizeTable,
} from './optimize/optimize.ts';
export type { Period } from './seal/periods.ts';
export { Sealing } from './seal/sealing.ts';
export { type PartitionStatus, SealState, type TableStats, tableStatsOf } from './seal-state.ts';
export { type TableSettings, tablesOf } from './table-settings.ts';
export { type VacuumOptions, type VacuumReport, vacuumTable } from './vacuum/vacuum.ts';
