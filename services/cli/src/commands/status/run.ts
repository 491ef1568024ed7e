import { type PipelineConfig, readsKafka, selectorOf, selectPipelines } from '@weir/config';
import { type Diagnosis, diagnose } from '@weir/ingester';
import { describeRescued } from '@weir/maintenance';
import { countStaleKeys, MAX_STALE_KEYS, type PipelineStatus, pipelineStatus } from '@weir/operations';
import { exitCodeOf, WeirError } from '@weir/runtime';
import { type Environment, PipelineTable, withConcreteTables } from '@weir/sink';
import { systemEnvironment } from '../../environment.ts';
import { connectKafka } from '../../kafka-connection.ts';
import { formatCount, formatSize } from '../../output/amounts.ts';
import { formatFields, formatTable } from '../../output/text-table.ts';
import { openForReading, READING_RETRY } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';
import { counted } from '../table/wording.ts';

interface Status extends PipelineStatus {
  readonly state: Diagnosis['state'];
  /** Under `upsert`: the keys whose last record is a dead letter. Null if that is not known. */
  readonly staleKeys: number | null;
  readonly cause: Pick<WeirError, 'code' | 'message' | 'hint'> | null;
}

const FAULTY: ReadonlySet<Diagnosis['state']> = new Set(['failing', 'waiting', 'stopped']);

export async function status(shell: Shell): Promise<void> {
  const config = await shell.config();
  const env = systemEnvironment(config.storage, shell);
  const cluster = config.kafka && connectKafka(config.kafka);
  const pipelines: Status[] = [];
  try {
    for (const selected of selectPipelines(config, shell.options.pipeline)) {
      const tables = await withConcreteTables([selected], env);
      // A pattern that has no table yet may be the one that cannot run.
      for (const pipeline of tables.length > 0 ? tables : [selected]) {
        const { name, source } = pipeline;
        const found = await pipelineStatus({
          pipeline: name,
          source,
          cluster,
          tables: openForReading(env, pipeline),
        });
        const { state, cause }: Diagnosis = readsKafka(pipeline)
          ? await diagnose(pipeline, env, cluster, READING_RETRY)
          : { state: 'ok' };
        if (FAULTY.has(state)) shell.exitCode = Math.max(shell.exitCode, exitCodeOf(cause));
        const told = cause ? { code: cause.code, message: cause.message, hint: cause.hint } : null;
        const staleKeys =
          pipeline.write.mode === 'upsert' && found.deadLetters !== 0 ? await staleKeysOf(pipeline, env) : 0;
        pipelines.push({ ...found, pipeline: selectorOf(pipeline), staleKeys, state, cause: told });
      }
    }
  } finally {
    cluster?.close();
  }
  shell.report({ pipelines }, () => pipelines.map(statusText).join('\n\n'));
}

/** Whatever keeps them from being counted shows in the pipeline's state. */
async function staleKeysOf(pipeline: PipelineConfig, env: Environment): Promise<number | null> {
  const table = new PipelineTable(pipeline, env, { retry: READING_RETRY, logger: env.logger });
  try {
    return (await table.refresh())
      ? await countStaleKeys(table, openForReading(env, pipeline).deadLetters)
      : 0;
  } catch (error) {
    if (error instanceof WeirError) return null;
    throw error;
  }
}

/** Where a keyed table is known to differ from its source. */
function driftFields({ staleKeys, addedColumns }: Status): [string, string][] {
  const added = addedColumns.map(({ column, olderRows }): [string, string] => [
    'added column',
    `${column} is null in ${counted(olderRows, 'row')} from before the source added it. If it has a default, take a snapshot`,
  ]);
  if (!staleKeys) return added;
  const count = `${staleKeys < MAX_STALE_KEYS ? '' : 'at least '}${formatCount(staleKeys)}`;
  return [['stale keys', `${count}, whose last record is a dead letter`], ...added];
}

function stateFields({ state, cause }: Status): [string, string][] {
  const fields: [string, string][] = [['state', cause ? `${state}: ${cause.message}` : state]];
  return cause?.hint ? [...fields, ['hint', cause.hint]] : fields;
}

function rescuedFields({ rescued }: Status): [string, string][] {
  return rescued.flatMap((each) => {
    const found: [string, string] = ['rescued', describeRescued(each)];
    return each.command === null ? [found] : [found, ['', `To move them: ${each.command}`]];
  });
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

function statusText(status: Status): string {
  const count = (value: number | bigint | null): string =>
    value === null ? 'not known' : formatCount(value);
  const fields = formatFields([
    ['pipeline', status.pipeline],
    ...stateFields(status),
    [
      'table',
      `${status.location}, ${status.version === null ? 'not created yet' : `version ${status.version}`}`,
    ],
    ['rows', count(status.rows)],
    ['files', `${formatCount(status.files)} (${formatSize(status.bytes)})`],
    ['dead letters', count(status.deadLetters)],
    ...driftFields(status),
    ...rescuedFields(status),
    ...(status.suppressedByDeletes > 0
      ? [['suppressed by deletes', count(status.suppressedByDeletes)] as [string, string]]
      : []),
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
