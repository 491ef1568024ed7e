import { randomUUID } from 'node:crypto';

/** The only source of time for core code, so that tests can replace it. */
export interface Clock {
  nowMs(): number;
  /** Resolves after the delay, or as soon as the signal aborts. Never rejects. */
  sleep(delayMs: number, signal?: AbortSignal): Promise<void>;
}

/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowMs: (): number => Date.now(),
  sleep: (delayMs: number, signal?: AbortSignal): Promise<void> =>
    new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(Math.max(delayMs, 0), MAX_TIMER_MS));
      signal?.addEventListener('abort', wake);
    }),
};

/** The only source of randomness for core code, so that a seed can replay a run. */
export interface Random {
  /** Uniform in [0, 1). */
  fraction(): number;
  uuid(): string;
}

export const systemRandom: Random = {
  fraction: (): number => Math.random(),
  uuid: (): string => randomUUID(),
};

/** Lets background work signal the one loop that owns the state. A signal sent between waits is kept. */
export class Wakeup {
  private signalled: AbortController = new AbortController();

  constructor(private readonly clock: Clock) {}

  readonly notify = (): void => {
    // A reason is given because the default one captures a stack trace.
    this.signalled.abort('wake');
  };

  async wait(timeoutMs: number): Promise<void> {
    await this.clock.sleep(timeoutMs, this.signalled.signal);
    if (this.signalled.signal.aborted) this.signalled = new AbortController();
  }
}
