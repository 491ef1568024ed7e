import { constants } from 'node:os';
import { exitCodeOf, WeirError } from '@weir/errors';
import { isolateEnvironment } from './credentials.ts';

/** Registers something to undo when the tool ends. The last registered runs first. */
export type Defer = (cleanUp: () => unknown) => void;

/** Runs a tool's main function and exits with its code, cleaning up after success, failure or Ctrl-C. */
export async function runTool(main: (defer: Defer) => Promise<number>): Promise<never> {
  isolateEnvironment();
  const cleanUps: (() => unknown)[] = [];
  const interrupted = new Promise<number>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => resolve(128 + constants.signals[signal]));
    }
  });
  // A reader that goes away, such as `head`, must not cut the clean-up short.
  process.stdout.on('error', () => undefined);
  const code = await Promise.race([main((cleanUp) => cleanUps.push(cleanUp)), interrupted]).catch(report);
  for (let cleanUp = cleanUps.pop(); cleanUp; cleanUp = cleanUps.pop()) {
    await Promise.resolve().then(cleanUp).catch(report);
  }
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(code);
}

function report(error: unknown): number {
  console.error(error instanceof WeirError ? [error.message, error.hint].filter(Boolean).join('\n') : error);
  return exitCodeOf(error);
}
