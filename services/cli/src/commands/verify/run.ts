import { requireKafka, selectorOf } from '@weir/config';
import { type Verdict, verifyPipeline } from '@weir/operations';
import { retryTransient } from '@weir/runtime';
import { withConcreteTables } from '@weir/sink';
import { systemEnvironment } from '../../environment.ts';
import { connectKafka } from '../../kafka-connection.ts';
import { openForReading, READING_RETRY } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';
import { topicPipelines } from '../../topic-pipelines.ts';
import { absenceRules } from './absence-rules.ts';
import { contentRules } from './content-rules.ts';
import { verdictText } from './verdict-text.ts';

export interface VerifyFlags {
  readonly trustOtherEngines?: boolean;
}

export async function verify(shell: Shell, flags: VerifyFlags): Promise<void> {
  const config = await shell.config();
  const pipelines = topicPipelines(config, shell.options.pipeline);
  const env = systemEnvironment(config.storage, shell);
  const cluster = connectKafka(requireKafka(config));
  const retry = <T>(request: () => Promise<T>): Promise<T> =>
    retryTransient({ ...env, policy: READING_RETRY }, request);
  const verdicts: Verdict[] = [];
  try {
    for (const pipeline of await withConcreteTables(pipelines, env)) {
      shell.progress.update(`Verifying ${selectorOf(pipeline)}`);
      const verdict = await verifyPipeline({
        pipeline: pipeline.name,
        tables: openForReading(env, pipeline),
        cluster,
        rulesFor: (snapshot) => absenceRules({ config: pipeline, env, retry }, snapshot, env.clock.nowMs()),
        contentsFor: (snapshot) => contentRules({ config: pipeline, env, retry }, snapshot),
        trustsOtherEngines: flags.trustOtherEngines,
        retry,
      });
      verdicts.push({ ...verdict, pipeline: selectorOf(pipeline) });
    }
  } finally {
    shell.progress.clear();
    cluster.close();
  }
  const results = new Set(verdicts.map((verdict) => verdict.result));
  shell.exitCode = results.has('faults') ? 1 : results.has('ok') ? 0 : 3;
  shell.report(
    { ok: shell.exitCode === 0, pipelines: verdicts },
    () => verdicts.map(verdictText).join('\n\n') || 'Nothing could be checked: there are no tables yet',
  );
}
