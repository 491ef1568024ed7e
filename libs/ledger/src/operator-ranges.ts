/** Offsets that an operator has skipped or repeated on purpose. Each is a `txn`, so a checkpoint keeps it. */
import type { OffsetSpan, TopicPartition } from '@weir/kafka';
import { type LedgerChange, offsetEntry, swapEntry, type Txns } from './entries.ts';

export type OperatorDecision = 'skip' | 'repeat';

function prefixOf(pipeline: string, partition: TopicPartition, decision: OperatorDecision): string {
  return `${offsetEntry(pipeline, partition)}:${decision}:`;
}

export function operatorRanges(
  txns: Txns,
  pipeline: string,
  partition: TopicPartition,
  decision: OperatorDecision,
): OffsetSpan[] {
  const prefix = prefixOf(pipeline, partition, decision);
  return [...txns]
    .filter(([appId]) => appId.startsWith(prefix))
    .map(([appId, lastOffset]) => ({ firstOffset: BigInt(appId.slice(prefix.length)), lastOffset }))
    .filter((span) => span.firstOffset <= span.lastOffset);
}

export function recordOperatorRange(
  change: LedgerChange,
  txns: Txns,
  pipeline: string,
  range: TopicPartition & OffsetSpan,
  decision: OperatorDecision,
): void {
  const appId = `${prefixOf(pipeline, range, decision)}${range.firstOffset}`;
  if (range.lastOffset > (txns.get(appId) ?? -1n)) swapEntry(change, txns, appId, range.lastOffset);
}
