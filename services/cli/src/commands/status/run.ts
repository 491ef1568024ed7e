import { type PipelineStatus, pipelineStatus } from '@weir/audit';
import { selectorOf, selectPipelines } from '@weir/config';
import { withConcreteTables } from '@weir/pipeline';
import { systemEnvironment } from '../../environment.ts';
import { connectKafka } from '../../kafka-connection.ts';
import { formatCount, formatFields, formatSize, formatTable } from '../../output/index.ts';
import { openForReading } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';

export async function status(shell: Shell): Promise<void> {
  const config = await shell.config();
  const env = systemEnvironment(config.storage, shell.logger);
  const cluster = config.kafka && connectKafka(config.kafka);
  const pipelines: PipelineStatus[] = [];
  try {
    for (const pipeline of await withConcreteTables(selectPipelines(config, shell.options.pipeline), env)) {
      const { name, source } = pipeline;
      const found = await pipelineStatus({
        pipeline: name,
        source,
        cluster,
        tables: openForReading(env, pipeline),
      });
      pipelines.push({ ...found, pipeline: selectorOf(pipeline) });
    }
  } finally {
    cluster?.close();
  }
  shell.report({ pipelines }, () => pipelines.map(statusText).join('\n\n') || 'There are no tables yet');
}

function icebergFields({ iceberg }: PipelineStatus): [string, string][] {
  if (!iceberg) return [];
  const { table, publishedVersion, publishedAt, lagVersions } = iceberg;
  if (lagVersions === null) return [['iceberg lag', 'not known']];
  const shown =
    publishedVersion === null ? 'not published yet' : `version ${publishedVersion}, published ${publishedAt}`;
  return [
    ['iceberg', `${table}, ${shown}`],
    ['iceberg lag', `${formatCount(lagVersions)} ${lagVersions === 1 ? 'version' : 'versions'}`],
  ];
}

function statusText(status: PipelineStatus): string {
  const count = (value: number | bigint | null): string =>
    value === null ? 'not known' : formatCount(value);
  const fields = formatFields([
    ['pipeline', status.pipeline],
    [
      'table',
      `${status.location}, ${status.version === null ? 'not created yet' : `version ${status.version}`}`,
    ],
    ['rows', count(status.rows)],
    ['files', `${formatCount(status.files)} (${formatSize(status.bytes)})`],
    ['dead letters', count(status.deadLetters)],
    ['lag', count(status.lag)],
    ['complete through', status.completeThrough ?? 'no time yet'],
    ...icebergFields(status),
    ...status.warnings.map((warning): [string, string] => ['warning', warning]),
  ]);
  if (status.partitions.length === 0) return fields;
  const rows = status.partitions.map((at) => [
    at.topic,
    at.partition,
    at.nextOffset,
    at.highWatermark,
    at.lag,
    at.retired ? 'retired' : at.completeThrough,
  ]);
  return `${fields}\n\n${formatTable(['topic', 'partition', 'next offset', 'log end', 'lag', 'complete through'], rows)}`;
}
