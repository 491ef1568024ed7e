import { constants } from 'node:os';
import type { Logger } from '@weir/weir';

/** npm and `timeout` pass on a signal that the whole process group also got, so one request arrives twice. */
const ECHO_WINDOW_MS = 250;

/** Aborts on the first SIGTERM or SIGINT. A second ends the process at once, which is as safe as a crash. */
export function listenForStop(logger: Logger): AbortSignal {
  const controller = new AbortController();
  let firstAtMs: number | undefined;
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.on(signal, () => {
      if (firstAtMs === undefined) {
        firstAtMs = performance.now();
        logger.info('Stopping; a second signal exits at once', { signal });
        controller.abort();
      } else if (performance.now() - firstAtMs > ECHO_WINDOW_MS) {
        process.exit(128 + constants.signals[signal]);
      }
    });
  }
  return controller.signal;
}
