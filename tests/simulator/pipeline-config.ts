import { type PipelineConfig, parseConfig } from '@weir/config';
import { PIPELINE } from './model/entries.ts';
import { TABLE_LOCATION } from './world/bucket.ts';
import type { Dice } from './world/dice.ts';
import { TOPIC } from './world/producer.ts';

const configOf = (columns: string, settings: string): PipelineConfig =>
  parseConfig(`
kafka:
  brokers: simulated:9092
pipelines:
  - name: ${PIPELINE}
    source:
      topic: ${TOPIC}
    table:
      location: ${TABLE_LOCATION}
      columns:
        id: long
        kind: string${columns}
        day:
          type: date
          from: cast(ts as timestamp)
      unknownFields: ignore
    filter: kind <> 'heartbeat'
    compaction:
      every: 4s
      idleFor: 1s
    vacuum:
      every: 4s
    checks:
      not_a_refund: kind <> 'refund'${settings}
`).pipelines[0]!;

export const BASE_CONFIG: PipelineConfig = configOf('', '');
const UPSERT_CONFIG = configOf(
  `
        k: int
        v: int`,
  `
    write: { mode: upsert, key: [k], orderBy: [v], deleteWhen: kind = 'closure' }`,
);

/** What is fixed when the table is created. Retentions are short, so that a short run meets their ends. */
export function drawTable(dice: Dice): PipelineConfig {
  const properties = {
    'delta.checkpointInterval': String(dice.pick([3, 5, 10])),
    'delta.logRetentionDuration': 'interval 0 seconds',
    'delta.deletedFileRetentionDuration': dice.pick(['interval 0 seconds', 'interval 10 seconds']),
  };
  const table = { ...BASE_CONFIG.table, properties, partitionBy: dice.pick([[], ['day']]), sealAfterMs: 0 };
  const source = {
    ...BASE_CONFIG.source!,
    startFrom: dice.pick(['earliest', 'earliest', 'latest'] as const),
  };
  return redrawSettings({ ...BASE_CONFIG, source, table }, dice);
}

export function drawKeyedTable(dice: Dice): PipelineConfig {
  const config = drawTable(dice);
  const properties = {
    ...config.table.properties,
    ...dice.pick([{}, {}, { 'delta.enableDeletionVectors': 'false' }]),
    ...dice.pick([{}, { 'delta.enableChangeDataFeed': 'true' }]),
  };
  const upsert = { ...UPSERT_CONFIG.write, ...dice.pick([{}, {}, { rememberDeletesForMs: 8000 }]) };
  const unordered = { ...upsert, orderBy: BASE_CONFIG.write.orderBy };
  const dedupe = { ...unordered, mode: 'dedupe', deleteWhen: undefined } as const;
  const table = { ...config.table, columns: UPSERT_CONFIG.table.columns, properties };
  return { ...config, table, write: dice.pick([upsert, upsert, unordered, dedupe]) };
}

export function drawReplica(dice: Dice): PipelineConfig {
  const config = drawKeyedTable(dice);
  const write = { ...config.write, mode: 'upsert', orderBy: [], deleteWhen: undefined } as const;
  return { ...config, source: { ...config.source!, envelope: 'debezium' }, write };
}

/** With what the drawn properties come to in Iceberg. Few snapshots and manifests are kept, so that a run meets the limits. */
export function inIceberg(config: PipelineConfig, dice: Dice): PipelineConfig {
  const drawn = config.table.properties;
  const properties = {
    'format-version': dice.pick(['2', '2', '3']),
    'history.expire.max-snapshot-age-ms': dice.pick(['0', '10000']),
    'weir.iceberg.maxSnapshots': dice.pick(['2', '6', '100']),
    'commit.manifest.min-count-to-merge': dice.pick(['3', '100']),
    ...(drawn['delta.enableDeletionVectors'] === 'false' && { 'write.merge.mode': 'copy-on-write' }),
  };
  return { ...config, table: { ...config.table, format: 'iceberg', properties } };
}

export function addingColumns(config: PipelineConfig): PipelineConfig {
  return { ...config, table: { ...config.table, unknownFields: 'add' } };
}

/** What a roll-out may change. Processes that were started earlier keep the old settings. */
export function redrawSettings(config: PipelineConfig, dice: Dice): PipelineConfig {
  return {
    ...config,
    table: { ...config.table, unknownFields: dice.pick(['ignore', 'add'] as const) },
    filter: dice.pick([undefined, BASE_CONFIG.filter]),
    checks: dice.pick([[], BASE_CONFIG.checks]),
    flush: { ...config.flush, intervalMs: dice.pick([2000, 5000]), maxRecords: dice.pick([undefined, 2, 5]) },
    commit: { ...config.commit, retries: dice.pick([3, 50]) },
  };
}
