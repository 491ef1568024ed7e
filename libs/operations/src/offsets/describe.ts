import type { OffsetSpan, TopicPartition } from '@weir/kafka';
import {
  isRetired,
  type Ledger,
  operatorRanges,
  partitionEntry,
  registeredPartitions,
  timeOf,
} from '@weir/ledger';

export interface PartitionOffsets extends TopicPartition {
  /** The first offset that the pipeline answers for. */
  readonly startOffset: bigint;
  readonly nextOffset: bigint;
  readonly completeThrough: string | null;
  readonly retired: boolean;
  readonly skipped: readonly OffsetSpan[];
  readonly repeated: readonly OffsetSpan[];
}

/** All that the table records about each of a pipeline's partitions. */
export function describeOffsets(txns: Ledger, pipeline: string): PartitionOffsets[] {
  return registeredPartitions(txns, pipeline).map(({ topic, partition, nextOffset }) => {
    const at = { topic, partition };
    const timeMs = timeOf(txns, pipeline, at);
    return {
      ...at,
      startOffset: txns.get(partitionEntry(pipeline, at, 'start')) ?? 0n,
      nextOffset,
      completeThrough: timeMs === undefined ? null : new Date(timeMs).toISOString(),
      retired: isRetired(txns, pipeline, topic),
      skipped: operatorRanges(txns, pipeline, at, 'skip'),
      repeated: operatorRanges(txns, pipeline, at, 'repeat'),
    };
  });
}
