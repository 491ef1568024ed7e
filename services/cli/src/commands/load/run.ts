import { type PipelineConfig, selectorOf, selectPipelines, type WeirConfig } from '@weir/config';
import { type LoadProgress, loadFiles } from '@weir/loads';
import { WeirError } from '@weir/runtime';
import { systemEnvironment } from '../../environment.ts';
import { withHeapKept } from '../../kept-heap.ts';
import type { Shell } from '../../shell.ts';
import { type LoadFlags, requestOf } from './flags.ts';
import { progressText, reportText } from './report-text.ts';

const REDRAW_EVERY_MS = 100;

export async function load(shell: Shell, files: readonly string[], flags: LoadFlags): Promise<void> {
  const config = await shell.config();
  const pipeline = onePipeline(config, shell.options.pipeline);
  const request = requestOf(files, flags, pipeline);
  let drawnAtMs = 0;
  const draw = (progress: LoadProgress): void => {
    if (progress.phase !== 'committing' && performance.now() - drawnAtMs < REDRAW_EVERY_MS) return;
    drawnAtMs = performance.now();
    shell.progress.update(progressText(progress));
  };
  const report = await withHeapKept(() =>
    loadFiles(systemEnvironment(config.storage, shell), {
      pipeline,
      request,
      access: { retry: pipeline.commit, logger: shell.logger },
      sftp: config.storage.sftp,
      sshAgent: shell.env.SSH_AUTH_SOCK || undefined,
      standardInput: () => process.stdin,
      onProgress: shell.progress.isVisible ? draw : undefined,
    }),
  );
  shell.progress.clear();
  const { commit, ...summary } = report;
  shell.report(
    { pipeline: selectorOf(pipeline), mode: request.mode, ...summary, rows: 0, ...commit },
    () => `${selectorOf(pipeline)}: ${reportText(report, pipeline.table.location)}`,
  );
}

function onePipeline(config: WeirConfig, name: string | undefined): PipelineConfig {
  const pipelines = selectPipelines(config, name);
  if (pipelines.length === 1) return pipelines[0]!;
  throw new WeirError(
    'usage',
    'pipeline_not_chosen',
    `${config.origin} has several pipelines, and a load goes through one`,
    {
      hint: `Choose with -p: ${pipelines.map((pipeline) => pipeline.name).join(', ')}.`,
    },
  );
}
