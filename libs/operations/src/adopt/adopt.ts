/** Gives a pipeline the position of the writer that filled its table before it. */
import { type KafkaCluster, partitionName, partitionsOf, type TopicInfo } from '@weir/kafka';
import {
  kafkaDeltaIngestEntry,
  type Ledger,
  type LedgerKey,
  type PartitionStart,
  sparkEntry,
  swapEntry,
  takeoverEntry,
} from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import { assertNotRestored } from '@weir/sink';
import type { ObjectStore } from '@weir/store';
import type { Retry, Snapshot, Table } from '@weir/table';
import { loadForRepair, untilSettled } from '../attempts.ts';
import { type AdoptPlan, planRename, planTakeover } from './adopt-plan.ts';
import { readSparkCheckpoint } from './spark-checkpoint.ts';

export type FormerWriter =
  | { readonly kind: 'kafka-delta-ingest'; readonly appId: string }
  | { readonly kind: 'spark'; readonly checkpoint: ObjectStore };

interface Adoption {
  readonly table: Table;
  readonly pipeline: string;
  /** False only previews. */
  readonly execute: boolean;
}

export interface AdoptRequest extends Adoption {
  readonly cluster: KafkaCluster;
  readonly topics: readonly string[];
  readonly from: FormerWriter;
  /** Where to begin a partition that has records, and of which kafka-delta-ingest wrote none. */
  readonly unread?: 'earliest' | 'latest' | undefined;
  readonly retry: Retry;
}

export interface AdoptReport {
  readonly offsets: readonly PartitionStart[];
  /** Null for a preview. */
  readonly version: number | null;
}

export function adoptOffsets(request: AdoptRequest): Promise<AdoptReport> {
  const { from } = request;
  return adopt(request, from.kind, (snapshot) =>
    from.kind === 'spark'
      ? planFromSpark(request, snapshot, from.checkpoint)
      : planFromKafkaDeltaIngest(request, snapshot, from.appId),
  );
}

/** For a pipeline that was renamed. */
export function adoptFormerName(request: Adoption & { readonly formerName: string }): Promise<AdoptReport> {
  const { table, pipeline, formerName } = request;
  return adopt(request, `weir:${formerName}`, async (snapshot) => {
    await assertNotRestored(table, snapshot, formerName);
    return planRename(snapshot.txns, formerName, pipeline);
  });
}

function adopt(
  { table, pipeline, execute }: Adoption,
  from: string,
  plan: (snapshot: Snapshot) => Promise<AdoptPlan>,
): Promise<AdoptReport> {
  return untilSettled<AdoptReport>(table, async () => {
    const snapshot = await loadForRepair(table, pipeline);
    const { offsets, change } = await plan(snapshot);
    if (!execute) return { offsets, version: null };
    const outcome = await table.commit(snapshot, {
      operation: 'ADOPT OFFSETS',
      notes: { pipeline, from },
      // The old writer may still be running, and any commit of its own moves the position.
      read: { files: [], everyTxn: true },
      ...change,
    });
    return outcome.kind === 'committed' ? { offsets, version: outcome.version } : undefined;
  });
}

async function planFromSpark(
  request: AdoptRequest,
  snapshot: Snapshot,
  checkpoint: ObjectStore,
): Promise<AdoptPlan> {
  const { txns } = snapshot;
  const { queryId, lastBatch, offsets } = await readSparkCheckpoint(checkpoint, txns, request.retry);
  const names = request.topics.filter((name) => offsets.has(name));
  if (names.length === 0) {
    const message = `The query read ${[...offsets.keys()].join(', ')}, and the pipeline reads ${request.topics.join(', ')}`;
    throw new WeirError('usage', 'nothing_to_adopt', message);
  }
  await assertRowsMatch(request.table, snapshot, [sparkEntry(queryId)]);
  const topics: TopicInfo[] = [];
  const starts: PartitionStart[] = [];
  for (const name of names) {
    const theirs = offsets.get(name)!;
    const { topic } = await checkAgainstKafka(request, name, theirs);
    topics.push(topic);
    // Spark lists every partition that it knows of, so any other was added since.
    starts.push(...partitionsOf(topic).map((at) => ({ ...at, nextOffset: theirs.get(at.partition) ?? 0n })));
  }
  const takeover = [takeoverEntry(request.pipeline, 'spark', queryId), lastBatch] as const;
  return planTakeover(txns, request.pipeline, { topics, starts, takeover });
}

async function planFromKafkaDeltaIngest(
  request: AdoptRequest,
  snapshot: Snapshot,
  appId: string,
): Promise<AdoptPlan> {
  const { cluster, pipeline, topics, unread, retry } = request;
  const { txns } = snapshot;
  if (topics.length !== 1) {
    const message = "kafka-delta-ingest's entries do not name their topic, and the pipeline reads several";
    throw new WeirError('usage', 'ambiguous_topic', message, { hint: 'Name it with --topic.' });
  }
  const theirs = kafkaDeltaIngestOffsets(txns, appId);
  const entries = [...theirs.keys()].map((partition) => kafkaDeltaIngestEntry(appId, partition));
  await assertRowsMatch(request.table, snapshot, entries);
  const { topic, logEnds } = await checkAgainstKafka(request, topics[0]!, theirs);
  const partitions = partitionsOf(topic);
  const stated =
    unread &&
    (await retry(() => cluster.listOffsets(partitions, unread === 'latest' ? 'last-stable' : unread)));
  const starts = partitions.map((at) => {
    const nextOffset = theirs.get(at.partition) ?? stated?.[at.partition];
    if (nextOffset !== undefined || logEnds[at.partition] === 0n)
      return { ...at, nextOffset: nextOffset ?? 0n };
    const message = `${partitionName(at)} has records, and kafka-delta-ingest wrote none of them; it may have skipped them on purpose`;
    throw new WeirError('stop', 'unread_partition', message, {
      hint: 'Add --unread earliest to read them, or --unread latest to leave them.',
    });
  });
  const takeover = [takeoverEntry(pipeline, 'kafka-delta-ingest', `${topic.name}:${appId}`), 1n] as const;
  const plan = planTakeover(txns, pipeline, { topics: [topic], starts, takeover });
  levelEntries(plan, txns, appId);
  return plan;
}

/** From here on the two writers' entries agree, which is how a later write of the old one shows. */
function levelEntries({ offsets, change }: AdoptPlan, txns: Ledger, appId: string): void {
  for (const { partition, nextOffset } of offsets) {
    const entry = kafkaDeltaIngestEntry(appId, partition);
    if (nextOffset > 0n || txns.has(entry)) swapEntry(change, txns, entry, nextOffset - 1n);
  }
}

/** A RESTORE leaves a writer's entries ahead of the rows, and the difference would never be read. */
async function assertRowsMatch(
  table: Table,
  snapshot: Snapshot,
  entries: readonly LedgerKey[],
): Promise<void> {
  for await (const { version, txns, isForeignRestore } of table.history(snapshot.version)) {
    if (entries.some((appId) => txns.has(appId))) return;
    if (!isForeignRestore) continue;
    const message = `${table.store.location} was restored in version ${version}, so that writer's position is ahead of the rows`;
    throw new WeirError('stop', 'foreign_restore', message, { hint: 'State source.startFrom instead.' });
  }
}

async function checkAgainstKafka(
  { cluster, retry }: AdoptRequest,
  name: string,
  nextOffsets: ReadonlyMap<number, bigint>,
): Promise<{ readonly topic: TopicInfo; readonly logEnds: readonly bigint[] }> {
  const [topic] = await retry(() => cluster.describeTopics([name]));
  if (topic === undefined) throw new WeirError('failed', 'no_topic', `Kafka has no topic ${name}`);
  const logEnds = await retry(() => cluster.listOffsets(partitionsOf(topic), 'high-watermark'));
  for (const [partition, nextOffset] of nextOffsets) {
    if (nextOffset >= 0n && nextOffset <= (logEnds[partition] ?? -1n)) continue;
    const message = `The other writer stopped at ${partitionName({ topic: name, partition })} offset ${nextOffset}, which Kafka has not reached`;
    throw new WeirError('stop', 'position_not_in_topic', message, {
      hint: 'Check that it read this topic, on this cluster.',
    });
  }
  return { topic, logEnds };
}

// kafka-delta-ingest keeps the last offset that it wrote in a `txn` for each partition, with no topic name.

const ENTRY = /^(?!weir:)(.+)-(\d{1,9})$/s;

/** The next offset to read, by partition. Never empty. */
export function kafkaDeltaIngestOffsets(txns: Ledger, appId: string): Map<number, bigint> {
  const offsets = new Map<number, bigint>();
  const others = new Set<string>();
  for (const [entry, lastOffset] of txns) {
    const [, owner, partition] = ENTRY.exec(entry) ?? [];
    if (owner === undefined) continue;
    if (entry === kafkaDeltaIngestEntry(appId, Number(partition)))
      offsets.set(Number(partition), lastOffset + 1n);
    else others.add(owner);
  }
  if (offsets.size > 0) return offsets;
  throw new WeirError('usage', 'nothing_to_adopt', `The table has no txn entries named ${appId}-PARTITION`, {
    hint:
      others.size > 0
        ? `It has entries of ${[...others].join(', ')}.`
        : "Check the job's --app_id and its table.",
  });
}
