import { requireKafka } from '@weir/config';
import { Ingester, MemoryBudget, type PipelineProgress, planMemory } from '@weir/ingester';
import { usefulWorkerCount, WorkerPool } from '@weir/rows';
import { systemEnvironment } from '../../environment.ts';
import { connectKafka } from '../../kafka-connection.ts';
import { withHeapKept } from '../../kept-heap.ts';
import { memoryLimitBytes } from '../../memory-limit.ts';
import { withMonitoring } from '../../monitoring/index.ts';
import type { Monitoring } from '../../monitoring/monitoring.ts';
import { formatCount, formatDuration } from '../../output/amounts.ts';
import type { Shell } from '../../shell.ts';
import { topicPipelines } from '../../topic-pipelines.ts';

const REDRAW_EVERY_MS = 500;

export interface IngestOptions {
  readonly untilCaughtUp?: boolean;
  readonly listen?: string;
}

export function ingest(shell: Shell, options: IngestOptions, signal: AbortSignal): Promise<void> {
  const request = {
    service: 'ingester',
    listen: options.listen,
    isOneShot: options.untilCaughtUp === true,
  } as const;
  return withMonitoring(shell, request, (monitoring) => runIngester(shell, options, signal, monitoring));
}

async function runIngester(
  shell: Shell,
  options: IngestOptions,
  signal: AbortSignal,
  monitoring: Monitoring | undefined,
): Promise<void> {
  const config = await shell.config();
  const pipelines = topicPipelines(config, shell.options.pipeline);
  const kafka = requireKafka(config);
  const untilCaughtUp = options.untilCaughtUp === true;
  const plan = planMemory(memoryLimitBytes(config), usefulWorkerCount(), pipelines);
  const memory = new MemoryBudget(plan, () => process.memoryUsage.rss());
  const workers = new WorkerPool(plan.workerCount);
  const env = {
    ...systemEnvironment(config.storage, shell),
    workers,
    memory,
    connectKafka: () => connectKafka(kafka),
  };
  const observer =
    monitoring &&
    new (await import('../../monitoring/ingester/watch.ts')).IngesterWatch({
      telemetry: monitoring.telemetry,
      env,
      memoryLimitBytes: plan.limitBytes,
      statuses: () => ingester.statuses,
    });
  const ingester: Ingester = new Ingester(
    pipelines,
    { ...env, observer },
    {
      sessionTimeoutMs: kafka.sessionTimeoutMs,
      untilCaughtUp,
      signal,
    },
  );

  const startedMs = performance.now();
  const redraw = (): void =>
    shell.progress.update(progressText(ingester.progress, performance.now() - startedMs));
  const timer = shell.progress.isVisible ? setInterval(redraw, REDRAW_EVERY_MS) : undefined;
  try {
    if (observer) await monitoring.watch(observer);
    await withHeapKept(() => ingester.run());
  } finally {
    clearInterval(timer);
    shell.progress.clear();
    await workers.close();
  }
  if (untilCaughtUp) {
    const state = signal.aborted ? 'stopped' : 'caught up';
    shell.report({ pipelines: ingester.progress }, (result) =>
      result.pipelines.map((each) => summary(each, state)).join('\n'),
    );
  }
}

function progressText(pipelines: readonly PipelineProgress[], elapsedMs: number): string {
  const total = (count: (each: PipelineProgress) => number): number =>
    pipelines.reduce((sum, each) => sum + count(each), 0);
  const rows = total((each) => each.rows);
  const waitingOn = pipelines.find((each) => each.waitingOn !== undefined)?.waitingOn;
  return [
    formatDuration(Math.round(elapsedMs / 1000) * 1000),
    `${formatCount(rows)} rows (${formatCount(rows / (elapsedMs / 1000))}/s)`,
    `${formatCount(total((each) => each.deadLetters))} dead letters`,
    waitingOn ?? `${formatCount(total((each) => Number(each.lag ?? 0n)))} behind`,
  ].join(' | ');
}

function summary({ pipeline, rows, deadLetters, skipped, version }: PipelineProgress, state: string): string {
  const counts = `${formatCount(rows)} rows, ${formatCount(deadLetters)} dead letters, ${formatCount(skipped)} skipped`;
  return `${pipeline}: ${state}${version === undefined ? '' : ` at version ${version}`}; this run wrote ${counts}`;
}
