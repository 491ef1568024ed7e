/** What taking over another writer's position writes to the table. Takes values and returns values. */

import type { TopicInfo } from '@weir/kafka';
import {
  copyEntries,
  isTopicReplaced,
  type Ledger,
  type LedgerChange,
  type LedgerKey,
  nextOffsetOf,
  offsetEntry,
  type PartitionStart,
  raiseEpoch,
  recordOperatorRange,
  register,
  registeredPartitions,
  renamedEntry,
  swapEntry,
  takeoverEntry,
  UNREGISTERED,
} from '@weir/ledger';
import { WeirError } from '@weir/runtime';

/** Where a writer that is not Weir has stopped. */
export interface WriterPosition {
  readonly topics: readonly TopicInfo[];
  /** One for each partition of the topics. */
  readonly starts: readonly PartitionStart[];
  /** The entry that records the takeover, and its value. */
  readonly takeover: readonly [LedgerKey, bigint];
}

export interface AdoptPlan {
  readonly offsets: readonly PartitionStart[];
  readonly change: LedgerChange;
}

/** The same writer may be taken over again, after it has run again: the pipeline then passes over its rows. */
export function planTakeover(txns: Ledger, pipeline: string, position: WriterPosition): AdoptPlan {
  const { topics, starts, takeover } = position;
  const isAgain = txns.has(takeover[0]);
  const holder = registeredPartitions(txns).find(
    (at) => topics.some(({ name }) => name === at.topic) && !(isAgain && at.pipeline === pipeline),
  );
  if (holder !== undefined) throw alreadyRegistered(holder.pipeline, holder.topic);
  const replaced = topics.find((topic) => isTopicReplaced(txns, pipeline, topic));
  if (replaced !== undefined) throw alreadyRegistered(pipeline, `an earlier ${replaced.name}`);

  const unregistered = starts.filter((start) => nextOffsetOf(txns, pipeline, start) === undefined);
  const change = register(txns, pipeline, topics, unregistered);
  const offsets = starts.map((start) => {
    const ours = nextOffsetOf(txns, pipeline, start) ?? start.nextOffset;
    if (ours >= start.nextOffset) return { ...start, nextOffset: ours };
    const theirs = { ...start, firstOffset: ours, lastOffset: start.nextOffset - 1n };
    swapEntry(change, txns, offsetEntry(pipeline, start), theirs.lastOffset);
    recordOperatorRange(change, txns, pipeline, theirs, 'skip');
    return start;
  });
  swapEntry(change, txns, ...takeover);
  raiseEpoch(change, txns, pipeline);
  return { offsets, change };
}

/** Moves a pipeline's entries to its new name. The old one is left with no partition, and a mark that stops it. */
export function planRename(txns: Ledger, oldName: string, newName: string): AdoptPlan {
  const [taken] = registeredPartitions(txns, newName);
  if (taken !== undefined) throw alreadyRegistered(newName, taken.topic);
  const change = copyEntries(txns, oldName, newName);
  if (change.txns.size === 0 || oldName === newName || txns.get(renamedEntry(oldName)) === 1n) {
    const names = [...new Set(registeredPartitions(txns).map(({ pipeline }) => pipeline))];
    throw new WeirError('usage', 'nothing_to_adopt', `The table has no offsets of a pipeline ${oldName}`, {
      hint: names.length > 0 ? `It has those of ${names.join(', ')}.` : undefined,
    });
  }
  const partitions = registeredPartitions(txns, oldName);
  for (const at of partitions) swapEntry(change, txns, offsetEntry(oldName, at), UNREGISTERED);
  swapEntry(change, txns, renamedEntry(oldName), 1n);
  if (txns.has(renamedEntry(newName))) swapEntry(change, txns, renamedEntry(newName), 0n);
  swapEntry(change, txns, takeoverEntry(newName, 'weir', oldName), 1n);
  for (const pipeline of [oldName, newName]) raiseEpoch(change, txns, pipeline);
  return { offsets: partitions.map(({ pipeline: _, ...start }) => start), change };
}

function alreadyRegistered(pipeline: string, topic: string): WeirError {
  const message = `The table already has offsets of ${topic} under pipeline ${pipeline}`;
  return new WeirError('stop', 'already_registered', message, {
    hint: 'See weir offsets show. To move them, use weir offsets reset.',
  });
}
