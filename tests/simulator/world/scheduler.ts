/** Virtual time. One step runs one event and everything that it sets off, so no two runs of a seed differ. */
import type { Clock } from '@weir/runtime';

export interface Timer {
  readonly dueMs: number;
  /** Undefined once cancelled. */
  action: (() => void) | undefined;
}

export class Scheduler {
  /** Since the run began. Timers go by this, so a leap of the wall clock fires none. */
  elapsedMs = 0;
  /** Latest first; of two that are due together, the one set first runs first. */
  private readonly timers: Timer[] = [];

  constructor(private wallStartMs: number) {}

  get wallMs(): number {
    return this.wallStartMs + this.elapsedMs;
  }

  leap(durationMs: number): void {
    this.wallStartMs += durationMs;
  }

  after(delayMs: number, action: () => void): Timer {
    const timer = { dueMs: this.elapsedMs + Math.max(0, Math.ceil(delayMs)), action };
    let low = 0;
    for (let high = this.timers.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.timers[middle]!.dueMs > timer.dueMs) low = middle + 1;
      else high = middle;
    }
    this.timers.splice(low, 0, timer);
    return timer;
  }

  /** `deliver` decides when, if ever, a sleeper whose time has come wakes. */
  clock(skewMs: number, deliver: (wake: () => void) => void = (wake) => wake()): Clock {
    return {
      nowMs: () => this.wallMs + skewMs,
      sleep: (delayMs, signal) =>
        new Promise((resolve) => {
          if (signal?.aborted) return resolve();
          const wake = (): void => {
            timer.action = undefined;
            signal?.removeEventListener('abort', wake);
            resolve();
          };
          const timer = this.after(delayMs, () => deliver(wake));
          signal?.addEventListener('abort', wake);
        }),
    };
  }

  /** False if nothing is left to happen by `untilMs`, which is then the time. */
  async step(untilMs: number): Promise<boolean> {
    // From here on we are in a microtask, and a tick that one queues runs only after all the others.
    await undefined;
    while ((this.timers.at(-1)?.dueMs ?? Infinity) <= untilMs) {
      const { dueMs, action } = this.timers.pop()!;
      if (action === undefined) continue;
      this.elapsedMs = dueMs;
      action();
      await new Promise((resolve) => process.nextTick(resolve));
      return true;
    }
    this.elapsedMs = untilMs;
    return false;
  }
}
