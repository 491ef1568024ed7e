export {
  type AlterCounts,
  type AlterOptions,
  type AlterOutcome,
  alterTable,
  type StillRescued,
} from './alter/alter.ts';
export {
  type Alteration,
  growsMap,
  innerFields,
  isWithin,
  renamedPath,
  withFields,
} from './alter/alteration.ts';
export { droppedFields } from './alter/dropped-fields.ts';
export { KEY_PROPERTY } from './alter/new-key.ts';
export { alteredDefinition } from './alter/plan.ts';
export {
  alterCommand,
  alterTableCommand,
  describeRescued,
  type RescuedColumn,
  rescuedColumns,
} from './alter/rescued-columns.ts';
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
export { type DeleteReport, deleteRows } from './delete/delete-rows.ts';
export { Deletion } from './delete/deletion.ts';
export { RowCondition, rowTest } from './delete/row-condition.ts';
export { dropFilesOlderThan } from './drop-files.ts';
export { type OptimizeOptions, type OptimizeReport, optimizeTable } from './optimize/optimize.ts';
export { type SurveyedPartition, surveyPartitions } from './optimize/survey.ts';
export type { Period } from './seal/periods.ts';
export { crossesSeal, Sealing, type SealingConfig } from './seal/sealing.ts';
export { type VacuumOptions, vacuumTable } from './vacuum/vacuum.ts';
