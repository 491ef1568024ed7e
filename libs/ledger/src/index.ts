export { CLEARED, UNREGISTERED } from './cleared.ts';
export {
  advanceTimes,
  completeThroughMs,
  isRetired,
  type PartitionTime,
  timeOf,
} from './complete-through.ts';
export {
  CORRECTION_SLOT,
  CORRECTIONS_FOLDER,
  type CorrectionId,
  claimCorrection,
  correctionCount,
  correctionKey,
  LOST_CORRECTION,
  pendingCorrection,
} from './corrections.ts';
export { deadLetterFailure, trackDeadLetterRun } from './dead-letter-run.ts';
export {
  CREATED_ENTRY,
  emptyLedgerChange,
  epochEntry,
  FORMAT_VERSION,
  hashAsEntryValue,
  type LedgerChange,
  MAYBE_RESTORED,
  nextOffsetOf,
  offsetEntry,
  type PartitionFact,
  partitionEntry,
  type RegisteredPartition,
  registeredPartitions,
  restoredEntry,
  swapEntry,
  type Txns,
  topicEntry,
  UNMARKED_FORMAT,
} from './entries.ts';
export {
  assertLogsContinue,
  findPartings,
  leaderRunOf,
  noteLeaderRuns,
  noteStartLeader,
  type Parting,
} from './leader-runs.ts';
export {
  type BatchClaim,
  batchIdOf,
  claimHolds,
  claimOffsets,
  describeRange,
  noteFilter,
  noteOfRanges,
  type OffsetRange,
  otherFilterEnd,
  type PartitionStart,
} from './offsets.ts';
export { operatorRanges, recordOperatorRange } from './operator-ranges.ts';
export {
  assertNotAhead,
  DEAD_LETTER_FOLDER,
  type OutboxEntry,
  outboxKey,
  pendingOutbox,
  pendingOutboxKeys,
  takeSlot,
} from './outbox.ts';
export { isTopicRegistered, isTopicReplaced, register } from './registration.ts';
export {
  alterCommand,
  alterTableCommand,
  clearRescued,
  countRescued,
  type RescuedValues,
  rescuedValues,
} from './rescued.ts';
export { describeRescued, type RescuedColumn, rescuedColumns } from './rescued-columns.ts';
export { everDropped, noteDropped, noteReplayShaping, noteShaping, shapedSpan } from './shaping.ts';
export {
  adoptedQueryIds,
  assertNotRenamed,
  formerNames,
  isTakeoverEntry,
  kafkaDeltaIngestEntry,
  mirrorAdoptedOffsets,
  mirroredAppIds,
  mirrorOffset,
  renamedEntry,
  takeoverEntry,
} from './takeover.ts';
