/** The service's log: work when it is done, and a lasting condition once an hour. */
import type { Clock, Logger } from '@weir/runtime';
import type { Chore, PassReport } from './reports.ts';

const REPEAT_EVERY_MS = 3_600_000;

const DONE: Record<Chore, string> = {
  seal: 'Marked sealed partitions',
  optimize: 'Compacted files',
  expire: 'Dropped expired dead letters',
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
    for (const { target, chore, filesRemoved, filesAdded, durationMs } of runs) {
      if (filesRemoved + filesAdded > 0)
        this.logger.info(DONE[chore], { target, filesRemoved, filesAdded, durationMs });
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
