import type { Environment } from '@weir/config';
import {
  createLogger,
  logFormat,
  messageOf,
  printable,
  WeirError,
  writeToStandardError,
} from '@weir/runtime';

/**
 * The last thing a failed command says. A usage mistake is always plain text, for the person who made it;
 * anything else is a JSON line wherever the logs are. Only a bug shows a stack.
 */
export function printError(error: unknown, env: Environment): void {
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
