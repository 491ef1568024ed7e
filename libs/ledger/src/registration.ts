/** Whoever first sees a partition records where it starts, so that `startFrom` is decided once. */
import type { TopicInfo } from '@weir/kafka';
import {
  emptyLedgerChange,
  epochEntry,
  hashAsEntryValue,
  type LedgerChange,
  nextOffsetOf,
  offsetEntry,
  partitionEntry,
  swapEntry,
  topicEntry,
} from './entries.ts';
import type { Ledger } from './families.ts';
import { noteStartLeader } from './leader-runs.ts';
import type { PartitionStart } from './offsets.ts';

export function isTopicRegistered(txns: Ledger, pipeline: string, topic: string): boolean {
  return nextOffsetOf(txns, pipeline, { topic, partition: 0 }) !== undefined;
}

export function isTopicReplaced(
  txns: Ledger,
  pipeline: string,
  topic: Pick<TopicInfo, 'name' | 'id'>,
): boolean {
  const stored = txns.get(topicEntry(pipeline, topic.name, 'id'));
  return stored !== undefined && topic.id !== undefined && stored !== hashAsEntryValue(topic.id);
}

/** Records new partitions' starts and unrecorded topic ids, and brings back a retired topic that is read again. */
export function register(
  txns: Ledger,
  pipeline: string,
  topics: readonly TopicInfo[],
  starts: readonly PartitionStart[],
): LedgerChange {
  const change = emptyLedgerChange();
  change.expects.set(epochEntry(pipeline), txns.get(epochEntry(pipeline)));
  for (const start of starts) {
    swapEntry(change, txns, offsetEntry(pipeline, start), start.nextOffset - 1n);
    change.txns.set(partitionEntry(pipeline, start, 'start'), start.nextOffset);
    noteStartLeader(change, txns, pipeline, start);
  }
  for (const { name, id } of topics) {
    const idEntry = topicEntry(pipeline, name, 'id');
    if (id !== undefined && !txns.has(idEntry)) swapEntry(change, txns, idEntry, hashAsEntryValue(id));
    const retiredEntry = topicEntry(pipeline, name, 'retired');
    if (txns.get(retiredEntry) === 1n) swapEntry(change, txns, retiredEntry, 0n);
  }
  return change;
}
