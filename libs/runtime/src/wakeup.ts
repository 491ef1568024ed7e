import type { Clock } from './clock.ts';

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
