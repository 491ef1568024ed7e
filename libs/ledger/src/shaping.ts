/**
 * Which offsets were made into rows by which rules, so that an audit does not take another config's row for a
 * changed one. A partition keeps only its latest unbroken run: three entries, however often the config changes.
 */
import { type FieldPath, formatFieldPath, parseFieldPath } from '@weir/columns';
import type { OffsetSpan, TopicPartition } from '@weir/kafka';
import { type LedgerChange, partitionEntry, swapEntry } from './entries.ts';
import { FAMILIES, type Ledger } from './families.ts';
import { type BatchClaim, type OffsetRange, operatorRanges } from './offsets.ts';

/** The offsets that are known to have been shaped by the rules with this hash. */
export function shapedSpan(
  txns: Ledger,
  pipeline: string,
  at: TopicPartition,
  hash: bigint,
): OffsetSpan | undefined {
  return txns.get(partitionEntry(pipeline, at, 'shape')) === hash ? latestRun(txns, pipeline, at) : undefined;
}

function latestRun(txns: Ledger, pipeline: string, at: TopicPartition): OffsetSpan {
  return {
    firstOffset: txns.get(partitionEntry(pipeline, at, 'shape-from')) ?? 0n,
    lastOffset: txns.get(partitionEntry(pipeline, at, 'shape-to')) ?? -1n,
  };
}

/** Every batch moves the run's end. A writer that does not, as the first release, leaves a gap that ends the run. */
export function noteShaping(change: LedgerChange, txns: Ledger, claim: BatchClaim, hash: bigint): void {
  const { pipeline } = claim;
  for (const range of claim.ranges) {
    const run = shapedSpan(txns, pipeline, range, hash);
    if (!run || !continues(run, range, operatorRanges(txns, pipeline, range, 'skip'))) {
      swapEntry(change, txns, partitionEntry(pipeline, range, 'shape'), hash);
      swapEntry(change, txns, partitionEntry(pipeline, range, 'shape-from'), range.firstOffset);
    }
    change.txns.set(partitionEntry(pipeline, range, 'shape-to'), range.lastOffset);
  }
}

function continues(run: OffsetSpan, { firstOffset }: OffsetSpan, skips: readonly OffsetSpan[]): boolean {
  const next = run.lastOffset + 1n;
  if (firstOffset <= next) return firstOffset >= run.firstOffset;
  return skips.some((skip) => skip.firstOffset === next && skip.lastOffset + 1n === firstOffset);
}

/** A run no longer answers for records that other rules have replayed into it, so it starts after them. */
export function noteReplayShaping(
  change: LedgerChange,
  txns: Ledger,
  { pipeline, ranges }: { readonly pipeline: string; readonly ranges: readonly OffsetRange[] },
  hash: bigint,
): void {
  for (const range of ranges) {
    if (shapedSpan(txns, pipeline, range, hash)) continue;
    const entry = partitionEntry(pipeline, range, 'shape-from');
    const from = change.txns.get(entry) ?? txns.get(entry);
    if (from !== undefined && from <= range.lastOffset) swapEntry(change, txns, entry, range.lastOffset + 1n);
  }
}

/** Records of which a user's function, or the filter after it, left nothing. */
export interface TransformSkips extends TopicPartition {
  readonly count: number;
}

/** The function may answer otherwise when it is asked again, so an audit goes by this count. */
export function transformSkipCount(
  txns: Ledger,
  pipeline: string,
  { topic, partition }: TopicPartition,
): bigint {
  const count = txns.get(FAMILIES.transformSkips.key({ pipeline, topic, partition })) ?? 0n;
  return count > 0n ? count : 0n;
}

export function countTransformSkips(
  change: LedgerChange,
  txns: Ledger,
  pipeline: string,
  skips: readonly TransformSkips[],
): void {
  for (const at of skips) {
    const key = FAMILIES.transformSkips.key({ pipeline, topic: at.topic, partition: at.partition });
    swapEntry(
      change,
      txns,
      key,
      (change.txns.get(key) ?? transformSkipCount(txns, pipeline, at)) + BigInt(at.count),
    );
  }
}

/** The fields that have ever lost their column. Older rows lack them, even once the column is brought back. */
export function everDropped(txns: Ledger): FieldPath[] {
  return FAMILIES.dropped
    .entriesIn(txns)
    .map(({ parts }) => parseFieldPath(decodeURIComponent(parts.column)));
}

export function noteDropped(change: LedgerChange, txns: Ledger, paths: readonly FieldPath[]): void {
  for (const path of paths) {
    const key = FAMILIES.dropped.key({ column: encodeURIComponent(formatFieldPath(path)) });
    if (!txns.has(key)) change.txns.set(key, 1n);
  }
}
