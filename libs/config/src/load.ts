import { dirname, resolve } from 'node:path';
import { WeirError } from '@weir/runtime';
import type { Environment, KafkaConfig, WeirConfig } from './config.ts';
import { contradictions } from './contradictions.ts';
import { configError } from './mistake.ts';
import { withOverrides } from './overrides.ts';
import { type Provenance, resolveConfig } from './resolve.ts';
import { fileSchema } from './schema.ts';
import { shapeMistakes } from './shape-mistakes.ts';
import { readAgain, readTextFile, type TextFile } from './text-file.ts';
import { readSettings } from './yaml-reader.ts';

/** What a config was loaded from. */
export interface ConfigFile {
  /** As the user named it. */
  readonly path: string;
  readonly absolutePath: string;
  readonly text: string;
  readonly env: Environment;
  /** What each `${file:PATH}` held, by its absolute path. */
  readonly references: ReadonlyMap<string, TextFile>;
}

/** A copy that a caller has changed has no file, so no reload can undo the change. */
const files = new WeakMap<WeirConfig | KafkaConfig, ConfigFile>();

/** Throws one usage error that lists every mistake with its line. */
export function loadConfig(path: string, env: Environment): WeirConfig {
  const text = textOfConfig(path, readTextFile(path));
  return parseAgain({ path, absolutePath: resolve(path), env, text, references: new Map() }, text);
}

export function fileOf(config: WeirConfig): ConfigFile | undefined {
  return files.get(config);
}

/** Reads `text` as the file's, with what its references hold now. */
export function parseAgain(file: ConfigFile, text: string): WeirConfig {
  const references = new Map<string, TextFile>();
  const readFile = (path: string): TextFile => {
    const earlier = file.references.get(path);
    if (!references.has(path)) references.set(path, earlier ? readAgain(path, earlier) : readTextFile(path));
    return references.get(path)!;
  };
  const config = interpret(text, file.env, provenanceOf(file.path, file.absolutePath), readFile);
  for (const part of [config, config.kafka]) if (part) files.set(part, { ...file, text, references });
  return config;
}

/** With each `${file:PATH}` read again. No edit of the config counts, nor a file that cannot be read. */
export function currentSasl(kafka: KafkaConfig): KafkaConfig['sasl'] {
  const file = kafka.sasl && files.get(kafka);
  try {
    return file?.references.size ? parseAgain(file, file.text).kafka?.sasl : kafka.sasl;
  } catch (error) {
    if (error instanceof WeirError) return kafka.sasl;
    throw error;
  }
}

export function textOfConfig(path: string, file: TextFile): string {
  if ('text' in file) return file.text;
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
  return interpret(text, env, provenanceOf(path, resolve(path)));
}

function provenanceOf(path: string, absolutePath: string): Provenance {
  return { name: path, folder: dirname(absolutePath), originOf: (line) => `${path}:${line}` };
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

function interpret(
  text: string,
  env: Environment,
  from: Provenance,
  readFile?: typeof readTextFile,
): WeirConfig {
  const { root, mistakes, unreadable } = readSettings(text, { env, folder: from.folder, readFile });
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
