/** Every metric that Weir has. Dashboards and alerts depend on these names; docs/monitoring.md lists them. */

export interface Instrument {
  readonly name: string;
  readonly kind: 'counter' | 'gauge' | 'histogram';
  readonly unit: string;
  readonly description: string;
}

const ofKind =
  (kind: Instrument['kind']): ((name: string, unit: string, description: string) => Instrument) =>
  (name, unit, description) => ({ name, kind, unit, description });
const counter = ofKind('counter');
const gauge = ofKind('gauge');
const histogram = ofKind('histogram');

export const INSTRUMENTS = {
  consumed: counter('messaging.client.consumed.messages', '{message}', 'Records covered by commits'),
  rows: counter('weir.rows', '{row}', 'Rows committed'),
  deadLetters: counter('weir.dead_letters', '{record}', 'Dead letters committed'),
  skipped: counter('weir.skipped', '{record}', 'Records skipped by a rule'),
  ignoredFields: counter('weir.rows_with_ignored_fields', '{row}', 'Rows that had a field with no column'),
  input: counter('weir.input', 'By', 'Decompressed size of the committed records'),
  output: counter('weir.output', 'By', 'Size of the data files committed'),
  filesWritten: counter('weir.files_written', '{file}', 'Data files committed'),
  commits: counter('weir.commits', '{commit}', 'Batches committed'),
  conflicts: counter('weir.conflicts', '{conflict}', 'Commits that met another writer'),
  retries: counter('weir.retries', '{retry}', 'Passing faults that were retried'),
  rebuilds: counter('weir.rebuilds', '{rebuild}', 'Consumers rebuilt by the watchdog'),
  flushDuration: histogram('messaging.process.duration', 's', 'From cutting a batch to its commit'),
  stageDuration: histogram('weir.stage.duration', 's', 'One stage of a batch'),
  freshness: histogram('weir.freshness', 's', 'Age of the oldest record of a batch at its commit'),
  state: gauge('weir.pipeline.state', '{state}', '1 for the current state, 0 for the others'),
  assigned: gauge('weir.assigned_partitions', '{partition}', 'Kafka partitions that this process reads'),
  lagRecords: gauge('weir.lag.records', '{record}', 'Offsets that the table does not cover yet'),
  lagTime: gauge('weir.lag', 's', 'How long the oldest uncovered record may have waited'),
  completeThrough: gauge('weir.complete_through', 's', 'The table has all that Kafka held at this Unix time'),
  retentionLeft: gauge('weir.retention.left', 's', 'Until Kafka may delete an uncovered record'),
  rescued: gauge('weir.rescued.values', '{value}', 'Values in _rescued for want of a column that holds them'),
  buffer: gauge('weir.buffer', 'By', 'Records fetched and not yet committed'),
  memoryLimit: gauge('weir.memory.limit', 'By', 'The memoryLimit in force'),

  compactorState: gauge('weir.compactor.state', '{state}', '1 for the current state, 0 for the others'),
  files: gauge('weir.table.files', '{file}', 'Live data files'),
  smallFiles: gauge('weir.table.small_files', '{file}', 'Live files of at most half the target size'),
  tableSize: gauge('weir.table.size', 'By', 'Size of the live data files'),
  partitions: gauge('weir.table.partitions', '{partition}', 'Table partitions'),
  maintenanceRuns: counter('weir.maintenance.runs', '{run}', 'Chores that have run'),
  filesRemoved: counter('weir.maintenance.files_removed', '{file}', 'Files that chores replaced or deleted'),
  filesAdded: counter('weir.maintenance.files_added', '{file}', 'Files that chores wrote'),
  bytesRemoved: counter('weir.maintenance.removed', 'By', 'Size of what chores replaced or deleted'),
  bytesAdded: counter('weir.maintenance.added', 'By', 'Size of what chores wrote'),
  maintenanceDuration: histogram('weir.maintenance.duration', 's', 'One run of a chore'),
  lastSuccess: gauge('weir.maintenance.last_success', 's', 'Unix time of the last pass without a fault'),

  icebergLagVersions: gauge('weir.iceberg.lag.versions', '{version}', 'Delta versions not yet in Iceberg'),
  icebergLagTime: gauge('weir.iceberg.lag', 's', 'How long the oldest unpublished version has waited'),
  icebergFailures: counter('weir.iceberg.failures', '{failure}', 'Publications that ran out of retries'),

  memory: gauge('process.memory.usage', 'By', 'Resident memory'),
  cpu: counter('process.cpu.time', 's', 'Processor time'),
} as const;

const UNIT_SUFFIXES: Readonly<Record<string, string>> = { s: '_seconds', By: '_bytes' };

/** As the Collector and Prometheus translate OTLP, so that one query serves for a scrape and for a push. */
export function prometheusName({ name, kind, unit }: Instrument): string {
  return `${name.replaceAll('.', '_')}${UNIT_SUFFIXES[unit] ?? ''}${kind === 'counter' ? '_total' : ''}`;
}
