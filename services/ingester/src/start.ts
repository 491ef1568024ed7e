/** The ingester as a whole: memory, worker threads and monitoring around the pipelines of a config. */

import { requireKafka, topicPipelines, type WeirConfig } from '@weir/config';
import { type MonitorOptions, withMonitoring } from '@weir/monitoring';
import { type CallOptions, connectKafka, memoryLimitBytes, withSystem } from '@weir/operations';
import { usefulWorkerCount, WorkerPool } from '@weir/rows';
import { Ingester } from './ingester.ts';
import { MemoryBudget, planMemory } from './memory-budget.ts';
import type { PipelineProgress } from './progress.ts';

export interface IngestOptions extends CallOptions {
  /** End once the tables cover all that was in Kafka at the start. */
  readonly untilCaughtUp?: boolean | undefined;
  /** Serve the status page and export telemetry, as `weir ingest` does. */
  readonly monitor?: MonitorOptions | undefined;
  /** Given a function that tells, at any later time, how far each table is. */
  readonly onStart?: ((progress: () => readonly PipelineProgress[]) => void) | undefined;
}

export interface IngestReport {
  /** False if the signal ended the run. */
  readonly caughtUp: boolean;
  readonly pipelines: readonly PipelineProgress[];
}

/** Resolves when caught up, or once the signal has ended the run cleanly. Rejects with what stopped a pipeline. */
export async function start(config: WeirConfig, options: IngestOptions = {}): Promise<IngestReport> {
  const { untilCaughtUp = false, monitor } = options;
  return withSystem(config, options, 'feed', ({ env, signal, publishing }) => {
    const monitored = monitor && { ...monitor, env: process.env, logger: env.logger, signal, publishing };
    return withMonitoring(
      monitored,
      { service: 'ingester', isOneShot: untilCaughtUp },
      async (monitoring) => {
        const pipelines = topicPipelines(config, options.pipeline);
        const kafka = requireKafka(config);
        const plan = planMemory(memoryLimitBytes(config), usefulWorkerCount(), pipelines);
        const hostBytes = options.ownsProcess ? 0 : process.memoryUsage.rss();
        const memory = new MemoryBudget(plan, () => Math.max(0, process.memoryUsage.rss() - hostBytes));
        const observer =
          monitoring &&
          new (await import('./monitoring/watch.ts')).IngesterWatch({
            telemetry: monitoring.telemetry,
            env,
            memoryLimitBytes: plan.limitBytes,
            statuses: () => ingester.statuses,
          });
        const workers = new WorkerPool(plan.workerCount);
        const ingester: Ingester = new Ingester(
          pipelines,
          { ...env, workers, memory, observer, connectKafka: () => connectKafka(kafka) },
          { sessionTimeoutMs: kafka.sessionTimeoutMs, untilCaughtUp, signal },
        );
        try {
          options.onStart?.(() => ingester.progress);
          if (observer) await monitoring.watch(observer);
          await ingester.run();
        } finally {
          await workers.close();
        }
        return { caughtUp: !signal.aborted, pipelines: ingester.progress };
      },
    );
  });
}
