import pino from 'pino';
import { printable } from './printable.ts';
import { WeirError } from './weir-error.ts';

/** Never a secret, and never the contents of a record. */
export type LogFields = Readonly<Record<string, string | number | bigint | boolean | undefined>>;

export interface Logger {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
  child(fields: LogFields): Logger;
}

const ignore = (): void => {};

export const silentLogger: Logger = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  child: (): Logger => silentLogger,
};

const LEVELS = ['info', 'debug', 'warn', 'error', 'silent'] as const;
const FORMATS = ['json', 'text'] as const;
const RESERVED_FIELDS = new Set(['level', 'time', 'msg']);

/** Past this, lines are dropped: a reader that has stalled must not make the process grow. */
const MAX_PENDING_BYTES = 8 * 1024 * 1024;

export type Level = Exclude<(typeof LEVELS)[number], 'silent'>;
export type Emit = (level: Level, message: string, fields: LogFields) => void;
type Environment = Readonly<Record<string, string | undefined>>;

export interface LoggerOptions {
  /** Read for `WEIR_LOG_LEVEL` and `WEIR_LOG_FORMAT`. */
  readonly env?: Environment;
  readonly isTerminal?: boolean;
  /** Gets one whole line at a time, with its newline. */
  readonly write?: (line: string) => void;
  /** Also gets each event that is written. */
  readonly onEvent?: Emit;
}

/** Logs to standard error: readable on a terminal, JSON lines otherwise. An event is always one line. */
export function createLogger(options: LoggerOptions = {}): Logger {
  const { env = process.env, isTerminal = process.stderr.isTTY, write = writeToStandardError } = options;
  const isText = logFormat(env, isTerminal) === 'text';
  const json = pino(
    {
      level: choiceFrom(env, 'WEIR_LOG_LEVEL', LEVELS) ?? 'info',
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level: string): object => ({ level }) },
    },
    { write: (line: string): void => write(`${printable(line.trimEnd())}\n`) },
  );
  return withFields({}, (level, message, fields) => {
    if (!json.isLevelEnabled(level)) return;
    options.onEvent?.(level, message, fields);
    if (isText) write(`${printable(textLine(level, message, fields))}\n`);
    else json[level](withoutReservedNames(fields), message);
  });
}

export function logFormat(env: Environment, isTerminal: boolean): 'json' | 'text' {
  return choiceFrom(env, 'WEIR_LOG_FORMAT', FORMATS) ?? (isTerminal ? 'text' : 'json');
}

function choiceFrom<T extends string>(env: Environment, name: string, choices: readonly T[]): T | undefined {
  const stated = env[name]?.trim().toLowerCase();
  const choice = choices.find((candidate) => candidate === stated);
  if (choice || !stated) return choice;
  throw new WeirError('usage', 'invalid_log_setting', `${name} must be one of: ${choices.join(', ')}`);
}

/** Fields are merged here, because pino's own children would write a repeated name twice. */
function withFields(bound: LogFields, emit: Emit): Logger {
  const at =
    (level: Level): Logger['info'] =>
    (message, fields) =>
      emit(level, message, { ...bound, ...fields });
  return {
    debug: at('debug'),
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
    child: (fields: LogFields): Logger => withFields({ ...bound, ...fields }, emit),
  };
}

function withoutReservedNames(fields: LogFields): LogFields {
  return Object.fromEntries(
    Object.entries(fields).map(([name, value]) => [RESERVED_FIELDS.has(name) ? `${name}_` : name, value]),
  );
}

function textLine(level: Level, message: string, fields: LogFields): string {
  const pairs = Object.entries(fields).flatMap(([name, value]) => {
    if (value === undefined) return [];
    const text = String(value);
    return `${name}=${/^[^\s"=]+$/.test(text) ? text : JSON.stringify(text)}`;
  });
  const time = new Date().toTimeString().slice(0, 'hh:mm:ss'.length);
  return [time, level.toUpperCase().padEnd('ERROR'.length), message, ...pairs].join(' ');
}

/** Never throws. With standard error closed there is nobody to tell, and the work should go on. */
export function writeToStandardError(text: string): void {
  const { stderr } = process;
  if (!stderr.listeners('error').includes(ignore)) stderr.on('error', ignore);
  if (stderr.writable && stderr.writableLength < MAX_PENDING_BYTES) stderr.write(text);
}
