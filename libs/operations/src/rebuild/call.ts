import { requireKafka, selectorOf, topicPipelines, type WeirConfig } from '@weir/config';
import { loadCodecs } from '@weir/kafka';
import { retryTransient, WeirError } from '@weir/runtime';
import { openTablePair, withConcreteTables } from '@weir/sink';
import type { Retry } from '@weir/table';
import type { EachTable } from '../dead-letters/calls.ts';
import { timeOfFlag } from '../flag-time.ts';
import { assertNotAborted, memoryLimitBytes, type ProgressOptions, withSystem } from '../system.ts';
import { rebuildRange } from './rebuild.ts';
import type { RebuildCounts } from './report.ts';

const MAX_BATCH_BYTES = 64 << 20;
/** A batch is held as Kafka stores it, decompressed, as columns and as files, beside Node itself. */
const BATCHES_IN_MEMORY = 16;
/** Hours of reading must not be lost to a short outage. */
const KAFKA_RETRY = { retries: 12, minWaitMs: 200, maxWaitMs: 5000 };

export interface RebuildOptions extends ProgressOptions {
  /** The first Kafka time: an ISO date or time, or `now`. With no zone it is in `table.timeZone`. */
  readonly from: string;
  /** The first that is left out. */
  readonly to: string;
  /** Also add the records that have neither a row nor a dead letter, which may have been erased on purpose. */
  readonly addMissing?: boolean | undefined;
  readonly dryRun?: boolean | undefined;
}

export interface RebuildReport extends RebuildCounts {
  readonly from: string;
  readonly to: string;
  readonly dryRun: boolean;
}

/** Rebuilds one table after another. Where it rejects, running it again is safe. */
export function rebuild(config: WeirConfig, options: RebuildOptions): Promise<EachTable<RebuildReport>> {
  const { addMissing = false, dryRun = false, onProgress } = options;
  return withSystem(config, options, 'write', async ({ env, signal, connect, access }) => {
    const nowMs = env.clock.nowMs();
    const rangeIn = (timeZone: string): { fromMs: number; toMs: number } => {
      // A record with no time has -1 for one.
      const fromMs = Math.max(0, timeOfFlag('--from', options.from, timeZone, nowMs));
      const toMs = timeOfFlag('--to', options.to, timeZone, nowMs);
      if (fromMs < toMs) return { fromMs, toMs };
      throw new WeirError('usage', 'bad_time', '--to must be later than --from', {
        hint: 'The range ends just before --to. One day is --from 2026-03-01 --to 2026-03-02.',
      });
    };
    const selected = topicPipelines(config, options.pipeline);
    for (const { table } of selected) rangeIn(table.timeZone);
    const cluster = connect(requireKafka(config));
    const retry: Retry = (request) => retryTransient({ ...env, policy: KAFKA_RETRY, signal }, request);
    await loadCodecs();

    const pipelines: (RebuildReport & { readonly pipeline: string })[] = [];
    for (const pipeline of await withConcreteTables(selected, env)) {
      assertNotAborted(signal);
      if ((await openTablePair(env, pipeline.table.location).main.load()) === undefined) continue;
      const range = rangeIn(pipeline.table.timeZone);
      const maxBatchBytes = Math.min(
        MAX_BATCH_BYTES,
        pipeline.flush.maxSizeBytes,
        memoryLimitBytes(config) / BATCHES_IN_MEMORY,
      );
      const how = { cluster, retry, maxBatchBytes, addsMissing: addMissing, dryRun, onProgress };
      const counts = await rebuildRange(env, {
        config: pipeline,
        access: access(pipeline.commit),
        ...range,
        ...how,
      });
      const [from, to] = [range.fromMs, range.toMs].map((ms) => new Date(ms).toISOString());
      pipelines.push({ pipeline: selectorOf(pipeline), from: from!, to: to!, ...counts, dryRun });
    }
    if (pipelines.length > 0) return { pipelines };
    throw new WeirError('failed', 'no_table', 'There is no table to rebuild yet');
  });
}
