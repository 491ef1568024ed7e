/** Complete-through: a time such that all that Kafka held then is in the table. Record timestamps play no part. */
import type { TopicPartition } from '@weir/kafka';
import { type LedgerChange, partitionEntry, registeredPartitions, swapEntry, topicEntry } from './entries.ts';
import { CLEARED, type Ledger } from './families.ts';

export interface PartitionTime extends TopicPartition {
  readonly timeMs: number;
}

export function timeOf(txns: Ledger, pipeline: string, partition: TopicPartition): number | undefined {
  const timeMs = txns.get(partitionEntry(pipeline, partition, 'time'));
  return timeMs === undefined || timeMs === CLEARED ? undefined : Number(timeMs);
}

export function isRetired(txns: Ledger, pipeline: string, topic: string): boolean {
  return txns.get(topicEntry(pipeline, topic, 'retired')) === 1n;
}

/** Undefined until every registered partition has a time. With no pipeline named, over all of the table's. */
export function completeThroughMs(txns: Ledger, onlyPipeline?: string): number | undefined {
  let earliestMs: number | undefined;
  for (const partition of registeredPartitions(txns, onlyPipeline)) {
    if (isRetired(txns, partition.pipeline, partition.topic)) continue;
    const timeMs = timeOf(txns, partition.pipeline, partition);
    if (timeMs === undefined) return undefined;
    earliestMs = Math.min(earliestMs ?? timeMs, timeMs);
  }
  return earliestMs;
}

/** Only ever forwards, so that a process waking from a freeze cannot unseal anything. */
export function advanceTimes(
  change: LedgerChange,
  txns: Ledger,
  pipeline: string,
  times: readonly PartitionTime[],
): void {
  for (const time of times) {
    if (time.timeMs <= (timeOf(txns, pipeline, time) ?? -1)) continue;
    swapEntry(change, txns, partitionEntry(pipeline, time, 'time'), BigInt(Math.floor(time.timeMs)));
  }
}
