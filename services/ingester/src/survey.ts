/** One look at Kafka and the table together: what exists, how far it reaches, and whether the two still agree. */

import {
  type KafkaCluster,
  partitionName,
  partitionsOf,
  type TopicInfo,
  type TopicPartition,
  topicNamesOf,
} from '@weir/kafka';
import {
  assertLogsContinue,
  epochEntry,
  isTopicReplaced,
  type Ledger,
  nextOffsetOf,
  registeredPartitions,
} from '@weir/ledger';
import type { PipelineTable } from '@weir/sink';
import { logTruncated, recordsExpired, topicReplaced } from './kafka-stops.ts';
import type { Mark, MarkedLeader } from './marks.ts';
import { registerTopics } from './register-topics.ts';

export interface Survey {
  /** Those of the pipeline's topics that exist. The table has an offset for each of their partitions. */
  readonly topics: readonly TopicInfo[];
  readonly mark: Mark;
}

export async function surveyPipeline(table: PipelineTable, cluster: KafkaCluster): Promise<Survey> {
  const { name, source } = table.config;
  // The time first: all that Kafka held then is in a partition listed below, under its watermark.
  const timeMs = Math.floor(table.env.clock.nowMs());
  // The table before the watermarks: another instance's commit must not look like a truncated log.
  const before = await table.refresh();
  const topics = await cluster.describeTopics(await topicNamesOf(source!, cluster));
  await registerTopics(table, before, cluster, topics);

  const partitions = topics.flatMap(partitionsOf);
  const offsets = await cluster.listOffsets(partitions, 'high-watermark');
  const highWatermarks = new Map(
    partitions.map((partition, index) => [partitionName(partition), offsets[index]!]),
  );
  const txns: Ledger = before?.txns ?? new Map();
  const leaders = new Map<string, MarkedLeader>();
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
  return { topics, mark: { timeMs, epoch: txns.get(epochEntry(name)), highWatermarks, leaders } };
}

/** After a fetch was out of range with nothing of the partition unflushed: stops if retention has overtaken the table. */
export async function assertNotExpired(
  table: PipelineTable,
  cluster: KafkaCluster,
  partition: TopicPartition,
): Promise<void> {
  const { name } = table.config;
  const [logStart] = await cluster.listOffsets([partition], 'earliest');
  const [topic] = await cluster.describeTopics([partition.topic]);
  // The table after the log start: this process may only have been asleep while another went on.
  const { txns } = (await table.refresh())!;
  if (topic !== undefined && isTopicReplaced(txns, name, topic))
    throw topicReplaced(table.config, topic.name);
  const nextOffset = nextOffsetOf(txns, name, partition)!;
  if (logStart! > nextOffset) throw recordsExpired(table.config, partition, nextOffset, logStart!);
}
