import { formatCount, formatDuration, ingest, type PipelineProgress } from '@weir/weir';
import type { AddCommand, ServiceFlags } from '../shell.ts';

const REDRAW_EVERY_MS = 500;

export const addIngest: AddCommand = (parent, shell): void => {
  parent
    .pipelineCommand('ingest', shell)
    .description('Move Kafka topics into their tables, exactly once')
    .option('--until-caught-up', 'exit once the tables cover all that was in Kafka at the start')
    .serviceOptions('ingester')
    .examples(
      'weir ingest',
      'weir ingest -c prod.yaml -p clicks --until-caught-up',
      'weir ingest --brokers localhost:9092 --topic clicks --table ./lake/clicks',
    )
    .action(async ({ untilCaughtUp, ...flags }: ServiceFlags & { untilCaughtUp?: boolean }) => {
      let timer: NodeJS.Timeout | undefined;
      const onStart = (progress: () => readonly PipelineProgress[]): void => {
        const startedMs = performance.now();
        const redraw = (): void =>
          shell.progress.update(progressText(progress(), performance.now() - startedMs));
        if (shell.progress.isVisible) timer = setInterval(redraw, REDRAW_EVERY_MS);
      };
      const options = { ...shell.service(flags, untilCaughtUp), untilCaughtUp, onStart };
      const work = ingest(await shell.config(), options).finally(() => clearInterval(timer));
      if (!untilCaughtUp) return void (await work);
      await shell.show(
        work,
        ({ caughtUp, pipelines }) =>
          pipelines.map((each) => summary(each, caughtUp ? 'caught up' : 'stopped')).join('\n'),
        ({ pipelines }) => ({ pipelines }),
      );
    });
};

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
