/** Tries all that a pipeline depends on, and changes no table. */

import { TableEntry } from '@weir/catalogs';
import { aimedAtTable, type PipelineConfig } from '@weir/config';
import { type KafkaCluster, partitionName, suggestTopic } from '@weir/kafka';
import { assertLogsContinue, registeredPartitions } from '@weir/ledger';
import type { TableSchema } from '@weir/rows';
import { type RetryPolicy, WeirError } from '@weir/runtime';
import { assertNoReingestion, type Environment, PipelineTable } from '@weir/sink';
import { assertAtomicCreate } from '@weir/store';
import type { Snapshot, Table } from '@weir/table';
import { type KafkaView, lookAtKafka } from '../kafka-view.ts';
import { inspectEvents } from './connector-advice.ts';
import { type Preview, previewRows, tableToCreate } from './preview-rows.ts';
import { type Sample, sampleTopics } from './sample.ts';

/** A person is waiting, and wants the fault more than a long try. */
const CHECK_RETRY: RetryPolicy = { retries: 2, minWaitMs: 200, maxWaitMs: 1000 };

export interface CheckResult {
  readonly subject: 'config' | 'store' | 'table' | 'catalog' | 'kafka' | 'offsets' | 'registry' | 'records';
  /** What was found, or the fault. */
  readonly outcome: string | WeirError;
}

export interface CheckReport {
  readonly results: readonly CheckResult[];
  readonly preview: Preview | undefined;
  /** What may give wrong values, though nothing fails. */
  readonly warnings: readonly string[];
}

export interface CheckRequest {
  readonly config: PipelineConfig;
  readonly env: Environment;
  /** Undefined for a pipeline that reads no topic. */
  readonly cluster: KafkaCluster | undefined;
  readonly usesConditionalPut: boolean;
  readonly maxRows: number;
}

export async function checkPipeline(request: CheckRequest): Promise<CheckReport> {
  const { config, env, cluster, maxRows } = request;
  const table = new PipelineTable(config, env, { retry: CHECK_RETRY, logger: env.logger, onRetry: () => {} });
  const results: CheckResult[] = [];
  /** A fault is noted, and only the checks that need this one's value are left out. */
  const check = async <T>(
    subject: CheckResult['subject'],
    run: () => Promise<[T, string]>,
  ): Promise<T | undefined> => {
    try {
      const [value, outcome] = await run();
      results.push({ subject, outcome });
      return value;
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      results.push({ subject, outcome: aimedAtTable(error, config) });
      return undefined;
    }
  };

  // The key may be a column that only an existing table has.
  const toCreate = await check('config', async () => [
    tableToCreate({ ...config, write: { ...config.write, key: undefined, orderBy: [] } }),
    'columns and expressions are valid',
  ]);
  if (toCreate === undefined) return { results, preview: undefined, warnings: [] };
  const store = await check('store', () =>
    table.retry(() => tryStore(table.main, request.usesConditionalPut)),
  );
  const schema = store && (await check('table', () => tryTable(table)));
  const entry = TableEntry.of(config.table, table.main.store);
  if (entry) await check('catalog', async () => [true, await table.retry(() => entry.check())]);
  const found = cluster && (await check('kafka', () => tryKafka(table, cluster)));
  if (found && table.snapshot)
    await check('offsets', () => tryOffsets(table, table.snapshot!, cluster, found.view));
  const registry = config.source?.registry && env.openRegistry?.(config.source.registry);
  if (registry)
    await check('registry', async () => [await table.retry(() => registry.schema(0)), 'it answers']);
  const preview =
    found && (await check('records', () => tryRecords(table, schema ?? toCreate, found.sample, maxRows)));
  // Records that cannot be read have failed their own check.
  const events = found && (await inspectEvents(found.sample.slices, config).catch(unlessExplained));
  return { results, preview, warnings: events?.warnings ?? [] };
}

function unlessExplained(error: unknown): undefined {
  if (!(error instanceof WeirError)) throw error;
}

async function tryStore(
  { store, format, logStoreType }: Table,
  usesConditionalPut: boolean,
): Promise<[true, string]> {
  await store.folders();
  // A write would make the catalog create the table.
  if (logStoreType === 'catalog') return [true, `the catalog of ${store.location} answers`];
  if (!usesConditionalPut) return [true, `${store.location} can be listed`];
  await assertAtomicCreate(store, `${format.logFolder}/`);
  return [true, `${store.location} can be written, and creates objects atomically`];
}

async function tryTable(table: PipelineTable): Promise<[TableSchema, string]> {
  const snapshot = await table.refresh();
  if (snapshot === undefined) return [tableToCreate(table.config), 'not there yet; the first run creates it'];
  if (table.lock !== undefined) throw table.lock;
  return [snapshot, `version ${snapshot.version} fits the config`];
}

async function tryKafka(
  { config, retry, snapshot }: PipelineTable,
  cluster: KafkaCluster,
): Promise<[{ view: KafkaView; sample: Sample }, string]> {
  const view = await retry(() =>
    lookAtKafka(cluster, config.source!, snapshot?.txns ?? new Map(), config.name),
  );
  const { names, topics, missing } = view;
  if (missing.length > 0 || topics.length === 0) {
    const message =
      missing.length > 0
        ? `Topic ${missing.join(', ')} does not exist${await suggestTopic(missing[0]!, cluster)}`
        : `No topic matches ${config.source!.pattern}`;
    throw new WeirError('failed', 'kafka_topic_missing', message, { hint: 'weir ingest would wait for it.' });
  }
  const sample = await sampleTopics(cluster, topics, retry);
  const partitions = topics.reduce((sum, topic) => sum + topic.partitionCount, 0);
  return [
    { view, sample },
    `${names.join(', ')}: ${partitions} partition(s), about ${sample.offsets} record(s)`,
  ];
}

async function tryOffsets(
  { config, retry }: PipelineTable,
  snapshot: Snapshot,
  cluster: KafkaCluster,
  { names, replaced, partitions }: KafkaView,
): Promise<[true, string]> {
  const stop = (message: string): WeirError =>
    new WeirError('stop', 'offsets_mismatch', message, {
      hint: 'weir ingest would stop, and name the command that resolves it.',
    });
  await assertNoReingestion(snapshot, config);
  if (replaced.length > 0) throw stop(`Topic ${replaced[0]} is not the one that the table has offsets for`);
  const read = registeredPartitions(snapshot.txns, config.name).filter(({ topic }) => names.includes(topic));
  await retry(() => assertLogsContinue(cluster, snapshot.txns, config.name, read));
  const logs = new Map(partitions.map((at) => [partitionName(at), at]));
  const lost = read.find((at) => {
    const log = logs.get(partitionName(at));
    return !log || at.nextOffset < log.logStart || at.nextOffset > log.highWatermark;
  });
  if (lost)
    throw stop(`The table needs ${partitionName(lost)} offset ${lost.nextOffset}, which Kafka does not have`);
  return [true, read.length === 0 ? 'none yet' : 'Kafka has all that the table still needs'];
}

async function tryRecords(
  table: PipelineTable,
  schema: TableSchema,
  { slices }: Sample,
  maxRows: number,
): Promise<[Preview, string]> {
  const preview = await previewRows(table, schema, slices, maxRows);
  const { counts, firstBadRecord: bad } = preview;
  const skipped = counts.tombstones + counts.filtered;
  const summary = `the newest give ${counts.rows} row(s), ${counts.deadLetters} bad and ${skipped} skipped`;
  if (bad === undefined) return [preview, summary];
  const described = `${summary}; the first bad one is ${partitionName(bad)} offset ${bad.offset}: ${bad.fault.message}`;
  if (counts.rows > 0) return [preview, described];
  throw new WeirError('failed', 'no_good_records', described, {
    hint: 'Check source.format and the columns.',
  });
}
