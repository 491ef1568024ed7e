/** What a restore, an adoption and a reset do to the ledger, by the rules of each family. Pure. */
import type { TopicPartition } from '@weir/kafka';
import { WeirError } from '@weir/runtime';
import {
  emptyLedgerChange,
  type LedgerChange,
  offsetEntry,
  partitionEntry,
  raiseEpoch,
  registeredPartitions,
  swapEntry,
} from './entries.ts';
import {
  CLEARED,
  FAMILIES,
  type Family,
  type Ledger,
  type LedgerKey,
  ownEntries,
  pipelineOf,
  UNREGISTERED,
} from './families.ts';
import { adoptedQueryIds, kafkaDeltaIngestEntry, mirroredAppIds } from './takeover.ts';

/** Every pipeline that has an entry in the table. */
export function pipelinesOf(txns: Ledger): Set<string> {
  return new Set([...txns.keys()].flatMap((key) => pipelineOf(key) ?? []));
}

/** The ledger's half of a restore. It expects every one of Weir's entries to be as it is `now`. */
export function rewindLedger(now: Ledger, then: Ledger): LedgerChange {
  assertNoLaterTakeover(now, then);
  const change = emptyLedgerChange();
  const rewind = (key: LedgerKey, ifLater: bigint): void => {
    const value = then.get(key) ?? ifLater;
    change.expects.set(key, now.get(key));
    if (value === now.get(key)) change.txns.delete(key);
    else change.txns.set(key, value);
  };
  for (const { key, value, family } of ownEntries(now)) {
    const { restore, cleared } = family.rules;
    if (restore === 'keep') change.expects.set(key, value);
    else rewind(key, restore === 'rewind' ? cleared : value);
  }
  // A partition that was registered later stays so, and is read again from its start.
  for (const at of registeredPartitions(now)) {
    const start = now.get(partitionEntry(at.pipeline, at, 'start')) ?? 0n;
    rewind(offsetEntry(at.pipeline, at), start - 1n);
  }
  for (const at of [...registeredPartitions(now), ...registeredPartitions(then)]) {
    const entry = offsetEntry(at.pipeline, at);
    const lastOffset = change.txns.get(entry) ?? now.get(entry)!;
    for (const appId of mirroredAppIds(now, at.pipeline, at.topic))
      rewind(kafkaDeltaIngestEntry(appId, at.partition), lastOffset === UNREGISTERED ? -1n : lastOffset);
  }
  for (const pipeline of pipelinesOf(now)) {
    for (const queryId of adoptedQueryIds(now, pipeline)) rewind(queryId, CLEARED);
    raiseEpoch(change, now, pipeline);
  }
  return change;
}

/** The pipeline starts at the takeover, so the rows between the version and that point would be lost. */
function assertNoLaterTakeover(now: Ledger, then: Ledger): void {
  if (FAMILIES.adopted.entriesIn(now).every(({ key }) => then.has(key))) return;
  const message = "That version is from before a pipeline took over another writer's offsets";
  throw new WeirError('stop', 'restore_before_takeover', message, {
    hint: 'Choose the version of ADOPT OFFSETS in weir table history, or a later one.',
  });
}

/** Copies a pipeline's entries to its new name. */
export function copyEntries(txns: Ledger, oldName: string, newName: string): LedgerChange {
  const change = emptyLedgerChange();
  for (const { family, parts, value } of ownEntries(txns)) {
    if (parts.pipeline === oldName && family.rules.adoption === 'copy')
      swapEntry(change, txns, family.key({ ...parts, pipeline: newName }), value);
  }
  return change;
}

/** Clears what held only for the records of a topic that has since been created again. */
export function clearPartition(
  change: LedgerChange,
  txns: Ledger,
  pipeline: string,
  at: TopicPartition,
): void {
  for (const family of Object.values(FAMILIES) as Family<string>[]) {
    if (family.rules.reset !== 'clear') continue;
    for (const { key } of family.entriesIn(txns, { pipeline, topic: at.topic, partition: at.partition }))
      swapEntry(change, txns, key, family.rules.cleared);
  }
}
