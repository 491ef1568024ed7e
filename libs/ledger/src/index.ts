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
  DELETED_ROWS,
  emptyLedgerChange,
  epochEntry,
  FORMAT_VERSION,
  GENERATION,
  hashAsEntryValue,
  joinLedgerChanges,
  type LedgerChange,
  type LedgerHalf,
  MAYBE_RESTORED,
  MERGE_STATE,
  nextOffsetOf,
  OLDEST_SPARED_VERSION,
  offsetEntry,
  type PartitionFact,
  partitionEntry,
  type RegisteredPartition,
  raiseEpoch,
  registeredPartitions,
  restoredEntry,
  swapEntry,
  topicEntry,
  UNMARKED_FORMAT,
} from './entries.ts';
export { CLEARED, FAMILIES, type Ledger, type LedgerKey, pipelineOf, UNREGISTERED } from './families.ts';
export {
  assertLogsContinue,
  findPartings,
  leaderRunOf,
  noteLeaderRuns,
  noteStartLeader,
  type Parting,
} from './leader-runs.ts';
export { forcedLoadEntry, hasLoads, isLoaded } from './loads.ts';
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
  loadOutboxSlot,
  type OutboxEntry,
  outboxKey,
  pendingOutbox,
  pendingOutboxKeys,
  takeSlot,
} from './outbox.ts';
export { isTopicRegistered, isTopicReplaced, register } from './registration.ts';
export { clearPartition, copyEntries, pipelinesOf, rewindLedger } from './repairs.ts';
export { clearRescued, countRescued, type RescuedValues, rescuedValues } from './rescued.ts';
export { everDropped, noteDropped, noteReplayShaping, noteShaping, shapedSpan } from './shaping.ts';
export {
  assertNotRenamed,
  formerNames,
  kafkaDeltaIngestEntry,
  mirrorAdoptedOffsets,
  mirroredAppIds,
  mirrorOffset,
  renamedEntry,
  sparkEntry,
  takeoverEntry,
} from './takeover.ts';
