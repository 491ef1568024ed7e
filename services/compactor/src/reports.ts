/** The compactor's reports of its work, and the log lines that it makes of them. */

import type { TableStats } from '@weir/maintenance';
import type { Clock, Logger, WeirError } from '@weir/runtime';

/** `seal` writes `_SUCCESS` markers, and `expire` drops rows or dead letters that are past their retention. */
export type Chore = 'seal' | 'optimize' | 'expire' | 'vacuum' | 'clean-log';

/** In a dry run, what would be done; OPTIMIZE then counts no files as added. */
export interface RunCounts {
  readonly filesRemoved: number;
  readonly filesAdded: number;
  readonly bytesRemoved: number;
  readonly bytesAdded: number;
  /** Only for `expire`. */
  readonly rowsRemoved?: number;
}

export interface Run extends RunCounts {
  readonly target: 'table' | 'dead-letters';
  readonly chore: Chore;
  /** A run that `failed` may have done part of its work. One is `skipped` while the table is locked. */
  readonly result: 'done' | 'nothing-to-do' | 'skipped' | 'failed';
  readonly startedAtMs: number;
  readonly durationMs: number;
  readonly errors: readonly WeirError[];
}

export interface PassReport {
  readonly location: string;
  readonly pipelines: readonly string[];
  /** Why the pass ended early without a fault: the table does not exist yet, or is locked. */
  skipped: string | undefined;
  before: TableStats | undefined;
  after: TableStats | undefined;
  readonly runs: Run[];
  readonly warnings: Warning[];
  /** What went wrong, in a run or before any. */
  readonly errors: WeirError[];
  /** The one among `errors` that needs a person, so that no later pass could do better. */
  stop: WeirError | undefined;
}

export interface Warning {
  readonly code: 'no_offsets' | 'sealing_held_back' | 'expiry_not_agreed';
  readonly message: string;
  readonly hint: string;
}

/** For metrics and status pages. Calls must return quickly and not throw. */
export interface CompactorObserver {
  /** At the start of each pass, and again after OPTIMIZE has changed the table. */
  onStats?(location: string, stats: TableStats): void;
  onRun?(location: string, run: Run): void;
  onPass?(report: PassReport): void;
}

// The service's log: work when it is done, and a lasting condition once an hour.

const REPEAT_EVERY_MS = 3_600_000;

const DONE: Record<Chore, string> = {
  seal: 'Marked sealed partitions',
  optimize: 'Compacted files',
  expire: 'Dropped expired rows',
  vacuum: 'Deleted unused files',
  'clean-log': 'Deleted expired log files',
};

export class PassLog {
  /** The conditions of the latest pass, with when each was last logged. */
  private loggedMs: ReadonlyMap<string, number> = new Map();

  constructor(
    private readonly logger: Logger,
    private readonly clock: Clock,
  ) {}

  write({ runs, skipped, warnings, errors, stop }: PassReport): void {
    for (const { target, chore, filesRemoved, filesAdded, rowsRemoved, durationMs } of runs) {
      if (filesRemoved + filesAdded > 0)
        this.logger.info(DONE[chore], { target, filesRemoved, filesAdded, rowsRemoved, durationMs });
    }
    const nowMs = this.clock.nowMs();
    const loggedMs = new Map<string, number>();
    const isNews = (condition: string): boolean => {
      const lastMs = this.loggedMs.get(condition) ?? -Infinity;
      const isDue = nowMs - lastMs >= REPEAT_EVERY_MS;
      loggedMs.set(condition, isDue ? nowMs : lastMs);
      return isDue;
    };
    if (skipped !== undefined && isNews(skipped)) this.logger.info(`${skipped}; waiting`);
    for (const { code, message, hint } of warnings)
      if (isNews(code)) this.logger.warn(message, { code, hint });
    for (const error of errors) {
      const message = error === stop ? `Maintenance stopped: ${error.message}` : error.message;
      if (isNews(message)) this.logger.error(message, { code: error.code, hint: error.hint });
    }
    this.loggedMs = loggedMs;
  }
}
