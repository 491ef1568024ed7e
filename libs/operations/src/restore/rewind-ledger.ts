/** The `txn` half of a restore. Takes values and returns values. */

import {
  adoptedQueryIds,
  CLEARED,
  emptyLedgerChange,
  isTakeoverEntry,
  kafkaDeltaIngestEntry,
  type LedgerChange,
  mirroredAppIds,
  offsetEntry,
  partitionEntry,
  registeredPartitions,
  type Txns,
  UNREGISTERED,
} from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import { raiseEpoch } from '../epoch.ts';

/** Fences and counters, which only ever go forwards. The table's own entries have no pipeline in their name. */
const NEVER_REWOUND =
  /^weir:(?:(?!load\/|rescued\/|deleted-rows$|merge-state$)[^:]+|[^:]+:epoch|[^:]+:(?:[^:]+:\d+:)?outbox(?:-file)?)$/;
/** A partition that was registered later stays so, and is read again from its start. */
const KEPT_IF_LATER = /^weir:[^:]+:[^:]+:(?:id|\d+:start)$/;
const ZERO_IF_LATER =
  /^weir:(?:deleted-rows|rescued\/.*|[^:]+:[^:]+:(?:retired|\d+:filter|\d+:filter-from))$/;

/** Every pipeline that has an entry in the table. */
export function pipelinesOf(txns: Txns): Set<string> {
  return new Set([...txns.keys()].flatMap((appId) => /^weir:([^:]+):/.exec(appId)?.[1] ?? []));
}

/** It expects every one of Weir's entries, the generation among them, to be as it is `now`. */
export function rewindLedger(now: Txns, then: Txns): LedgerChange {
  assertNoLaterTakeover(now, then);
  const change = emptyLedgerChange();
  const rewind = (appId: string, ifLater: bigint): void => {
    const value = then.get(appId) ?? ifLater;
    change.expects.set(appId, now.get(appId));
    if (value === now.get(appId)) change.txns.delete(appId);
    else change.txns.set(appId, value);
  };
  for (const [appId, value] of now) {
    if (!appId.startsWith('weir:')) continue;
    if (NEVER_REWOUND.test(appId)) change.expects.set(appId, value);
    else if (KEPT_IF_LATER.test(appId) || value === UNREGISTERED) rewind(appId, value);
    else rewind(appId, ZERO_IF_LATER.test(appId) ? 0n : CLEARED);
  }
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
function assertNoLaterTakeover(now: Txns, then: Txns): void {
  if (![...now.keys()].some((appId) => isTakeoverEntry(appId) && !then.has(appId))) return;
  const message = "That version is from before a pipeline took over another writer's offsets";
  throw new WeirError('stop', 'restore_before_takeover', message, {
    hint: 'Choose the version of ADOPT OFFSETS in weir table history, or a later one.',
  });
}
