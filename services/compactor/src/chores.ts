/** Each chore, as the libs do it, with its outcome in one shape. */
import {
  dropFilesOlderThan,
  type OptimizeOptions,
  optimizeTable,
  type VacuumOptions,
  vacuumTable,
} from '@weir/maintenance';
import { WeirError } from '@weir/runtime';
import { cleanUpLog } from '@weir/sink';
import type { DeleteFailure } from '@weir/store';
import { DATA_TIME_TAG, type DataFile, type MaintenanceOptions, type Table } from '@weir/table';
import type { SealJudge } from './census.ts';
import { partitionLabel, type RunCounts } from './reports.ts';

const DAY_MS = 86_400_000;
/** A steady trickle of bad records never lets the dead-letter table go idle. */
const MAX_UNMERGED_DEAD_LETTER_FILES = 100;

export interface Outcome extends Partial<RunCounts> {
  /** Faults that ended only a part of the chore. */
  readonly errors?: readonly WeirError[];
}

export function optimizeSealed(
  table: Table,
  judge: SealJudge,
  options: MaintenanceOptions,
): Promise<Outcome> {
  const { compaction, compression } = judge.settings;
  return optimize(table, {
    ...options,
    compression,
    targetFileSizeBytes: compaction.targetFileSizeBytes,
    zOrderBy: compaction.zOrderBy,
    partitions: (values, files) => judge.mayCompact(values, files),
  });
}

export function optimizeDeadLetters(
  table: Table,
  judge: SealJudge,
  options: MaintenanceOptions,
): Promise<Outcome> {
  const { compaction, compression, deadLetterRetentionMs: retentionMs } = judge.settings;
  const isUnmerged = (file: DataFile): boolean => !file.tags?.[DATA_TIME_TAG];
  return optimize(table, {
    ...options,
    compression,
    targetFileSizeBytes: compaction.targetFileSizeBytes,
    // A file expires with its newest row, so this bounds how long its oldest overstays.
    mergeWindowMs: retentionMs === undefined ? undefined : Math.max(1, Math.min(DAY_MS, retentionMs / 10)),
    partitions: (_, files) =>
      judge.isIdle(files) || files.filter(isUnmerged).length >= MAX_UNMERGED_DEAD_LETTER_FILES,
  });
}

export async function expire(
  table: Table,
  retentionMs: number,
  options: MaintenanceOptions,
): Promise<Outcome> {
  const { files } = await dropFilesOlderThan(table, options.clock.nowMs() - retentionMs, options);
  return { filesRemoved: files };
}

export async function vacuum(table: Table, options: VacuumOptions): Promise<Outcome> {
  const { deleted, failures } = await vacuumTable(table, options);
  const bytesRemoved = deleted.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  return { filesRemoved: deleted.length, bytesRemoved, errors: deleteErrors(table, failures) };
}

export async function cleanLog(table: Table, { clock, dryRun }: MaintenanceOptions): Promise<Outcome> {
  const { deletedKeys, failures } = await cleanUpLog(table, clock.nowMs(), dryRun);
  return { filesRemoved: deletedKeys.length, errors: deleteErrors(table, failures) };
}

async function optimize(table: Table, options: OptimizeOptions): Promise<Outcome> {
  const { filesRemoved, filesAdded, bytesRemoved, bytesAdded, partitions } = await optimizeTable(
    table,
    options,
  );
  const errors = partitions.flatMap(({ values, error }) => {
    if (!error) return [];
    const message = `Could not compact ${partitionLabel(values) || table.store.location}: ${error.message}`;
    return new WeirError('failed', error.code, message, { hint: error.hint, cause: error });
  });
  return { filesRemoved, filesAdded, bytesRemoved, bytesAdded, errors };
}

function deleteErrors({ store }: Table, [first, ...others]: readonly DeleteFailure[]): WeirError[] {
  if (!first) return [];
  const more = others.length > 0 ? ` and ${others.length} more` : '';
  const message = `Could not delete ${store.location}/${first.key}${more}: ${first.reason}`;
  return [
    new WeirError('failed', 'delete_failed', message, {
      hint: 'The table is unharmed. They are tried again.',
    }),
  ];
}
