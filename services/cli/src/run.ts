import { setTimeout as delay } from 'node:timers/promises';
import { exitCodeOf, WeirError } from '@weir/runtime';
import { CommanderError } from 'commander';
import { printError } from './print-error.ts';
import { createProgram } from './program.ts';
import { type AddCommand, Shell } from './shell.ts';

const USAGE_EXIT_CODE = 2;
/** Results wait for a slow reader as long as it takes; logs do not. */
const LOG_FLUSH_LIMIT_MS = 5000;
/** These publish to Iceberg even when they commit nothing. Other commands publish only after a commit. */
const CATCH_UP_COMMANDS = new Set(['ingest', 'compact', 'load']);

/** Runs one command line and ends the process, whatever sockets or timers a library has left open. */
export async function run(commands: readonly AddCommand[]): Promise<never> {
  const { env } = process;
  let shell: Shell | undefined;
  let outputError: WeirError | undefined;

  const fail = (error: unknown): number => {
    shell?.progress.clear();
    // Commander has printed its own message, or the help.
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : USAGE_EXIT_CODE;
    printError(error, env);
    return exitCodeOf(error);
  };

  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` may leave early. The command still finishes and keeps its exit code.
    if (error.code === 'EPIPE') return;
    outputError ??= new WeirError('failed', 'output_failed', `Cannot write the output: ${error.message}`);
  });
  process.on('uncaughtException', (error) => process.exit(fail(error)));
  // Node would print libraries' warnings as plain text among the JSON lines.
  process.removeAllListeners('warning');
  process.on('warning', (warning) => shell?.logger.debug(warning.message, { warning: warning.name }));

  let exitCode: number;
  try {
    shell = new Shell(env);
    await createProgram(commands, shell)
      .hook('preAction', (_program, command) => {
        shell!.publishing.catchesUp = CATCH_UP_COMMANDS.has(command.name()) && !command.opts().dryRun;
      })
      .parseAsync();
    shell.progress.clear();
    exitCode = shell.exitCode;
  } catch (error) {
    exitCode = fail(error);
  }
  if (shell) await shell.publishing.finish(shell.logger, shell.stopSignalInUse);
  await flushed(process.stdout);
  if (outputError) exitCode = Math.max(exitCode, fail(outputError));
  await Promise.race([flushed(process.stderr), delay(LOG_FLUSH_LIMIT_MS)]);
  process.exit(exitCode);
}

/** `process.exit` drops whatever a pipe has not yet taken. */
function flushed(stream: NodeJS.WriteStream): Promise<void> {
  return new Promise((resolve) => {
    // A failed write's error event comes a tick after its callback.
    const finish = (): unknown => setImmediate(resolve);
    if (stream.writableLength === 0) finish();
    else stream.write('', finish);
  });
}
