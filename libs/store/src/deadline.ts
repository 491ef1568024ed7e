import { addAbortSignal, type Readable } from 'node:stream';
import { systemClock } from '@weir/runtime';

export const DEFAULT_TIMEOUT_MS = 30_000;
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

/** The whole body of a reply. Each chunk that arrives moves the deadline. */
export async function readBody(
  body: Readable,
  length: number | undefined,
  deadline: Deadline,
): Promise<Uint8Array> {
  addAbortSignal(deadline.signal, body);
  if (length === undefined) return new Uint8Array(Buffer.concat(await body.toArray()));
  const bytes = new Uint8Array(length);
  let filled = 0;
  for await (const chunk of body as AsyncIterable<Uint8Array>) {
    bytes.set(chunk, filled);
    filled += chunk.length;
    deadline.allowFor(chunk.length);
  }
  if (filled < length) throw new Error(`the reply ended after ${filled} of ${length} bytes`);
  return bytes;
}
