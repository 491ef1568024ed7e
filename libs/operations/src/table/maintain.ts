/** Compacts, deletes from, vacuums or restores any table, with its pipeline's settings as the defaults. */

import { columnFromValues, type PartitionValues, parsePartitionValue } from '@weir/columns';
import { kafkaFromFlag, parseDurationMs, parseSizeBytes, type WeirConfig } from '@weir/config';
import { compilePredicate } from '@weir/expressions';
import { pendingOutboxKeys } from '@weir/ledger';
import {
  type DeleteReport,
  deleteRows,
  type OptimizeReport,
  optimizeTable,
  type VacuumReport,
  vacuumTable,
} from '@weir/maintenance';
import { pipelinesAt } from '@weir/opener';
import { counted, ReportError, WeirError } from '@weir/runtime';
import { partitionFieldsOf, partitionLabel, type Snapshot } from '@weir/table';
import { type RestoreReport, restoreTable } from '../restore/restore.ts';
import { assertCount, badFlag, unlessInterrupted } from '../system.ts';
import { type ChangeOptions, withTarget } from './target.ts';

const MAX_FAILURES_SHOWN = 10;

export interface OptimizeOptions extends ChangeOptions {
  /** A condition over partition columns. */
  readonly where?: string | undefined;
  /** A size such as `256MiB`. */
  readonly targetFileSize?: string | undefined;
  readonly zOrderBy?: readonly string[] | undefined;
}

export interface VacuumOptions extends ChangeOptions {
  /** A duration such as `7d`. By default, the table's retention. */
  readonly retain?: string | undefined;
  /** Allow a retention below the table's. */
  readonly force?: boolean | undefined;
}

export interface VacuumResult extends Omit<VacuumReport, 'version' | 'deleted'> {
  readonly version: number | null;
  readonly deleted: readonly string[];
  readonly filesDeleted: number;
  readonly bytesDeleted: number;
  readonly dryRun: boolean;
}

export interface RestoreOptions extends ChangeOptions {
  readonly version: number;
  /** Restore even if Kafka cannot refill the rows, or cannot be asked. */
  readonly force?: boolean | undefined;
  /** In place of the config's Kafka. */
  readonly brokers?: string | undefined;
}

export async function optimize(
  config: WeirConfig | undefined,
  options: OptimizeOptions = {},
): Promise<OptimizeReport> {
  const { where, dryRun } = options;
  const statedSizeBytes =
    options.targetFileSize === undefined ? undefined : fileSizeOf(options.targetFileSize);
  const report = await withTarget(config, options, 'write', ({ table, snapshot, pipeline, maintenance }) => {
    const configured = pipeline?.compaction || undefined;
    return optimizeTable(table, {
      ...maintenance,
      dryRun,
      partitions:
        where === undefined ? undefined : partitionFilter(where, snapshot, pipeline?.table.timeZone ?? 'UTC'),
      predicate: where,
      targetFileSizeBytes: statedSizeBytes ?? configured?.targetFileSizeBytes,
      zOrderBy: options.zOrderBy ?? configured?.zOrderBy,
      compression: pipeline?.table.statedCompression,
      onProgress: options.onProgress,
    });
  });
  const failed = report.partitions.filter(({ error }) => error);
  if (failed.length === 0) return unlessInterrupted(report, report.interrupted);
  const causes = failed.map(({ values, error }) => `\n  ${labelOf(values)}${error!.message}`).join('');
  const message = `Could not finish ${counted(failed.length, 'partition')}:${causes}`;
  throw new ReportError(
    { kind: 'failed', code: 'optimize_failed', message, hint: failed[0]!.error!.hint },
    report,
  );
}

export function deleteWhere(
  config: WeirConfig | undefined,
  options: ChangeOptions & { readonly where: string },
): Promise<DeleteReport> {
  const { where, dryRun } = options;
  return withTarget(config, options, 'write', ({ table, pipeline, maintenance }) => {
    const { timeZone, compression } = pipeline?.table ?? {};
    return deleteRows(table, { ...maintenance, where, timeZone, compression, dryRun });
  });
}

export async function vacuum(
  config: WeirConfig | undefined,
  options: VacuumOptions = {},
): Promise<VacuumResult> {
  const { force, dryRun = false } = options;
  const retainMs = options.retain === undefined ? undefined : retentionOf(options.retain);
  const report = await withTarget(config, options, 'write', ({ table, deadLetters, maintenance }) => {
    if (table.isManaged) {
      throw new WeirError(
        'usage',
        'managed_storage',
        `S3 Tables lets nobody else delete the files of ${table.store.location}`,
        {
          hint: "It removes them itself. Set when in the table bucket's maintenance settings.",
        },
      );
    }
    return vacuumTable(table, {
      ...maintenance,
      retainMs,
      force,
      dryRun,
      spare: async ({ txns }) => pendingOutboxKeys(txns, (await deadLetters.load())?.txns),
    });
  });

  const { deleted, failures, interrupted } = report;
  const keys = deleted.map(({ key }) => key).sort();
  const bytesDeleted = deleted.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  const result = {
    ...report,
    version: report.version ?? null,
    deleted: keys,
    filesDeleted: keys.length,
    bytesDeleted,
    dryRun,
  };
  if (failures.length === 0) return unlessInterrupted(result, interrupted);
  const causes = failures.slice(0, MAX_FAILURES_SHOWN).map(({ key, reason }) => `\n  ${key}: ${reason}`);
  const message = `Could not delete ${counted(failures.length, 'file')}:${causes.join('')}`;
  const hint = 'The table is unharmed. The next VACUUM tries them again.';
  throw new ReportError({ kind: 'failed', code: 'delete_failed', message, hint }, result);
}

export async function restore(
  config: WeirConfig | undefined,
  options: RestoreOptions,
): Promise<RestoreReport> {
  const { version, dryRun, force, brokers } = options;
  assertCount('version', version, 0);
  return withTarget(config, options, 'write', ({ table, env, access, connect }) => {
    const kafka = brokers === undefined ? config?.kafka : kafkaFromFlag(brokers);
    const cluster = kafka && connect(kafka);
    const upserting = (config?.pipelines ?? [])
      .map((each) => pipelinesAt([each], table.store.location)[0] ?? each)
      .filter(({ write }) => write.mode === 'upsert')
      .map(({ name }) => name);
    const refillFrom = force ? undefined : { cluster, upserting };
    return restoreTable(env, { location: table.store.location, version, dryRun, access, refillFrom });
  });
}

function fileSizeOf(text: string): number {
  const sizeBytes = parseSizeBytes(text);
  if (sizeBytes !== undefined && sizeBytes >= 1000) return sizeBytes;
  throw badFlag('bad_size', '--target-file-size', text, 'a size of 1kB or more, such as 256MiB');
}

function labelOf(values: PartitionValues): string {
  const label = partitionLabel(values);
  return label && `${label}: `;
}

function retentionOf(text: string): number {
  const retainMs = parseDurationMs(text);
  if (retainMs !== undefined) return retainMs;
  throw badFlag('bad_duration', '--retain', text, 'a duration with a unit, such as 7d or 12h');
}

/** A `--where` condition over partition columns, as a test of a partition's values. */
function partitionFilter(
  where: string,
  snapshot: Snapshot,
  timeZone: string,
): (values: PartitionValues) => boolean {
  const fields = partitionFieldsOf(snapshot);
  const names = fields.map(({ name }) => name);
  const predicate = compilePredicate(where, snapshot.fields, { timeZone });
  const other = predicate.columns.find((name) => !names.includes(name));
  if (other !== undefined) {
    const message = `--where chooses whole partitions, and ${other} is not a partition column`;
    throw new WeirError('usage', 'not_a_partition_column', message, {
      hint:
        names.length > 0
          ? `The partition columns: ${names.join(', ')}.`
          : 'This table has no partitions: leave --where out.',
    });
  }
  return (values) => {
    const columns = fields.map(({ name, type }) =>
      columnFromValues(type, [parsePartitionValue(type, values[name])]),
    );
    return predicate.test({ fields, columns, length: 1 })[0] === 1;
  };
}
