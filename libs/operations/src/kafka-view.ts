/** What Kafka has of a pipeline's topics, beside what its table needs. */

import type { SourceConfig } from '@weir/config';
import {
  type KafkaCluster,
  partitionsOf,
  type TopicInfo,
  type TopicPartition,
  topicNamesOf,
} from '@weir/kafka';
import { isTopicReplaced, type Ledger, nextOffsetOf } from '@weir/ledger';

export interface PartitionView extends TopicPartition {
  readonly logStart: bigint;
  readonly highWatermark: bigint;
  /** Undefined until the table has an offset for the partition. */
  readonly nextOffset: bigint | undefined;
}

export interface KafkaView {
  readonly names: readonly string[];
  readonly topics: readonly TopicInfo[];
  readonly missing: readonly string[];
  /** Deleted and created again since the table read them. Their partitions are left out. */
  readonly replaced: readonly string[];
  readonly partitions: readonly PartitionView[];
}

export async function lookAtKafka(
  cluster: KafkaCluster,
  source: SourceConfig,
  txns: Ledger,
  pipeline: string,
): Promise<KafkaView> {
  const names = await topicNamesOf(source, cluster);
  const topics = await cluster.describeTopics(names);
  const replaced = topics.filter((topic) => isTopicReplaced(txns, pipeline, topic)).map(({ name }) => name);
  const listed = topics.filter(({ name }) => !replaced.includes(name)).flatMap(partitionsOf);
  const starts = await cluster.listOffsets(listed, 'earliest');
  const ends = await cluster.listOffsets(listed, 'high-watermark');
  const partitions = listed.map((at, index) => ({
    ...at,
    logStart: starts[index]!,
    highWatermark: ends[index]!,
    nextOffset: nextOffsetOf(txns, pipeline, at),
  }));
  const missing = names.filter((name) => !topics.some((topic) => topic.name === name));
  return { names, topics, missing, replaced, partitions };
}
