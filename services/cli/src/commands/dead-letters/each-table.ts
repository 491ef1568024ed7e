import { type PipelineConfig, selectorOf, selectPipelines } from '@weir/config';
import { type Environment, withConcreteTables } from '@weir/sink';
import { systemEnvironment } from '../../environment.ts';
import { openForReading } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';

/** Does the work for each selected pipeline that has a table, and reports the results together. */
export async function reportEachTable<T extends object>(
  shell: Shell,
  work: (env: Environment, pipeline: PipelineConfig) => Promise<T>,
  toText: (result: T) => string,
): Promise<void> {
  const config = await shell.config();
  const env = systemEnvironment(config.storage, shell);
  const pipelines: (T & { readonly pipeline: string })[] = [];
  for (const pipeline of await withConcreteTables(selectPipelines(config, shell.options.pipeline), env)) {
    if ((await openForReading(env, pipeline).main.load()) === undefined) continue;
    pipelines.push({ pipeline: selectorOf(pipeline), ...(await work(env, pipeline)) });
  }
  shell.report(
    { pipelines },
    () =>
      pipelines.map((result) => `${result.pipeline}: ${toText(result)}`).join('\n\n') ||
      'There are no tables yet.',
  );
}
