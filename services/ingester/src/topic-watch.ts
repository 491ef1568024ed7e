/** Refreshes a pipeline's topic metadata in the background, and registers new partitions in the table. */

import type { StartFrom } from '@weir/config';
import {
  type KafkaCluster,
  type OffsetQuery,
  partitionName,
  partitionsOf,
  suggestTopic,
  type TopicInfo,
  type TopicPartition,
  topicNamesOf,
} from '@weir/kafka';
import {
  assertLogsContinue,
  epochEntry,
  isTopicRegistered,
  isTopicReplaced,
  type Ledger,
  nextOffsetOf,
  type PartitionStart,
  register,
  registeredPartitions,
} from '@weir/ledger';
import { isTransient, Wakeup } from '@weir/runtime';
import { assertNoReingestion, type PipelineTable, tableCreation } from '@weir/sink';
import { isDraft, isLockedError, type Snapshot } from '@weir/table';
import type { LeaderCheck, Watermarks } from './complete-through.ts';
import type { Outages, Watchdog } from './health.ts';
import { logTruncated, recordsExpired, topicMissing, topicReplaced } from './kafka-stops.ts';

const RETRY_STEP_MS = 500;

export interface WatchOptions {
  readonly table: PipelineTable;
  readonly cluster: KafkaCluster;
  readonly outages: Outages;
  readonly watchdog: Watchdog;
  readonly intervalMs: () => number;
  readonly signal: AbortSignal;
  readonly onMetadata: (metadata: TopicMetadata) => void;
}

export class TopicWatch {
  private readonly wakeup: Wakeup;
  private readonly suggestions: Map<string, string> = new Map();
  private found: ReadonlyMap<string, TopicInfo> = new Map();
  private outOfRange: TopicPartition | undefined;
  private hasWarnedOfNoIds = false;

  constructor(private readonly options: WatchOptions) {
    this.wakeup = new Wakeup(options.table.env.clock);
    options.signal.addEventListener('abort', this.wakeup.notify);
  }

  /** The topics that exist and are the ones that the table knows, by name. */
  get topics(): ReadonlyMap<string, TopicInfo> {
    return this.found;
  }

  requestRefresh(): void {
    this.wakeup.notify();
  }

  explainOutOfRange(partition: TopicPartition): void {
    this.outOfRange = partition;
    this.requestRefresh();
  }

  /** Ends with the signal, or rejects with what stops the pipeline. */
  async run(): Promise<void> {
    const { table, outages, watchdog, signal, intervalMs } = this.options;
    // Also notices dead letters that are ahead of the table, before anything is written.
    await table.outbox.publish();
    for (let failures = 0; !signal.aborted; ) {
      watchdog.expect('survey');
      try {
        await this.look();
        failures = 0;
        outages.clear('survey');
      } catch (error) {
        if (signal.aborted) return;
        // The table retries the store by itself, so a fault of the store that gets here has outlasted that.
        if (!isLockedError(error) && !(isTransient(error) && error.code.startsWith('kafka_'))) throw error;
        failures++;
        outages.report('survey', error);
      }
      watchdog.done('survey');
      await this.wakeup.wait(Math.min(intervalMs(), failures === 0 ? Infinity : failures * RETRY_STEP_MS));
    }
  }

  private async look(): Promise<void> {
    const { table, cluster, onMetadata, signal } = this.options;
    const metadata = await refreshMetadata(table, cluster);
    // A run that has ended must not be led to join its group again.
    if (signal.aborted) return;
    this.found = new Map(metadata.topics.map((topic) => [topic.name, topic]));
    this.warnOfMissingIds(metadata.topics);
    onMetadata(metadata);

    const suspect = this.outOfRange;
    this.outOfRange = undefined;
    if (suspect !== undefined) await assertNotExpired(table, cluster, suspect);
    // An instance may have died between its commit and publishing that commit's dead letters.
    if (table.snapshot !== undefined) await table.outbox.publishPending(table.snapshot);

    const missing = table.config.source!.topics.filter((name) => !this.found.has(name));
    if (missing.length === 0 && this.found.size > 0) return;
    const [first] = missing;
    // Once for each name: listing all of a cluster's topics is costly.
    if (first !== undefined && !this.suggestions.has(first))
      this.suggestions.set(first, await suggestTopic(first, cluster));
    throw topicMissing(table.config, missing, first && this.suggestions.get(first));
  }

  private warnOfMissingIds(topics: readonly TopicInfo[]): void {
    if (this.hasWarnedOfNoIds || topics.every((topic) => topic.id !== undefined)) return;
    this.hasWarnedOfNoIds = true;
    this.options.table.logger.warn(
      'This Kafka has no topic ids, so a topic that is created again, or an unclean election, may go unnoticed',
    );
  }
}

// A refresh reads the topics and their high watermarks, and stops the pipeline if Kafka no longer continues the table.

export interface TopicMetadata {
  /** Those of the pipeline's topics that exist. The table has an offset for each of their partitions. */
  readonly topics: readonly TopicInfo[];
  readonly watermarks: Watermarks;
}

async function refreshMetadata(table: PipelineTable, cluster: KafkaCluster): Promise<TopicMetadata> {
  const { name, source } = table.config;
  // The time is taken first, so every record that Kafka held then is under a watermark that is read below.
  const timeMs = Math.floor(table.env.clock.nowMs());
  // The table is read before the watermarks, or another instance's commit could look like a truncated log.
  const before = await table.refresh();
  const topics = await cluster.describeTopics(await topicNamesOf(source!, cluster));
  await registerTopics(table, before, cluster, topics);

  const partitions = topics.flatMap(partitionsOf);
  const offsets = await cluster.listOffsets(partitions, 'high-watermark');
  const highWatermarks = new Map(
    partitions.map((partition, index) => [partitionName(partition), offsets[index]!]),
  );
  const txns: Ledger = before?.txns ?? new Map();
  const leaders = new Map<string, LeaderCheck>();
  for (const at of partitions) {
    const leaderEpoch = cluster.leaderEpochOf(at);
    if (leaderEpoch !== undefined)
      leaders.set(partitionName(at), { leaderEpoch, checkedOffset: nextOffsetOf(txns, name, at) });
  }
  await assertLogsContinue(cluster, txns, name, partitions);
  for (const registered of registeredPartitions(txns, name)) {
    const logEnd = highWatermarks.get(partitionName(registered));
    if (logEnd !== undefined && logEnd < registered.nextOffset) {
      throw logTruncated(table.config, registered, registered.nextOffset, logEnd);
    }
  }
  return { topics, watermarks: { timeMs, epoch: txns.get(epochEntry(name)), highWatermarks, leaders } };
}

/** After a fetch was out of range with nothing of the partition unflushed: stops if retention has overtaken the table. */
async function assertNotExpired(
  table: PipelineTable,
  cluster: KafkaCluster,
  partition: TopicPartition,
): Promise<void> {
  const { name } = table.config;
  const [logStart] = await cluster.listOffsets([partition], 'earliest');
  const [topic] = await cluster.describeTopics([partition.topic]);
  // The table is read after the log start, since another process may have gone on while this one slept.
  const { txns } = (await table.refresh())!;
  if (topic !== undefined && isTopicReplaced(txns, name, topic))
    throw topicReplaced(table.config, topic.name);
  const nextOffset = nextOffsetOf(txns, name, partition)!;
  if (logStart! > nextOffset) throw recordsExpired(table.config, partition, nextOffset, logStart!);
}

/** Creates the table if need be, and gives every partition an offset before any is read. `loaded` is the table as last checked. */
async function registerTopics(
  table: PipelineTable,
  loaded: Snapshot | undefined,
  cluster: KafkaCluster,
  topics: readonly TopicInfo[],
): Promise<void> {
  const { name, source } = table.config;
  for (let snapshot = loaded; ; snapshot = (await table.state()).snapshot) {
    const txns: Ledger = snapshot?.txns ?? new Map();
    // A topic that joins a running pipeline is read whole.
    const startFrom = registeredPartitions(txns, name).length === 0 ? source?.startFrom : 'earliest';
    const starts: PartitionStart[] = [];
    for (const topic of topics) {
      if (isTopicReplaced(txns, name, topic)) throw topicReplaced(table.config, topic.name);
      starts.push(...(await startsOfNewPartitions(cluster, txns, name, topic, startFrom)));
    }
    const ledger = register(txns, name, topics, starts);
    if (ledger.txns.size === 0) return;

    if (snapshot !== undefined) await assertNoReingestion(snapshot, table.config);
    const base = snapshot ?? table.newDraft();
    const purpose = isDraft(base) ? tableCreation(base) : { operation: 'REGISTER PARTITIONS' };
    const outcome = await table.commit(base, { ...purpose, notes: { pipeline: name }, ...ledger });
    if (outcome.kind === 'committed') return;
  }
}

async function startsOfNewPartitions(
  cluster: KafkaCluster,
  txns: Ledger,
  pipeline: string,
  topic: TopicInfo,
  startFrom: StartFrom = 'earliest',
): Promise<PartitionStart[]> {
  const unregistered = partitionsOf(topic).filter(
    (partition) => nextOffsetOf(txns, pipeline, partition) === undefined,
  );
  // A partition added later starts at 0, not at Kafka's earliest: if its first records expired, we must stop.
  if (isTopicRegistered(txns, pipeline, topic.name))
    return unregistered.map((partition) => ({ ...partition, nextOffset: 0n }));
  const query: OffsetQuery = startFrom === 'latest' ? 'last-stable' : startFrom;
  const offsets = await cluster.listOffsets(unregistered, query);
  return unregistered.map((partition, index) => ({
    ...partition,
    nextOffset: offsets[index]!,
    leaderEpoch: cluster.leaderEpochOf(partition),
  }));
}
