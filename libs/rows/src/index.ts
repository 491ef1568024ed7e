export { changeProbe } from './audit/changed-keys.ts';
export { deadLetterProbe, rowProbe } from './audit/expected-rows.ts';
export { filterProbe } from './audit/filtered-offsets.ts';
export { rejectionProbe } from './audit/rejected-offsets.ts';
export {
  type BadRecord,
  type EncodedBatch,
  encodeBatch,
  rangesOf,
  type Workers,
} from './batch/encode-batch.ts';
export { fitBatch, TOO_LARGE } from './batch/fit-batch.ts';
export { usefulWorkerCount, WorkerPool } from './batch/worker-pool.ts';
export {
  dropIdleEncoders,
  type EncodedRecords,
  type FirstBadRecord,
  type RecordCounts,
} from './batch-encoder.ts';
export { SchemasNeeded } from './bodies.ts';
export { columnOfField } from './column-readings.ts';
export { DEAD_LETTER_FIELDS } from './dead-letters.ts';
export { encodeRecords } from './encode-records.ts';
export {
  type EventFacts,
  firstEdges,
  isRepeated,
  laterEnd,
  MAX_AWAITED_TOMBSTONES,
  type Truncate,
} from './event-log.ts';
export { NO_PRIMARY_KEY } from './kafka-key.ts';
export {
  asTyped,
  messageInputs,
  newTableFields,
  outOfTurn,
  planRows,
  withColumns,
  withRequirement,
} from './plan-rows.ts';
export type { ForEachRecord } from './record-chunk.ts';
export { isBefore, type ReplicaStop } from './replica-stops.ts';
export type { Identities, RowIdentity } from './row-identities.ts';
export type { RowPlan, TableSchema } from './row-plan.ts';
export { shapingHash } from './shaping-hash.ts';
export { isSameSchema, type SourceChange, versionOf, withSourceSchema } from './source-changes.ts';
export { named } from './system-columns.ts';
export { type Widening, widerType } from './widenings.ts';
