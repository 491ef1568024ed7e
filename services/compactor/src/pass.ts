/** Runs the chores of one pass in turn, and keeps the report. A chore that fails does not hold up the next. */
import { selectorOf } from '@weir/config';
import {
  COMPACTED_WITH,
  dropFilesOlderThan,
  expireRows,
  expiryStepMs,
  type OptimizeOptions,
  optimizeTable,
  type SealState,
  type TableSettings,
  type VacuumOptions,
  vacuumTable,
} from '@weir/maintenance';
import { type Clock, WeirError } from '@weir/runtime';
import { cleanUpLog } from '@weir/sink';
import type { DeleteFailure } from '@weir/store';
import {
  DATA_TIME_TAG,
  type DataFile,
  isLockedError,
  type MaintenanceOptions,
  partitionLabel,
  type Table,
} from '@weir/table';
import type { Chore, CompactorObserver, PassReport, Run, RunCounts } from './reports.ts';

const NO_COUNTS = { filesRemoved: 0, filesAdded: 0, bytesRemoved: 0, bytesAdded: 0 };

export class Pass {
  readonly report: PassReport;

  constructor(
    { location, pipelines }: TableSettings,
    private readonly clock: Clock,
    private readonly observer: CompactorObserver | undefined,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.report = {
      location,
      pipelines: pipelines.map(selectorOf),
      skipped: undefined,
      before: undefined,
      after: undefined,
      runs: [],
      warnings: [],
      errors: [],
      stop: undefined,
    };
  }

  get isOver(): boolean {
    return (
      this.report.skipped !== undefined || this.report.stop !== undefined || this.signal?.aborted === true
    );
  }

  /** Undefined if the pass was over already. */
  async run(target: Run['target'], chore: Chore, work: () => Promise<Outcome>): Promise<Run | undefined> {
    if (this.isOver) return undefined;
    const startedAtMs = this.clock.nowMs();
    const earlierErrors = this.report.errors.length;
    const outcome = await this.attempt(work);
    this.report.errors.push(...(outcome?.errors ?? []));
    const counts = { ...NO_COUNTS, ...outcome, errors: this.report.errors.slice(earlierErrors) };
    const progress = counts.filesRemoved + counts.filesAdded > 0 ? 'done' : 'nothing-to-do';
    const result = counts.errors.length > 0 ? 'failed' : outcome ? progress : 'skipped';
    const run: Run = {
      target,
      chore,
      result,
      startedAtMs,
      durationMs: this.clock.nowMs() - startedAtMs,
      ...counts,
    };
    this.report.runs.push(run);
    this.observer?.onRun?.(this.report.location, run);
    return run;
  }

  /** Undefined if the work failed, and then the report says why. A bug is thrown. */
  async attempt<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (this.isOver) return undefined;
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      if (isLockedError(error)) this.report.skipped = error.message;
      else this.note(error);
      return undefined;
    }
  }

  private note(error: WeirError): void {
    if (error.kind === 'transient' && this.signal?.aborted) return;
    this.report.errors.push(error);
    if (error.kind === 'stop' || error.kind === 'usage') this.report.stop = error;
  }
}

// Each chore calls `libs/maintenance` and returns an `Outcome`.

/** A steady trickle of bad records never lets the dead-letter table go idle. */
const MAX_UNMERGED_DEAD_LETTER_FILES = 100;

export interface Outcome extends Partial<RunCounts> {
  /** Faults that ended only a part of the chore. */
  readonly errors?: readonly WeirError[];
}

export function optimizeSealed(table: Table, seals: SealState, options: OptimizeOptions): Promise<Outcome> {
  return optimize(table, { ...options, ...seals.optimizing(), compression: seals.settings.compression });
}

export function optimizeDeadLetters(
  table: Table,
  seals: SealState,
  options: MaintenanceOptions,
): Promise<Outcome> {
  const { compaction, compression, deadLetterRetentionMs: retentionMs } = seals.settings;
  const isUnmerged = (file: DataFile): boolean => !file.tags?.[DATA_TIME_TAG];
  return optimize(table, {
    ...options,
    compression,
    targetFileSizeBytes: compaction.targetFileSizeBytes,
    // A file expires with its newest row, so this bounds how long its oldest overstays.
    mergeWindowMs: retentionMs && expiryStepMs(retentionMs),
    partitions: (_, files) =>
      seals.isIdle(files) || files.filter(isUnmerged).length >= MAX_UNMERGED_DEAD_LETTER_FILES,
  });
}

export async function expireMain(
  table: Table,
  { expire, sealing: { timeZone }, compression = COMPACTED_WITH }: TableSettings,
  options: MaintenanceOptions,
): Promise<Outcome> {
  const counts = await expireRows(table, { ...options, ...expire!, timeZone, compression }).catch((error) => {
    if (!options.signal?.aborted || error !== options.signal.reason) throw error;
  });
  return counts
    ? { filesRemoved: counts.filesRemoved + counts.filesChanged, rowsRemoved: counts.rowsDeleted }
    : {};
}

export async function expireDeadLetters(
  table: Table,
  retentionMs: number,
  options: MaintenanceOptions,
): Promise<Outcome> {
  const { files, rows } = await dropFilesOlderThan(table, options.clock.nowMs() - retentionMs, options);
  return { filesRemoved: files, rowsRemoved: rows };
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
