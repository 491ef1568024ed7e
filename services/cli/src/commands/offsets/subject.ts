/** The one pipeline, and the one table, whose offsets a command changes. */

import {
  hasTablePerTopic,
  type PipelineConfig,
  pipelineForTopic,
  readsTopic,
  requireKafka,
  requireSource,
  selectPipelines,
  type WeirConfig,
} from '@weir/config';
import { type KafkaCluster, topicNamesOf } from '@weir/kafka';
import { retryTransient, WeirError } from '@weir/runtime';
import type { Environment } from '@weir/sink';
import type { Retry, Table } from '@weir/table';
import { systemEnvironment } from '../../environment.ts';
import { connectKafka } from '../../kafka-connection.ts';
import { READING_RETRY } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';

export interface Subject {
  readonly config: WeirConfig;
  readonly pipeline: PipelineConfig;
  readonly env: Environment;
  readonly table: Table;
}

export interface KafkaAccess {
  readonly cluster: KafkaCluster;
  /** The stated topic, or all of the pipeline's. */
  readonly topics: readonly string[];
  readonly retry: Retry;
}

export async function openSubject(shell: Shell, topic: string | undefined): Promise<Subject> {
  const config = await shell.config();
  const pipeline = onePipeline(selectPipelines(config, shell.options.pipeline), topic);
  const env = systemEnvironment(config.storage, shell);
  const table = env.openTable(pipeline.table.location, { retry: pipeline.commit, logger: shell.logger });
  return { config, pipeline, env, table };
}

export async function withKafka<T>(
  { config, pipeline, env }: Subject,
  topic: string | undefined,
  work: (kafka: KafkaAccess) => Promise<T>,
): Promise<T> {
  const source = requireSource(pipeline);
  if (topic !== undefined && !readsTopic(source, topic))
    throw new WeirError('usage', 'unknown_topic', `Pipeline ${pipeline.name} does not read topic ${topic}`);
  const cluster = connectKafka(requireKafka(config));
  const retry: Retry = (request) => retryTransient({ ...env, policy: READING_RETRY }, request);
  try {
    const topics = topic === undefined ? await retry(() => topicNamesOf(source, cluster)) : [topic];
    return await work({ cluster, topics, retry });
  } finally {
    cluster.close();
  }
}

export function outcomeText(version: number | null): string {
  return version === null
    ? 'Nothing was changed. To do this, add --execute.'
    : `Committed as version ${version}.`;
}

function onePipeline(selected: readonly PipelineConfig[], topic: string | undefined): PipelineConfig {
  const readers = selected.filter(({ source }) => source && topic !== undefined && readsTopic(source, topic));
  const candidates = readers.length > 0 ? readers : selected;
  const [pipeline] = candidates;
  if (pipeline === undefined || candidates.length > 1) {
    throw new WeirError('usage', 'ambiguous_pipeline', 'This command changes one pipeline at a time', {
      hint: `Choose with -p: ${candidates.map(({ name }) => name).join(', ')}.`,
    });
  }
  if (!hasTablePerTopic(pipeline)) return pipeline;
  if (topic !== undefined) return pipelineForTopic(pipeline, topic);
  throw new WeirError('usage', 'ambiguous_topic', `Pipeline ${pipeline.name} has a table for each topic`, {
    hint: 'Choose one with --topic.',
  });
}
