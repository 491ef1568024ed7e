/** Passing faults of a pipeline: says when each begins and ends, without flooding the log. */
import type { Clock, Logger, WeirError } from '@weir/runtime';

const REPEAT_EVERY_MS = 30_000;

export interface Trouble {
  readonly error: WeirError;
  readonly sinceMs: number;
}

export class Troubles {
  private readonly open: Map<string, Trouble> = new Map();
  private readonly loggedMs: Map<string, number> = new Map();

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly onReport: (error: WeirError) => void,
  ) {}

  /** The one that has lasted longest. */
  get oldest(): Trouble | undefined {
    return this.open.values().next().value;
  }

  /** `activity` is what failed; it stays in trouble until `clear` is called for it. */
  report(activity: string, error: WeirError): void {
    const nowMs = this.clock.nowMs();
    this.onReport(error);
    this.open.set(activity, { error, sinceMs: this.open.get(activity)?.sinceMs ?? nowMs });
    if (nowMs - (this.loggedMs.get(error.message) ?? -Infinity) < REPEAT_EVERY_MS) return;
    for (const [message, atMs] of this.loggedMs)
      if (nowMs - atMs >= REPEAT_EVERY_MS) this.loggedMs.delete(message);
    this.loggedMs.set(error.message, nowMs);
    this.logger.warn(`${error.message}; waiting`, { code: error.code, hint: error.hint });
  }

  clear(activity: string): void {
    if (this.open.delete(activity) && this.open.size === 0)
      this.logger.info('Going on: nothing is failing now');
  }
}
