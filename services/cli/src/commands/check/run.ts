import { formatValue } from '@weir/columns';
import {
  hasTablePerTopic,
  type PipelineConfig,
  pipelineForTopic,
  readsKafka,
  requireKafka,
  selectorOf,
  selectPipelines,
} from '@weir/config';
import { type KafkaCluster, topicNamesOf } from '@weir/kafka';
import { type CheckReport, type CheckResult, checkPipeline } from '@weir/operations';
import { exitCodeOf, WeirError } from '@weir/runtime';
import { systemEnvironment } from '../../environment.ts';
import { connectKafka } from '../../kafka-connection.ts';
import { formatRows } from '../../output/rows.ts';
import { formatFields } from '../../output/text-table.ts';
import type { Shell } from '../../shell.ts';

const PREVIEW_ROWS = 5;

interface PipelineCheck extends CheckReport {
  readonly pipeline: string;
}

export async function check(shell: Shell): Promise<void> {
  const config = await shell.config();
  const pipelines = selectPipelines(config, shell.options.pipeline);
  const env = systemEnvironment(config.storage, shell);
  const cluster = pipelines.some(readsKafka) ? connectKafka(requireKafka(config)) : undefined;
  const shared = {
    env,
    usesConditionalPut: config.storage.logStore.type === 'conditional-put',
    maxRows: PREVIEW_ROWS,
  };
  const checks: PipelineCheck[] = [];
  try {
    for (const pipeline of pipelines) {
      for (const each of await forEachTable(pipeline, cluster)) {
        shell.progress.update(`Checking ${selectorOf(each)}`);
        const report = await checkPipeline({
          ...shared,
          config: each,
          cluster: readsKafka(each) ? cluster : undefined,
        });
        checks.push({ pipeline: selectorOf(each), ...report });
      }
    }
  } finally {
    shell.progress.clear();
    cluster?.close();
  }
  const faults = checks
    .flatMap(({ results }) => results)
    .filter(({ outcome }) => typeof outcome !== 'string');
  shell.exitCode = faults.length === 0 ? 0 : exitCodeOf(faults[0]!.outcome);
  shell.report({ ok: faults.length === 0, pipelines: checks.map(jsonOf) }, () =>
    checks.map(textOf).join('\n\n'),
  );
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

function jsonOf({ pipeline, results, preview, warnings }: PipelineCheck): object {
  const checks = results.map(({ subject, outcome }) =>
    typeof outcome === 'string'
      ? { subject, ok: true, message: outcome }
      : { subject, ok: false, message: outcome.message, code: outcome.code, hint: outcome.hint },
  );
  const rows = preview?.rows.map((row) =>
    Object.fromEntries(
      preview.fields.map(({ name, type }, index) => [
        name,
        row[index] === null ? null : formatValue(type, row[index]!),
      ]),
    ),
  );
  return { pipeline, checks, warnings, counts: preview?.counts, rows };
}

function textOf({ pipeline, results, preview, warnings }: PipelineCheck): string {
  const advice = warnings.map((text): [string, string] => ['  WARNING connector', text]);
  const lines = formatFields([...results.flatMap(linesOf), ...advice]);
  const rows = preview && preview.rows.length > 0 ? `\n\n${formatRows(preview.fields, preview.rows)}` : '';
  return `${pipeline}\n${lines}${rows}`;
}

function linesOf({ subject, outcome }: CheckResult): [string, string][] {
  if (typeof outcome === 'string') return [[`  ok      ${subject}`, outcome]];
  const hint: [string, string][] = outcome.hint === undefined ? [] : [['', outcome.hint]];
  return [[`  FAILED  ${subject}`, outcome.message], ...hint];
}
