import { setTimeout as sleep } from 'node:timers/promises';
import { WeirError } from '@weir/runtime';

const MAX_PAUSE_MS = 250;

/** Polls until the probe gives something other than `undefined` or `false`. An error ends the wait. */
export async function waitFor<T>(
  what: string | (() => string),
  probe: () => T | false | undefined | Promise<T | false | undefined>,
  timeoutMs = 60_000,
): Promise<T> {
  const deadlineMs = performance.now() + timeoutMs;
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 1.5, MAX_PAUSE_MS)) {
    const value = await probe();
    if (value !== undefined && value !== false) return value;
    if (performance.now() > deadlineMs) {
      const subject = typeof what === 'string' ? what : what();
      throw new WeirError('failed', 'wait_timed_out', `Waited ${timeoutMs / 1000} s in vain for ${subject}`);
    }
    await sleep(pauseMs);
  }
}
