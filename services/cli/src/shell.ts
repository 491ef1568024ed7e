import { existsSync } from 'node:fs';
import type { Environment, PipelineFlags, WeirConfig } from '@weir/config';
import { Publishing } from '@weir/opener';
import {
  createLogger,
  type Emit,
  type Logger,
  printable,
  WeirError,
  writeToStandardError,
} from '@weir/runtime';
import type { Command } from 'commander';
import { formatJson } from './output/json.ts';
import { ProgressLine } from './progress-line.ts';
import { listenForStop } from './stop-signal.ts';

const DEFAULT_CONFIG_PATH = 'weir.yaml';
const DEFAULT_COLUMNS = 80;

/** Adds a command with `parent.command(...)`. Its action imports what it needs, so that start-up stays quick. */
export type AddCommand = (parent: Command, shell: Shell) => void;

/** The options that every command takes, before or after its name. */
export interface SharedOptions {
  readonly config?: string | undefined;
  readonly pipeline?: string | undefined;
  readonly json?: boolean | undefined;
  /** Only commands that can work under a maintenance lock take it. */
  readonly owner?: string | undefined;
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
  readonly publishing: Publishing = new Publishing();
  /** Set while logs are exported too. */
  onLog: Emit | undefined;
  private stop: AbortSignal | undefined;

  constructor(readonly env: Environment) {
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
    const { configFromFlags, loadConfig } = await import('@weir/config');
    if (this.pipelineFlags !== undefined) {
      if (this.options.config === undefined) return configFromFlags(this.pipelineFlags);
      const message = '--brokers, --topic and --table go together, in place of a config file';
      throw new WeirError('usage', 'flags_and_config', message);
    }
    const config = await loadConfig(this.statedConfigPath ?? DEFAULT_CONFIG_PATH, this.env);
    this.publishing.pipelines = config.pipelines;
    return config;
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

  /** From the first call on, SIGTERM and SIGINT abort this signal instead of ending the process. */
  stopSignal(): AbortSignal {
    this.stop ??= listenForStop(this.logger);
    return this.stop;
  }

  /** Undefined while a signal would end the process at once. */
  get stopSignalInUse(): AbortSignal | undefined {
    return this.stop;
  }

  private get statedConfigPath(): string | undefined {
    return this.options.config ?? (this.env.WEIR_CONFIG || undefined);
  }
}
