/** Offsets that an operator has skipped or repeated on purpose. Each is an entry, so a checkpoint keeps it. */
import type { OffsetSpan, TopicPartition } from '@weir/kafka';
import { type LedgerChange, swapEntry } from './entries.ts';
import { FAMILIES, type Ledger } from './families.ts';

export type OperatorDecision = 'skip' | 'repeat';

export function operatorRanges(
  txns: Ledger,
  pipeline: string,
  { topic, partition }: TopicPartition,
  decision: OperatorDecision,
): OffsetSpan[] {
  return FAMILIES[decision]
    .entriesIn(txns, { pipeline, topic, partition })
    .map(({ parts, value }) => ({ firstOffset: BigInt(parts.first), lastOffset: value }))
    .filter((span) => span.firstOffset <= span.lastOffset);
}

export function recordOperatorRange(
  change: LedgerChange,
  txns: Ledger,
  pipeline: string,
  range: TopicPartition & OffsetSpan,
  decision: OperatorDecision,
): void {
  const key = FAMILIES[decision].key({ ...range, pipeline, first: range.firstOffset });
  if (range.lastOffset > (txns.get(key) ?? -1n)) swapEntry(change, txns, key, range.lastOffset);
}
