import { hasTablePerTopic, type PipelineConfig, pipelineForTopic, tableFoldersOf } from '@weir/config';
import { type RetryPolicy, retryTransient } from '@weir/runtime';
import type { Environment } from './environment.ts';

const LISTING_RETRY: RetryPolicy = { retries: 5, minWaitMs: 200, maxWaitMs: 3000 };

/**
 * Replaces each pipeline whose location holds `{topic}` by one for each of its tables. A pattern's tables are
 * found in the store, so this needs no Kafka, and includes those of topics that have since been deleted.
 */
export async function withConcreteTables(
  pipelines: readonly PipelineConfig[],
  env: Environment,
): Promise<PipelineConfig[]> {
  const concrete: PipelineConfig[] = [];
  for (const pipeline of pipelines) {
    if (!hasTablePerTopic(pipeline)) concrete.push(pipeline);
    else
      for (const topic of await topicsWithTables(pipeline, env))
        concrete.push(pipelineForTopic(pipeline, topic));
  }
  return concrete;
}

async function topicsWithTables(pipeline: PipelineConfig, env: Environment): Promise<readonly string[]> {
  if (pipeline.source?.pattern === undefined) return pipeline.source?.topics ?? [];
  const { parent, topicOf } = tableFoldersOf(pipeline);
  const { store } = env.openTable(parent, { retry: LISTING_RETRY, logger: env.logger });
  const folders = await retryTransient({ ...env, policy: LISTING_RETRY }, () => store.folders());
  return folders.flatMap((folder) => topicOf(folder) ?? []).sort();
}
