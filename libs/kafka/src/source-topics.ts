import { readsTopic, type SourceConfig } from '@weir/config';
import type { KafkaCluster } from './cluster.ts';

/** The names that a source lists, whether or not they exist, or those that match its pattern now. */
export async function topicNamesOf(source: SourceConfig, cluster: KafkaCluster): Promise<readonly string[]> {
  if (source.pattern === undefined) return source.topics;
  return (await cluster.listTopicNames()).filter((name) => readsTopic(source, name)).sort();
}
