import { setTimeout as delay } from 'node:timers/promises';
import {
  createLogger,
  exitCodeOf,
  logFormat,
  messageOf,
  printable,
  WeirError,
  writeToStandardError,
} from '@weir/weir';
import { CommanderError } from 'commander';
import { createProgram } from './program.ts';
import { type AddCommand, Shell } from './shell.ts';

const USAGE_EXIT_CODE = 2;
/** Results wait for a slow reader as long as it takes; logs do not. */
const LOG_FLUSH_LIMIT_MS = 5000;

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
    await createProgram(commands, shell).parseAsync();
    shell.progress.clear();
    exitCode = shell.exitCode;
  } catch (error) {
    exitCode = fail(error);
  }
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

/**
 * The last thing a failed command says. A usage mistake is always plain text, for the person who made it;
 * anything else is a JSON line wherever the logs are. Only a bug shows a stack.
 */
function printError(error: unknown, env: NodeJS.ProcessEnv): void {
  const known = error instanceof WeirError ? error : undefined;
  const stack = !known && error instanceof Error ? error.stack : undefined;
  const message = known?.message ?? `This is a bug in Weir: ${messageOf(error)}`;
  if (known?.kind !== 'usage' && logFormat(env, process.stderr.isTTY) === 'json') {
    const logger = createLogger({ env: { WEIR_LOG_FORMAT: 'json' } });
    logger.error(message, { code: known?.code ?? 'bug', hint: known?.hint, stack });
    return;
  }
  const parts = [`error: ${message}`, known?.hint && `hint: ${known.hint}`, stack];
  for (const part of parts) if (part) writeToStandardError(`${indented(part)}\n`);
}

/** Later lines are indented, so that text from outside cannot pass for a message of its own. */
function indented(text: string): string {
  return text
    .split('\n')
    .map((line, index) => (index === 0 || line.startsWith('  ') ? '' : '  ') + printable(line))
    .join('\n');
}
