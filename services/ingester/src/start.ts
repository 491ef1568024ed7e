/** The ingester as a whole: memory, worker threads and monitoring around the pipelines of a config. */

import { topicPipelines, type WeirConfig } from '@weir/config';
import { type MonitorOptions, withMonitoring } from '@weir/monitoring';
import { type ServiceOptions, withService } from '@weir/operations';
import { Pipelines } from './pipelines.ts';
import type { PipelineProgress } from './progress.ts';

export interface IngestOptions extends ServiceOptions {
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
  return withService(config, options, { use: 'feed', isOneShot: untilCaughtUp }, (service) => {
    const { env, signal, systems } = service;
    const monitored = monitor && {
      ...monitor,
      env: process.env,
      logger: env.logger,
      signal,
      publishing: systems,
    };
    return withMonitoring(
      monitored,
      { service: 'ingester', isOneShot: untilCaughtUp },
      async (monitoring) => {
        const pipelines = new Pipelines(options.pipeline, options.ownsProcess);
        const observer =
          monitoring &&
          new (await import('./monitoring/watch.ts')).IngesterWatch({
            telemetry: monitoring.telemetry,
            env,
            get memoryLimitBytes(): number {
              return pipelines.memory.plan.limitBytes;
            },
            statuses: () => pipelines.statuses,
          });
        pipelines.observer = observer;
        const beforeStart = async (): Promise<void> => {
          options.onStart?.(() => pipelines.progress);
          if (observer) await monitoring.watch(observer);
        };
        try {
          if (untilCaughtUp) {
            await pipelines.plan(service.version).prepare();
            await beforeStart();
            await pipelines
              .add(topicPipelines(config, options.pipeline), env, { untilCaughtUp, signal })
              .run();
          } else await service.run(async (version) => pipelines.plan(version), beforeStart);
        } finally {
          await pipelines.close();
        }
        return { caughtUp: !signal.aborted, pipelines: pipelines.progress };
      },
    );
  });
}
