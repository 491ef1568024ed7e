import { requireKafka, selectorOf, topicPipelines, type WeirConfig } from '@weir/config';
import { ReportError } from '@weir/runtime';
import { openTablePair, withConcreteTables } from '@weir/sink';
import { type ProgressOptions, withSystem } from '../system.ts';
import { absenceRules, contentRules } from './rules.ts';
import { type Verdict, verifyPipeline } from './verify.ts';
export interface VerifyOptions extends ProgressOptions {
  /** Do not count rows that another engine's DELETE or overwrite removed as lost. */
  readonly trustOtherEngines?: boolean | undefined;
}

export interface VerifyReport {
  readonly ok: boolean;
  readonly pipelines: readonly Verdict[];
}

/** Audits tables against Kafka. If it finds a fault, or nothing to check, it rejects, with the report. */
export function verify(config: WeirConfig, options: VerifyOptions = {}): Promise<VerifyReport> {
  return withSystem(config, options, 'read', async ({ env, retry, connect }) => {
    const selected = topicPipelines(config, options.pipeline);
    const cluster = connect(requireKafka(config));
    const pipelines: Verdict[] = [];
    for (const pipeline of await withConcreteTables(selected, env)) {
      options.onProgress?.(`Verifying ${selectorOf(pipeline)}`);
      const access = { config: pipeline, env, retry };
      const verdict = await verifyPipeline({
        pipeline: pipeline.name,
        tables: openTablePair(env, pipeline.table.location),
        cluster,
        rulesFor: (snapshot) => absenceRules(access, snapshot, env.clock.nowMs()),
        contentsFor: (snapshot) => contentRules(access, snapshot),
        trustsOtherEngines: options.trustOtherEngines,
        retry,
      });
      pipelines.push({ ...verdict, pipeline: selectorOf(pipeline) });
    }
    const faulty = pipelines.filter(({ result }) => result === 'faults').map(({ pipeline }) => pipeline);
    const failed = { ok: false, pipelines };
    if (faulty.length > 0)
      throw new ReportError(
        {
          kind: 'failed',
          code: 'verify_found_faults',
          message: `The audit found faults in ${faulty.join(', ')}`,
        },
        failed,
      );
    if (pipelines.some(({ result }) => result === 'ok')) return { ok: true, pipelines };
    throw new ReportError(
      { kind: 'stop', code: 'nothing_verified', message: 'Nothing could be checked' },
      failed,
    );
  });
}
