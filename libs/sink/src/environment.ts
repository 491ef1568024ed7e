import {
  hasTablePerTopic,
  type PipelineConfig,
  pipelineForTopic,
  type SchemaRegistryConfig,
  tableFoldersOf,
} from '@weir/config';
import type { SchemaRegistry } from '@weir/formats';
import type { KeyCache } from '@weir/merge';
import type { Clock, Logger, Random, RetryPolicy, WeirError } from '@weir/runtime';
import type { Table } from '@weir/table';

export interface TableAccess {
  readonly retry: RetryPolicy;
  /** Ends the retries. */
  readonly signal?: AbortSignal | undefined;
  readonly logger: Logger;
  /** Told of each fault that will be retried, in place of a warning in the log. */
  readonly onRetry?: ((error: WeirError, retry: number) => void) | undefined;
  /** Told of each request that a merge or a widening completes: on a large table, one can take many minutes. */
  readonly onMergeProgress?: (() => void) | undefined;
}

/** The outside world as a pipeline sees it. The command line passes the real one, and tests their own. */
export interface Environment {
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  openTable(location: string, access: TableAccess): Table;
  /** Needed only by pipelines with a pattern and a table for each topic, in a REST catalog. */
  topicsInCatalog?(pipeline: PipelineConfig): Promise<string[]>;
  /** Shared by all keyed tables. Without it, each has a small one of its own. */
  readonly keyCache?: KeyCache | undefined;
  /** Needed only by pipelines whose config has a `schemaRegistry`. */
  openRegistry?(config: SchemaRegistryConfig): SchemaRegistry;
}

/** A person is waiting for a command that only reads, so it gives up on an outage within seconds. */
export const READING_RETRY: RetryPolicy = { retries: 5, minWaitMs: 200, maxWaitMs: 3000 };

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
  if (pipeline.table.catalog?.type === 'rest') return env.topicsInCatalog!(pipeline);
  const { parent, topicOf } = tableFoldersOf(pipeline);
  const { store, retry } = env.openTable(parent, { retry: READING_RETRY, logger: env.logger });
  const folders = await retry(() => store.folders());
  return folders.flatMap((folder) => topicOf(folder) ?? []).sort();
}
