import { didYouMean, readsTopic, type SourceConfig } from '@weir/config';
import { WeirError } from '@weir/runtime';
import type { KafkaCluster } from './cluster.ts';

/** The names that a source lists, whether or not they exist, or those that match its pattern now. */
export async function topicNamesOf(source: SourceConfig, cluster: KafkaCluster): Promise<readonly string[]> {
  if (source.pattern === undefined) return source.topics;
  return (await cluster.listTopicNames()).filter((name) => readsTopic(source, name)).sort();
}

/** A sentence that names the topic nearest to one that does not exist, or nothing. */
export async function suggestTopic(missing: string, cluster: KafkaCluster): Promise<string> {
  try {
    return didYouMean(missing, await cluster.listTopicNames());
  } catch (error) {
    if (error instanceof WeirError) return '';
    throw error;
  }
}
