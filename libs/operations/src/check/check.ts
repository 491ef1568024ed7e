import {
  hasTablePerTopic,
  type PipelineConfig,
  pipelineForTopic,
  readsKafka,
  requireKafka,
  selectorOf,
  selectPipelines,
  type WeirConfig,
} from '@weir/config';
import { type KafkaCluster, topicNamesOf } from '@weir/kafka';
import { ReportError, WeirError } from '@weir/runtime';
import { type ProgressOptions, withSystem } from '../system.ts';
import { type CheckReport, checkPipeline } from './check-pipeline.ts';

const PREVIEW_ROWS = 5;

export interface PipelineCheck extends CheckReport {
  readonly pipeline: string;
}

export interface Checks {
  readonly ok: boolean;
  readonly pipelines: readonly PipelineCheck[];
}

/** Tries the config, Kafka, the registry and the store, and previews rows. Any fault rejects, with the report. */
export function check(config: WeirConfig, options: ProgressOptions = {}): Promise<Checks> {
  return withSystem(config, options, 'read', async ({ env, connect }) => {
    const selected = selectPipelines(config, options.pipeline);
    const cluster = selected.some(readsKafka) ? connect(requireKafka(config)) : undefined;
    const shared = {
      env,
      usesConditionalPut: config.storage.logStore.type === 'conditional-put',
      maxRows: PREVIEW_ROWS,
    };
    const pipelines: PipelineCheck[] = [];
    for (const pipeline of selected) {
      for (const each of await forEachTable(pipeline, cluster)) {
        options.onProgress?.(`Checking ${selectorOf(each)}`);
        const report = await checkPipeline({
          ...shared,
          config: each,
          cluster: readsKafka(each) ? cluster : undefined,
        });
        pipelines.push({ pipeline: selectorOf(each), ...report });
      }
    }
    const fault = pipelines
      .flatMap(({ results }) => results.map(({ outcome }) => outcome))
      .find((outcome) => typeof outcome !== 'string');
    if (fault === undefined) return { ok: true, pipelines };
    const { kind, message, hint } = fault;
    throw new ReportError({ kind, code: 'check_found_faults', message, hint }, { ok: false, pipelines });
  });
}

async function forEachTable(
  pipeline: PipelineConfig,
  cluster: KafkaCluster | undefined,
): Promise<PipelineConfig[]> {
  if (!hasTablePerTopic(pipeline)) return [pipeline];
  const topics = await topicNamesOf(pipeline.source!, cluster!);
  if (topics.length === 0)
    throw new WeirError('failed', 'kafka_topic_missing', `No topic matches ${pipeline.source!.pattern}`);
  return topics.map((topic) => pipelineForTopic(pipeline, topic));
}
