/** Tells an outage, in which work fails, from a stall, in which it hangs. */
import type { Clock, Logger, WeirError } from '@weir/runtime';

const REPEAT_EVERY_MS = 30_000;

export interface Outage {
  readonly error: WeirError;
  readonly sinceMs: number;
}

/** Tracks the transient errors of a pipeline, and logs when each begins and ends without flooding the log. */
export class Outages {
  private readonly open: Map<string, Outage> = new Map();
  private readonly loggedMs: Map<string, number> = new Map();

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly onReport: (error: WeirError) => void,
  ) {}

  /** The one that has lasted longest. */
  get oldest(): Outage | undefined {
    return this.open.values().next().value;
  }

  /** `activity` is what failed; its outage lasts until `clear` is called for it. */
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

/** Longer than any request's deadline, so that a fault is always reported first. */
export const STALL_AFTER_MS = 180_000;

/** Notices work that neither finishes nor fails. Work that reports errors is an outage, which a rebuild would not cure. */
export class Watchdog {
  private readonly awaited: Map<string, number> = new Map();
  private extendedMs = 0;
  private lastLookMs: number | undefined;

  constructor(private readonly clock: Clock) {}

  /** Starts the clock for an activity, unless it is already running. */
  expect(activity: string): void {
    if (!this.awaited.has(activity)) this.awaited.set(activity, this.clock.nowMs());
  }

  done(activity: string): void {
    this.awaited.delete(activity);
  }

  /** Restarts every clock, because the delay has a known cause. */
  extendDeadlines(): void {
    this.extendedMs = this.clock.nowMs();
  }

  /** The activity that has stalled, if one has. To be asked every few seconds. */
  stalled(): string | undefined {
    const nowMs = this.clock.nowMs();
    // A process that was frozen has had no chance to make progress.
    if (nowMs - (this.lastLookMs ?? nowMs) > STALL_AFTER_MS / 2) this.extendDeadlines();
    this.lastLookMs = nowMs;
    const [oldest] = this.awaited;
    return oldest !== undefined && nowMs - Math.max(oldest[1], this.extendedMs) > STALL_AFTER_MS
      ? oldest[0]
      : undefined;
  }
}
