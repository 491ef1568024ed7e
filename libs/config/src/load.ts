import { dirname, resolve } from 'node:path';
import { WeirError } from '@weir/runtime';
import type { Environment, KafkaConfig, WeirConfig } from './config.ts';
import { contradictions } from './contradictions.ts';
import { configError } from './mistake.ts';
import { withOverrides } from './overrides.ts';
import { type Provenance, resolveConfig } from './resolve.ts';
import { fileSchema } from './schema.ts';
import { shapeMistakes } from './shape-mistakes.ts';
import { readTextFile } from './text-file.ts';
import { readSettings } from './yaml-reader.ts';

/** Throws one usage error that lists every mistake with its line. */
export function loadConfig(path: string, env: Environment): WeirConfig {
  const file = readTextFile(path);
  if ('text' in file) return parseConfig(file.text, { path, env });
  throw new WeirError('usage', 'unreadable_config', `Cannot read the config file ${path}: ${file.problem}`, {
    hint: 'Name the file with -c FILE or WEIR_CONFIG.',
  });
}

export interface ParseOptions {
  /** Names the text in messages; relative paths start in its folder. */
  readonly path?: string;
  readonly env?: Environment;
}

export function parseConfig(text: string, options: ParseOptions = {}): WeirConfig {
  const { path = 'weir.yaml', env = {} } = options;
  const originOf = (line: number): string => `${path}:${line}`;
  return interpret(text, env, {
    name: path,
    file: resolve(path),
    folder: dirname(resolve(path)),
    originOf,
  });
}

export interface PipelineFlags {
  readonly brokers?: string | undefined;
  readonly topic?: string | undefined;
  readonly table?: string | undefined;
  readonly format?: string | undefined;
}

/** The config that `--brokers`, `--topic`, `--table` and `--format` stand for: one pipeline, named `default`. */
export function configFromFlags(flags: PipelineFlags): WeirConfig {
  const missing = (['brokers', 'topic', 'table'] as const).filter((name) => flags[name] === undefined);
  if (missing.length > 0) {
    const message = `Missing ${missing.map((name) => `--${name}`).join(' and ')}`;
    throw new WeirError('usage', 'missing_flags', message, {
      hint: 'Give all of --brokers, --topic and --table, or none of them and a config file.',
    });
  }
  // Each flag gets a line, by which a mistake finds its flag.
  const text = `{kafka: {brokers: ${literal(flags.brokers)}},
    pipelines: [{name: default, source: {topic: ${literal(flags.topic)}},
    table: {location: ${literal(flags.table)},
    format: ${literal(flags.format ?? 'delta')}}}]}`;
  const originOf = (line: number): string => ['--brokers', '--topic', '--table', '--format'][line - 1]!;
  return interpret(text, {}, { name: 'the command line', folder: resolve(), originOf });
}

/** The Kafka that `--brokers` alone stands for. */
export function kafkaFromFlag(brokers: string): KafkaConfig {
  const from = { name: 'the command line', folder: resolve(), originOf: (): string => '--brokers' };
  return interpret(`{kafka: {brokers: ${literal(brokers)}}}`, {}, from).kafka!;
}

/** A flag's text as YAML. The shell has done its own expansion. */
function literal(text: string = ''): string {
  return JSON.stringify(text.replaceAll('${', () => '$${'));
}

function interpret(text: string, env: Environment, from: Provenance): WeirConfig {
  const { root, mistakes, unreadable } = readSettings(text, { env, folder: from.folder });
  if (!root) throw configError(mistakes, from.originOf);
  if (!root.isStated) throw configError([{ line: 1, message: 'the file is empty' }], from.originOf);
  // Generating code for the schema costs more than one use of it saves.
  const result = fileSchema.safeParse(root.toValue(), { jitless: true });
  const all = [
    ...mistakes,
    ...shapeMistakes(result.error?.issues ?? [], root, unreadable),
    ...contradictions(root, from.folder),
  ];
  if (!result.success || all.length > 0) throw configError(all, from.originOf);
  return withOverrides(resolveConfig(result.data, root, from), root, from);
}
