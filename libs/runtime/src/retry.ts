import type { Clock, Random } from './clock.ts';
import { isTransient, type WeirError } from './weir-error.ts';

export interface RetryPolicy {
  /** `Infinity` for a running service, which outlasts any outage. */
  readonly retries: number;
  readonly minWaitMs: number;
  readonly maxWaitMs: number;
}

export interface RetryOptions {
  readonly policy: RetryPolicy;
  readonly clock: Clock;
  readonly random: Random;
  /** Ends the retries: the latest error is thrown. */
  readonly signal?: AbortSignal | undefined;
  readonly onRetry?: ((error: WeirError, retry: number) => void) | undefined;
}

/** A jittered wait whose ceiling doubles with each retry, counted from 0. */
export function backoffMs(policy: RetryPolicy, retry: number, random: Random): number {
  const ceilingMs = Math.min(policy.maxWaitMs, policy.minWaitMs * 2 ** Math.min(retry + 1, 30));
  return policy.minWaitMs + random.fraction() * Math.max(0, ceilingMs - policy.minWaitMs);
}

/** Repeats an idempotent action for as long as it fails with a transient error and the policy allows. */
export async function retryTransient<T>(options: RetryOptions, action: () => Promise<T>): Promise<T> {
  for (let retry = 0; ; retry++) {
    try {
      return await action();
    } catch (error) {
      if (!isTransient(error) || retry >= options.policy.retries || options.signal?.aborted) throw error;
      options.onRetry?.(error, retry);
      await options.clock.sleep(backoffMs(options.policy, retry, options.random), options.signal);
      if (options.signal?.aborted) throw error;
    }
  }
}
