import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { exitCodeOf, WeirError } from '@weir/runtime';
import { stopAllChildren } from './child.ts';
import { isolateEnvironment } from './credentials.ts';

/** Registers something to undo when the tool ends, after its children. The last registered runs first. */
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
  await stopAllChildren();
  for (let cleanUp = cleanUps.pop(); cleanUp; cleanUp = cleanUps.pop()) {
    await Promise.resolve().then(cleanUp).catch(report);
  }
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(code);
}

/** An empty folder that is deleted when the tool ends. */
export function scratchFolder(name: string, defer: Defer): string {
  const folder = mkdtempSync(join(tmpdir(), `weir-${name}-`));
  defer(() => rm(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

function report(error: unknown): number {
  console.error(error instanceof WeirError ? [error.message, error.hint].filter(Boolean).join('\n') : error);
  return exitCodeOf(error);
}
