import { systemClock } from '@weir/runtime';

/** A transfer slower than this counts as stalled. */
const MIN_BYTES_PER_MS = 256;

export interface Deadline {
  readonly signal: AbortSignal;
  /** Moves the deadline by the time that a body of this size may take. */
  allowFor(sizeBytes: number): void;
}

/** Rejects, and aborts the signal, if the action has not ended in time. */
export async function withDeadline<T>(
  timeoutMs: number,
  action: (deadline: Deadline) => Promise<T>,
): Promise<T> {
  const expired = new AbortController();
  const ended = new AbortController();
  let allowedMs = timeoutMs;
  const allowFor = (sizeBytes: number): void => {
    allowedMs += Math.floor(sizeBytes / MIN_BYTES_PER_MS);
  };
  return new Promise<T>((resolve, reject) => {
    const watch = async (): Promise<void> => {
      for (let waitedMs = 0; waitedMs < allowedMs; ) {
        const delayMs = allowedMs - waitedMs;
        await systemClock.sleep(delayMs, ended.signal);
        if (ended.signal.aborted) return;
        waitedMs += delayMs;
      }
      reject(new Error(`no complete reply within ${allowedMs} ms`));
      expired.abort();
    };
    action({ signal: expired.signal, allowFor })
      .then(resolve, reject)
      .finally(() => ended.abort('ended'));
    void watch();
  });
}
