import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import {
  configFromFlags,
  createLogger,
  type Emit,
  exitCodeOf,
  formatJson,
  type Logger,
  loadConfig,
  type MonitorOptions,
  type PipelineFlags,
  type ProgressOptions,
  printable,
  ReportError,
  type ServiceOptions,
  type WeirConfig,
  WeirError,
  writeToStandardError,
} from '@weir/weir';
import type { Command } from './command.ts';
import { ProgressLine } from './progress-line.ts';

const DEFAULT_CONFIG_PATH = 'weir.yaml';
const DEFAULT_COLUMNS = 80;
/** Failures that their reports describe in full, so that no error line follows. */
const TOLD_BY_REPORT = new Set([
  'check_found_faults',
  'verify_found_faults',
  'nothing_verified',
  'pipeline_not_running',
  'interrupted',
]);

/** Adds a command with `parent.command(...)`. */
export type AddCommand = (parent: Command, shell: Shell) => void;

/** The options that every command takes, before or after its name. */
export interface SharedOptions {
  readonly config?: string | undefined;
  readonly pipeline?: string | undefined;
  readonly json?: boolean | undefined;
  /** Only commands that can work under a maintenance lock take it. */
  readonly owner?: string | undefined;
}

export interface ServiceFlags {
  readonly listen?: string | undefined;
  readonly watchConfig?: boolean | undefined;
}

/** What a command has of the outside world. It fails by throwing a WeirError, or by setting `exitCode`. */
export class Shell {
  /** Set once the command line is parsed. */
  options: SharedOptions = {};
  /** Set if the command line stands in for the config file. */
  pipelineFlags: PipelineFlags | undefined;
  exitCode: number = 0;
  readonly progress: ProgressLine;
  readonly logger: Logger;
  /** Set while logs are exported too. */
  private onLog: Emit | undefined;
  private stop: AbortSignal | undefined;

  constructor(readonly env: NodeJS.ProcessEnv) {
    const { stderr } = process;
    this.progress = new ProgressLine({
      write: writeToStandardError,
      columns: () => (stderr.isTTY && env.TERM !== 'dumb' ? stderr.columns || DEFAULT_COLUMNS : undefined),
    });
    this.logger = createLogger({
      env,
      write: (line) => this.progress.above(() => writeToStandardError(line)),
      onEvent: (level, message, fields) => this.onLog?.(level, message, fields),
    });
  }

  async config(): Promise<WeirConfig> {
    if (this.pipelineFlags !== undefined) {
      if (this.options.config === undefined) return configFromFlags(this.pipelineFlags);
      const message = '--brokers, --topic and --table go together, in place of a config file';
      throw new WeirError('usage', 'flags_and_config', message);
    }
    return loadConfig(this.statedConfigPath ?? DEFAULT_CONFIG_PATH);
  }

  /** Undefined only if no file was named and there is no weir.yaml. */
  async optionalConfig(): Promise<WeirConfig | undefined> {
    return this.statedConfigPath !== undefined || existsSync(DEFAULT_CONFIG_PATH) ? this.config() : undefined;
  }

  /** Writes lines to standard output. Control characters other than the newline are escaped. */
  print(text: string): void {
    if (!process.stdout.writable) return;
    this.progress.above(() => process.stdout.write(`${text.split('\n').map(printable).join('\n')}\n`));
  }

  /** Prints a result: the value under `--json`, otherwise its text. */
  report<T>(value: T, toText: (value: T) => string): void {
    this.print(this.options.json ? formatJson(value) : toText(value));
  }

  /** Prints the report of a library call, also when the call fails with one. */
  async show<T>(
    call: Promise<T>,
    toText: (report: T) => string,
    toJson: (report: T) => unknown = (report) => report,
  ): Promise<void> {
    const print = (report: T): void => {
      this.progress.clear();
      this.report(toJson(report), () => toText(report));
    };
    await call.then(print, (error: unknown) => {
      if (!(error instanceof ReportError)) throw error;
      print(error.report);
      if (!TOLD_BY_REPORT.has(error.code)) throw error;
      this.exitCode = exitCodeOf(error);
    });
  }

  /** The action of a command that passes its flags to one library call, and shows the report. */
  action<Flags, T>(
    call: (config: WeirConfig, options: Flags) => Promise<T>,
    toText: (report: T) => string,
    toJson?: (report: T) => unknown,
  ): (flags: Flags) => Promise<void> {
    return async (flags) => this.show(call(await this.config(), { ...flags, ...this.call }), toText, toJson);
  }

  /** From the first call on, SIGTERM and SIGINT abort this signal instead of ending the process. */
  stopSignal(): AbortSignal {
    this.stop ??= listenForStop(this.logger);
    return this.stop;
  }

  /** The library's options that the shared options stand for. */
  get call(): ProgressOptions {
    const { pipeline, owner } = this.options;
    return {
      pipeline,
      owner,
      logger: this.logger,
      ownsProcess: true,
      onProgress: (text) => this.progress.update(text),
    };
  }

  stoppableCall(): ProgressOptions {
    return { ...this.call, signal: this.stopSignal() };
  }

  /** From this call on, SIGHUP reloads the config of a run that does not end by itself. */
  service(
    { listen, watchConfig }: ServiceFlags,
    isOneShot: boolean | undefined,
  ): ServiceOptions & { readonly monitor: MonitorOptions } {
    const onLogExport = (emit: Emit | undefined): void => {
      this.onLog = emit;
    };
    const onReloadable = isOneShot ? undefined : listenForHangUp();
    return { ...this.stoppableCall(), watchConfig, onReloadable, monitor: { listen, onLogExport } };
  }

  private get statedConfigPath(): string | undefined {
    return this.options.config ?? (this.env.WEIR_CONFIG || undefined);
  }
}

/** A SIGHUP that comes while the service is still starting is kept for it. */
function listenForHangUp(): ServiceOptions['onReloadable'] {
  let isOwed = false;
  let onHangUp = (): void => {
    isOwed = true;
  };
  process.on('SIGHUP', () => onHangUp());
  return (reload) => {
    onHangUp = reload;
    if (isOwed) reload();
  };
}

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
