import { type PipelineConfig, parseConfig } from '@weir/config';
import { PIPELINE } from './model/entries.ts';
import { TABLE_LOCATION } from './world/bucket.ts';
import type { Dice } from './world/dice.ts';
import { TOPIC } from './world/producer.ts';

export const BASE_CONFIG: PipelineConfig = parseConfig(`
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
        kind: string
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
      not_a_refund: kind <> 'refund'
`).pipelines[0]!;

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
