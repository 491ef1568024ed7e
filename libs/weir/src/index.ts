/** The public API: what `import 'weir-ingest'` gives, and all that the command line uses. See docs/library.md. */

export { type Field, formatValue, formatValueAsJson, type PartitionValues, type Value } from '@weir/columns';
export {
  type CompactOptions,
  type CompactReport,
  type PassReport,
  type Run,
  start as compact,
  type WaitState,
} from '@weir/compactor';
export { configFromFlags, type PipelineFlags, parseTimeMs, type WeirConfig } from '@weir/config';
export {
  type IngestOptions,
  type IngestReport,
  type PipelineProgress,
  start as ingest,
} from '@weir/ingester';
export { partitionName } from '@weir/kafka';
export { describeRange, type RescuedValues } from '@weir/ledger';
export type { Loaded, LoadProgress, LoadReport, SaveMode } from '@weir/loads';
export {
  alterCommand,
  type DeleteReport,
  describeRescued,
  type OptimizeReport,
  type TableStats,
} from '@weir/maintenance';
export { DEFAULT_LISTEN, type MonitorOptions } from '@weir/monitoring';
export {
  type AbandonedFile,
  type AdoptOptions,
  type AdoptReport,
  type AlterOptions,
  type AlterReport,
  abandon as abandonDeadLetters,
  adopt as adoptOffsets,
  alter as alterTable,
  type CallOptions,
  type CheckResult,
  type Checks,
  check,
  confirm as confirmOffsets,
  type DeadLetter,
  deleteWhere as deleteRows,
  type EachTable,
  type Exemption,
  type Fault,
  type Finding,
  type HeadOptions,
  headTable,
  type InitOptions,
  init,
  type KeyCoverage,
  type Listing,
  type ListOptions,
  type LockOptions,
  list as listDeadLetters,
  lock as lockTable,
  MAX_STALE_KEYS,
  type OffsetMove,
  type OptimizeOptions,
  optimize as optimizeTable,
  type PipelineCheck,
  type PipelineOffsets,
  type ProgressOptions,
  type RebuildOptions,
  type RebuildReport,
  type RepeatedKeys,
  type ReplayOptions,
  type ReplayReport,
  type ResetOptions,
  type ResetReport,
  type ResetTarget,
  type RestoreOptions,
  type RestoreReport,
  rebuild,
  replay as replayDeadLetters,
  reset as resetOffsets,
  restore as restoreTable,
  retire as retireTopic,
  type ServiceOptions,
  setProperties as setTableProperties,
  showOffsets,
  showTable,
  type TableOptions,
  type TableSummary,
  tableHistory,
  unlock as unlockTable,
  type VacuumOptions,
  type VacuumResult,
  type Verdict,
  type VerifyOptions,
  type VerifyReport,
  vacuum as vacuumTable,
  verify,
} from '@weir/operations';
export type { Transform, TransformRecord, TransformResult } from '@weir/rows';
export {
  counted,
  createLogger,
  type Emit,
  type ErrorKind,
  exitCodeOf,
  formatCount,
  formatDuration,
  formatJson,
  formatSize,
  type LogFields,
  type Logger,
  logFormat,
  messageOf,
  printable,
  ReportError,
  silentLogger,
  WeirError,
  writeToStandardError,
} from '@weir/runtime';
export type { HistoryEntry } from '@weir/table';
export { loadConfig, parseConfig } from './config.ts';
export { type LoadOptions, type LoadResult, load } from './load.ts';
export { type Status, type StatusReport, status } from './status.ts';
export { type WaitOptions, type WaitReport, wait, waitSubject } from './wait.ts';

// What the command line parses and prints with. These may change in any release.
