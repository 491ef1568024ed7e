/** What a table remembers of the writers whose position a pipeline has taken over. */

import type { TopicPartition } from '@weir/kafka';
import { WeirError } from '@weir/runtime';
import { type LedgerChange, nextOffsetOf, offsetEntry, swapEntry } from './entries.ts';
import { FAMILIES, type Ledger, type LedgerKey } from './families.ts';
import type { BatchClaim } from './offsets.ts';

export type WriterKind = 'kafka-delta-ingest' | 'spark' | 'weir';

/** `writer` is `<topic>:<app id>` for kafka-delta-ingest, a query id for Spark, and a pipeline's former name. */
export function takeoverEntry(pipeline: string, kind: WriterKind, writer: string): LedgerKey {
  return FAMILIES.adopted.key({ pipeline, kind, writer });
}

/** 1 while the pipeline's offsets are kept under another name. */
export function renamedEntry(pipeline: string): LedgerKey {
  return FAMILIES.renamed.key({ pipeline });
}

/** The names that this pipeline had before. */
export function formerNames(txns: Ledger, pipeline: string): string[] {
  return adoptedWriters(txns, pipeline, 'weir');
}

export function assertNotRenamed(txns: Ledger, pipeline: string): void {
  if (txns.get(renamedEntry(pipeline)) !== 1n) return;
  const message = `Another pipeline has taken over the offsets of ${pipeline}; going on under this name would repeat rows`;
  throw new WeirError('stop', 'pipeline_adopted', message, {
    hint: 'Give the pipeline its new name in the config. weir table history shows the takeover.',
  });
}

export function kafkaDeltaIngestEntry(appId: string, partition: number): LedgerKey {
  return `${appId}-${partition}` as LedgerKey;
}

/** Spark keeps a query's last batch under the query's id. */
export function sparkEntry(queryId: string): LedgerKey {
  return queryId as LedgerKey;
}

/** The app ids of the kafka-delta-ingest jobs whose `txn` entries follow the pipeline's for this topic. */
export function mirroredAppIds(txns: Ledger, pipeline: string, topic: string): string[] {
  return adoptedWriters(txns, pipeline, 'kafka-delta-ingest').flatMap((writer) =>
    writer.startsWith(`${topic}:`) ? writer.slice(topic.length + 1) : [],
  );
}

/** The ids of the Spark queries that were taken over. Each takeover entry holds the query's last batch. */
export function adoptedQueryIds(txns: Ledger, pipeline: string): LedgerKey[] {
  return adoptedWriters(txns, pipeline, 'spark').map(sparkEntry);
}

/**
 * Keeps kafka-delta-ingest's entries level with a batch's, so that a user can go back to it. Stops if a
 * writer that was taken over has committed since.
 */
export function mirrorAdoptedOffsets(change: LedgerChange, txns: Ledger, claim: BatchClaim): void {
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
export function mirrorOffset(change: LedgerChange, txns: Ledger, at: MirroredOffset): void {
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

function adoptedWriters(txns: Ledger, pipeline: string, kind: WriterKind): string[] {
  return FAMILIES.adopted.entriesIn(txns, { pipeline, kind }).map(({ parts }) => parts.writer);
}
