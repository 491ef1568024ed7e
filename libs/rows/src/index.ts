export { deadLetterProbe, rowProbe } from './audit/expected-rows.ts';
export { changeProbe, filterProbe, itemProbe, rejectionProbe } from './audit/offset-probes.ts';
export {
  dropIdleEncoders,
  type EncodedRecords,
  type FirstBadRecord,
  type RecordCounts,
} from './batch/batch-encoder.ts';
export { DEAD_LETTER_FIELDS, deadLetterFields, ITEM_LETTER_FIELDS } from './batch/dead-letters.ts';
export {
  type BadRecord,
  type EncodedBatch,
  encodeBatch,
  rangesOf,
  type Workers,
} from './batch/encode-batch.ts';
export { encodeRecords } from './batch/encode-records.ts';
export { TOO_LARGE } from './batch/fit-batch.ts';
export { type Widening, widerType } from './batch/schema-evolution.ts';
export { usefulWorkerCount, WorkerPool } from './batch/worker-pool.ts';
export {
  type EventFacts,
  firstEdges,
  isRepeated,
  laterEnd,
  MAX_AWAITED_TOMBSTONES,
  type Truncate,
} from './cdc/event-log.ts';
export { isBefore, type ReplicaStop } from './cdc/replica-stops.ts';
export type { Identities, RowIdentity } from './cdc/row-identities.ts';
export { isSameSchema, type SourceChange, versionOf, withSourceSchema } from './cdc/source-history.ts';
export { columnOfField } from './plan/columns.ts';
export { NO_PRIMARY_KEY } from './plan/keys.ts';
export { ITEM_FIELD, named, type RowPlan, type TableSchema } from './plan/plan.ts';
export {
  asTyped,
  messageInputs,
  newTableFields,
  outOfTurn,
  planRows,
  shapingHash,
  withColumns,
  withRequirement,
} from './plan/planner.ts';
export { skipRuleOf } from './plan/skip-rule.ts';
export { type ForEachRecord, SchemasNeeded } from './records/record-chunk.ts';
export type { Selection } from './reshape/item.ts';
export { ITEMS_CHANGED } from './reshape/items-of.ts';
export { BY_TRANSFORM, splitOf } from './reshape/reshaping.ts';
export type { Transform, TransformRecord, TransformResult } from './reshape/transform.ts';
