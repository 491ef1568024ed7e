/** Notices work that is neither finishing nor failing. A known fault is an outage, and no cause to rebuild anything. */
import type { Clock } from '@weir/runtime';

/** Longer than any request's deadline, so that a fault is always reported first. */
export const STALL_AFTER_MS = 180_000;

export class Watchdog {
  private readonly awaited: Map<string, number> = new Map();
  private excusedMs = 0;
  private lastLookMs: number | undefined;

  constructor(private readonly clock: Clock) {}

  /** Starts the clock for an activity, unless it is already running. */
  expect(activity: string): void {
    if (!this.awaited.has(activity)) this.awaited.set(activity, this.clock.nowMs());
  }

  done(activity: string): void {
    this.awaited.delete(activity);
  }

  /** Whatever is awaited has a reason to be late. */
  excuse(): void {
    this.excusedMs = this.clock.nowMs();
  }

  /** The activity that has stalled, if one has. To be asked every few seconds. */
  stalled(): string | undefined {
    const nowMs = this.clock.nowMs();
    // A process that was frozen has had no chance to make progress.
    if (nowMs - (this.lastLookMs ?? nowMs) > STALL_AFTER_MS / 2) this.excuse();
    this.lastLookMs = nowMs;
    const [oldest] = this.awaited;
    return oldest !== undefined && nowMs - Math.max(oldest[1], this.excusedMs) > STALL_AFTER_MS
      ? oldest[0]
      : undefined;
  }
}
