/** What a table remembers of the writers whose position a pipeline has taken over. */

import type { TopicPartition } from '@weir/kafka';
import { WeirError } from '@weir/runtime';
import { type LedgerChange, nextOffsetOf, offsetEntry, swapEntry, type Txns } from './entries.ts';
import type { BatchClaim } from './offsets.ts';

export type WriterKind = 'kafka-delta-ingest' | 'spark' | 'weir';

/** `writer` is `<topic>:<app id>` for kafka-delta-ingest, a query id for Spark, and a pipeline's former name. */
export function takeoverEntry(pipeline: string, kind: WriterKind, writer: string): string {
  return `weir:${pipeline}:adopted:${kind}:${writer}`;
}

export function isTakeoverEntry(appId: string): boolean {
  return /^weir:[^:]+:adopted:(?:kafka-delta-ingest|spark|weir):/.test(appId);
}

/** 1 while the pipeline's offsets are kept under another name. */
export function renamedEntry(pipeline: string): string {
  return `weir:${pipeline}:renamed`;
}

/** The names that this pipeline had before. */
export function formerNames(txns: Txns, pipeline: string): string[] {
  return endingsOf(txns, takeoverEntry(pipeline, 'weir', ''));
}

export function assertNotRenamed(txns: Txns, pipeline: string): void {
  if (txns.get(renamedEntry(pipeline)) !== 1n) return;
  throw new WeirError(
    'stop',
    'pipeline_adopted',
    `Another pipeline has taken over the offsets of ${pipeline}; going on under this name would repeat rows`,
    { hint: 'Give the pipeline its new name in the config. weir table history shows the takeover.' },
  );
}

export function kafkaDeltaIngestEntry(appId: string, partition: number): string {
  return `${appId}-${partition}`;
}

/** The app ids of the kafka-delta-ingest jobs whose `txn` entries follow the pipeline's for this topic. */
export function mirroredAppIds(txns: Txns, pipeline: string, topic: string): string[] {
  return endingsOf(txns, takeoverEntry(pipeline, 'kafka-delta-ingest', `${topic}:`));
}

/** The ids of the Spark queries that were taken over. Each takeover entry holds the query's last batch. */
export function adoptedQueryIds(txns: Txns, pipeline: string): string[] {
  return endingsOf(txns, takeoverEntry(pipeline, 'spark', ''));
}

/**
 * Keeps kafka-delta-ingest's entries level with a batch's, so that a user can go back to it. Stops if a
 * writer that was taken over has committed since.
 */
export function mirrorAdoptedOffsets(change: LedgerChange, txns: Txns, claim: BatchClaim): void {
  for (const queryId of adoptedQueryIds(txns, claim.pipeline)) {
    const lastBatch = txns.get(takeoverEntry(claim.pipeline, 'spark', queryId));
    if (txns.get(queryId) !== lastBatch) {
      const fact = `Spark has written since the takeover: query ${queryId} has gone on from batch ${lastBatch}`;
      throw otherWriterRunning(fact, `-p ${claim.pipeline} --from spark:CHECKPOINT`);
    }
    change.expects.set(queryId, lastBatch);
  }
  for (const topic of new Set(claim.ranges.map((range) => range.topic))) {
    const ranges = claim.ranges.filter((range) => range.topic === topic);
    for (const appId of mirroredAppIds(txns, claim.pipeline, topic)) {
      for (const range of ranges) mirrorOffset(change, txns, { ...range, pipeline: claim.pipeline, appId });
    }
  }
}

export interface MirroredOffset extends TopicPartition {
  readonly pipeline: string;
  readonly appId: string;
  readonly lastOffset: bigint;
}

/** Stops if the other writer's entry is not where the pipeline left it: that writer has added rows. */
export function mirrorOffset(change: LedgerChange, txns: Txns, at: MirroredOffset): void {
  const { pipeline, appId } = at;
  const entry = kafkaDeltaIngestEntry(appId, at.partition);
  const theirs = txns.get(entry);
  if (theirs !== undefined && theirs + 1n !== nextOffsetOf(txns, pipeline, at)) {
    const ours = txns.get(offsetEntry(pipeline, at)) ?? 'none';
    throw otherWriterRunning(
      `kafka-delta-ingest has written since the takeover: ${entry} is at ${theirs}, and pipeline ${pipeline} at ${ours}`,
      `-p ${pipeline} --topic ${at.topic} --from kafka-delta-ingest:${appId}`,
    );
  }
  swapEntry(change, txns, entry, at.lastOffset);
}

function otherWriterRunning(fact: string, adoptOptions: string): WeirError {
  return new WeirError('stop', 'other_writer_running', fact, {
    hint: `Stop it, then run: weir offsets adopt ${adoptOptions} --execute`,
  });
}

function endingsOf(txns: Txns, prefix: string): string[] {
  const endings: string[] = [];
  for (const appId of txns.keys()) if (appId.startsWith(prefix)) endings.push(appId.slice(prefix.length));
  return endings;
}
