/** What an ingester would meet if it ran now, found by reading alone. */

import { type PipelineConfig, selectorOf } from '@weir/config';
import {
  type KafkaCluster,
  loadCodecs,
  partitionName,
  type RecordSlice,
  readSpan,
  suggestTopic,
  type TopicInfo,
  type TopicPartition,
  topicNamesOf,
} from '@weir/kafka';
import {
  assertLogsContinue,
  assertNotAhead,
  DEAD_LETTER_FOLDER,
  deadLetterFailure,
  isTopicReplaced,
  nextOffsetOf,
  registeredPartitions,
} from '@weir/ledger';
import { type BadRecord, type EncodedBatch, encodeBatch } from '@weir/rows';
import { isTransient, type RetryPolicy, WeirError } from '@weir/runtime';
import {
  assertNoReingestion,
  assertTruncatesApply,
  type Environment,
  endedSnapshots,
  PipelineTable,
  partitionsBehind,
  staleRowsError,
  wideningsFor,
  withSchemas,
} from '@weir/sink';
import { badRecord, logTruncated, recordsExpired, topicMissing, topicReplaced } from './kafka-stops.ts';

/** A stopped pipeline stands just before what stopped it, so a short look ahead is enough. */
const RECORDS_AHEAD = 1000n;
const MAX_BYTES_AHEAD = 32 << 20;

export interface Diagnosis {
  /** `ok` does not say that an ingester is running. It is `unknown` while Kafka or the registry does not answer. */
  readonly state: 'ok' | 'unknown' | 'failing' | 'waiting' | 'paused' | 'stopped';
  readonly cause?: WeirError | undefined;
}

export async function diagnose(
  config: PipelineConfig,
  env: Environment,
  cluster: KafkaCluster | undefined,
  retry: RetryPolicy,
): Promise<Diagnosis> {
  const access = { retry, logger: env.logger };
  const table = new PipelineTable(config, env, access);
  let fault: WeirError | undefined;
  try {
    const { location } = config.table;
    const deadLetters = await env.openTable(`${location}/${DEAD_LETTER_FOLDER}`, access).load();
    const snapshot = await table.refresh();
    if (snapshot === undefined) await table.stateOrDraft();
    else await assertNoReingestion(snapshot, config);
    if (deadLetters !== undefined) assertNotAhead(snapshot?.txns ?? new Map(), deadLetters.txns, location);
    if (cluster !== undefined) await tryKafka(table, cluster);
    else fault = new WeirError('usage', 'no_kafka', 'The config has no kafka section');
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    if (!isTransient(error)) return { state: 'stopped', cause: error };
    fault = error as WeirError;
  }
  if (fault?.code === 'kafka_topic_missing') return { state: 'waiting', cause: fault };
  const failure = table.snapshot && deadLetterFailure(table.snapshot.txns, config.name, selectorOf(config));
  if (failure) return { state: 'failing', cause: failure };
  if (table.lock) return { state: 'paused', cause: table.lock };
  return { state: fault ? 'unknown' : 'ok', cause: fault };
}

async function tryKafka(table: PipelineTable, cluster: KafkaCluster): Promise<void> {
  const { config } = table;
  const names = await topicNamesOf(config.source!, cluster);
  const topics = await cluster.describeTopics(names);
  for (const ended of config.write.afterSnapshot === 'stop' ? await endedSnapshots(table, names) : []) {
    if (ended.snapshotEnd.staleRows) throw staleRowsError(table, ended, ended.snapshotEnd.staleRows);
  }
  if (table.snapshot !== undefined) await tryRecords(table, await nextRecords(table, cluster, topics));
  const missing = names.filter((name) => !topics.some((topic) => topic.name === name));
  if (missing.length > 0 || topics.length === 0)
    throw topicMissing(config, missing, missing[0] && (await suggestTopic(missing[0], cluster)));
}

/** Throws where Kafka no longer continues the table. */
async function nextRecords(
  table: PipelineTable,
  cluster: KafkaCluster,
  topics: readonly TopicInfo[],
  count: bigint = RECORDS_AHEAD,
  only?: readonly TopicPartition[],
): Promise<RecordSlice[]> {
  const { config } = table;
  const replaced = topics.find((topic) => isTopicReplaced(table.snapshot!.txns, config.name, topic));
  if (replaced) throw topicReplaced(config, replaced.name);

  // The log's start is read before the table and its end after, so a running ingester causes no false alarm.
  const known = registeredPartitions(table.snapshot!.txns, config.name).flatMap((at) =>
    topics.filter(({ name }) => name === at.topic).map(({ id }) => ({ ...at, topicId: id })),
  );
  const starts = await cluster.listOffsets(known, 'earliest');
  const { txns } = (await table.refresh())!;
  const ends = await cluster.listOffsets(known, 'high-watermark');
  const stableEnds = await cluster.listOffsets(known, 'last-stable');
  await assertLogsContinue(cluster, txns, config.name, known);
  const slices: RecordSlice[] = [];
  let sizeBytes = 0;
  for (const [index, at] of known.entries()) {
    const offset = nextOffsetOf(txns, config.name, at) ?? starts[index]!;
    if (offset < starts[index]!) throw recordsExpired(config, at, offset, starts[index]!);
    if (offset > ends[index]!) throw logTruncated(config, at, offset, ends[index]!);
    if (sizeBytes > MAX_BYTES_AHEAD || only?.every((each) => partitionName(each) !== partitionName(at)))
      continue;
    const end = stableEnds[index]! < offset + count ? stableEnds[index]! : offset + count;
    for await (const slice of readSpan(cluster, { ...at, offset }, end, table.retry)) {
      slices.push(slice);
      sizeBytes += slice.batches.length;
      if (sizeBytes > MAX_BYTES_AHEAD) break;
    }
  }
  return slices;
}

async function encoded(table: PipelineTable, slices: readonly RecordSlice[]): Promise<EncodedBatch> {
  await loadCodecs();
  const stopAtBadRecord = table.config.onBadRecord === 'stop';
  return withSchemas(table, (await table.state()).plan, (plan) =>
    encodeBatch({ plan, slices, stopAtBadRecord }),
  );
}

/**
 * Events under the old key cannot be applied once the table has the new one. So a replica stops at a change of its
 * source's primary key only when every partition has reached it, whichever instances read them. It waits likewise
 * before it follows a change that may have moved rows to other partitions. Returns the next records of those behind.
 */
export async function recordsBeforeKeyChange(
  table: PipelineTable,
  cluster: KafkaCluster,
  stop: BadRecord,
): Promise<RecordSlice[]> {
  const read = (count?: bigint, only?: readonly TopicPartition[]): Promise<RecordSlice[]> =>
    table.retry(async () => {
      const topics = await cluster.describeTopics(await topicNamesOf(table.config.source!, cluster));
      return nextRecords(table, cluster, topics, count, only);
    });
  const behind = partitionsBehind(await encoded(table, await read(1n)), stop);
  return behind.length === 0 ? [] : read(RECORDS_AHEAD, behind);
}

async function tryRecords(table: PipelineTable, slices: readonly RecordSlice[]): Promise<void> {
  if (slices.length === 0) return;
  const { stoppedAt, records, ranges } = await encoded(table, slices);
  await assertTruncatesApply(table, records.events);
  const widenings = wideningsFor((await table.state()).snapshot, records);
  await table.widener.rehearse(widenings.filter((widening) => 'type' in widening));
  if (stoppedAt?.key && ranges.length > 0) return;
  if (stoppedAt && !(await table.widener.rehearseWayFor(stoppedAt, records.widenings)))
    throw badRecord(table.config, stoppedAt);
}
