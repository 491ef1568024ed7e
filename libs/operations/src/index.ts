export type { AdoptReport } from './adopt/adopt.ts';
export { type Checks, check, type PipelineCheck } from './check/check.ts';
export type { CheckResult } from './check/check-pipeline.ts';
export type { AbandonedFile } from './dead-letters/abandon.ts';
export {
  abandon,
  type EachTable,
  type Listing,
  type ListOptions,
  list,
  type ReplayOptions,
  replay,
} from './dead-letters/calls.ts';
export type { DeadLetter } from './dead-letters/letters.ts';
export { type ReplayReport, replayDeadLetters } from './dead-letters/replay.ts';
export { countStaleKeys, MAX_STALE_KEYS } from './dead-letters/stale-keys.ts';
export { timeOfFlag } from './flag-time.ts';
export { type InitOptions, init } from './init/init.ts';
export {
  type AdoptOptions,
  adopt,
  confirm,
  type PipelineOffsets,
  type ResetOptions,
  reset,
  retire,
  showOffsets,
} from './offsets/calls.ts';
export { type ResetReport, type ResetTarget, resetOffsets } from './offsets/reset.ts';
export type { OffsetMove } from './offsets/reset-plan.ts';
export { type RebuildOptions, type RebuildReport, rebuild } from './rebuild/call.ts';
export { type RestoreReport, restoreTable } from './restore/restore.ts';
export {
  type Job,
  type JobPlan,
  type JobPlanner,
  RELOAD,
  type ServiceOptions,
  withService,
} from './service/service.ts';
export { type PipelineStatus, pipelineStatus } from './status.ts';
export {
  assertCount,
  assertNotAborted,
  badFlag,
  type CallOptions,
  connectKafka,
  memoryLimitBytes,
  type ProgressOptions,
  withSystem,
} from './system.ts';
export { type AlterOptions, type AlterReport, alter } from './table/alter.ts';
export { type HeadOptions, headTable, showTable, type TableSummary, tableHistory } from './table/inspect.ts';
export {
  deleteWhere,
  type OptimizeOptions,
  optimize,
  type RestoreOptions,
  restore,
  type VacuumOptions,
  type VacuumResult,
  vacuum,
} from './table/maintain.ts';
export { type LockOptions, lock, setProperties, unlock } from './table/properties.ts';
export type { TableOptions } from './table/target.ts';
export { type VerifyOptions, type VerifyReport, verify } from './verify/call.ts';
export type { Exemption, Fault, Finding, RepeatedKeys } from './verify/findings.ts';
export type { KeyCoverage } from './verify/key-audit.ts';
export type { Verdict } from './verify/verify.ts';
