/** Lists, replays or abandons the dead letters of each selected pipeline that has a table. */

import { type PipelineConfig, selectorOf, selectPipelines, type WeirConfig } from '@weir/config';
import type { KafkaCluster } from '@weir/kafka';
import { openTablePair, withConcreteTables } from '@weir/sink';
import {
  assertCount,
  assertNotAborted,
  type CallOptions,
  memoryLimitBytes,
  type System,
  type Use,
  unlessInterrupted,
  withSystem,
} from '../system.ts';
import { type AbandonedFile, abandonDeadLetters } from './abandon.ts';
import { listDeadLetters } from './letters.ts';
import { type ReplayReport, replayDeadLetters } from './replay.ts';

export interface EachTable<T> {
  readonly pipelines: readonly (T & { readonly pipeline: string })[];
}

export interface ListOptions extends CallOptions {
  /** A condition over the columns of the dead-letter table. */
  readonly where?: string | undefined;
  readonly limit?: number | undefined;
}

export interface ReplayOptions extends Omit<ListOptions, 'limit'> {
  readonly dryRun?: boolean | undefined;
  /** Insert absent keys also from dead letters older than `write.rememberDeletesFor`. */
  readonly insertOld?: boolean | undefined;
}

export type Listing = Awaited<ReturnType<typeof listDeadLetters>>;

export async function list(config: WeirConfig, options: ListOptions = {}): Promise<EachTable<Listing>> {
  const { where, limit = 20 } = options;
  assertCount('limit', limit, 1);
  return eachTable(config, options, 'read', ({ env }, pipeline) =>
    listDeadLetters(openTablePair(env, pipeline.table.location), pipeline, { where, limit }),
  );
}

export async function replay(
  config: WeirConfig,
  options: ReplayOptions = {},
): Promise<EachTable<ReplayReport & { readonly dryRun: boolean }>> {
  const { where, dryRun = false, insertOld } = options;
  const report = await eachTable(config, options, 'write', async ({ env, access, connect }, pipeline) => {
    let cluster: KafkaCluster | undefined;
    const request = {
      connect: () => {
        cluster ??= config.kafka && connect(config.kafka);
        return cluster;
      },
      config: pipeline,
      access: access(pipeline.commit),
      where,
      dryRun,
      insertsOld: insertOld,
      memoryLimitBytes: memoryLimitBytes(config),
    };
    return { ...(await replayDeadLetters(env, request)), dryRun };
  });
  return unlessInterrupted(
    report,
    report.pipelines.some(({ interrupted }) => interrupted),
  );
}

export function abandon(
  config: WeirConfig,
  options: CallOptions = {},
): Promise<EachTable<{ readonly abandoned: readonly AbandonedFile[] }>> {
  return eachTable(config, options, 'write', async ({ env, signal, access }, { table, commit }) => {
    assertNotAborted(signal);
    return { abandoned: await abandonDeadLetters(openTablePair(env, table.location, access(commit))) };
  });
}

function eachTable<T extends object>(
  config: WeirConfig,
  options: CallOptions,
  use: Use,
  work: (system: System, pipeline: PipelineConfig) => Promise<T>,
): Promise<EachTable<T>> {
  return withSystem(config, options, use, async (system) => {
    const pipelines: (T & { readonly pipeline: string })[] = [];
    for (const pipeline of await withConcreteTables(selectPipelines(config, options.pipeline), system.env)) {
      if ((await openTablePair(system.env, pipeline.table.location).main.load()) === undefined) continue;
      pipelines.push({ pipeline: selectorOf(pipeline), ...(await work(system, pipeline)) });
    }
    return { pipelines };
  });
}
