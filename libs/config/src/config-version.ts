/** A config together with the contents of the files that it names, so that a service can tell what has changed. */
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { WeirConfig } from './config.ts';
import { type ConfigFile, fileOf, parseAgain, textOfConfig } from './load.ts';
import { readAgain, type TextFile } from './text-file.ts';

type Contents = ReadonlyMap<string, TextFile>;

const PEM_SETTINGS: ReadonlySet<string> = new Set(['caFile', 'certFile', 'keyFile']);
const SCHEMA_SETTINGS: ReadonlySet<string> = new Set(['schemaFile', 'keySchemaFile', 'transform']);

export class ConfigVersion {
  /** Undefined for a config that came from flags or from code. */
  readonly file: ConfigFile | undefined;
  /** Certificates, the files of `${file:PATH}`, and AWS credentials. They rotate without an edit. */
  private readonly secrets: Contents;
  private readonly schemas: Contents;

  constructor(
    readonly config: WeirConfig,
    schemas?: Contents,
  ) {
    this.file = fileOf(config);
    const pems = filesNamedIn(config, PEM_SETTINGS);
    this.secrets = new Map([
      ...contentsOf([...pems, awsCredentialsPath()]),
      ...(this.file?.references ?? []),
    ]);
    this.schemas = schemas ?? contentsOf(filesNamedIn(config, SCHEMA_SETTINGS));
  }

  /** Whether a credential that is refused may be about to be replaced. */
  get hasSecretFiles(): boolean {
    return [...this.secrets.values()].some((file) => 'text' in file);
  }

  /** The secrets as one text: as they were loaded, or as they are now. */
  secretsStamp(when: 'loaded' | 'now'): string {
    return stampOfFiles(this.secrets, when);
  }

  /** The same for what a person edits: the config file, its schema files and its transforms. */
  editsStamp(when: 'loaded' | 'now'): string {
    const own: [string, TextFile][] = this.file ? [[this.file.absolutePath, { text: this.file.text }]] : [];
    return stampOfFiles(new Map([...own, ...this.schemas]), when);
  }

  /** Throws if the file cannot be read. */
  currentText(): string | undefined {
    const { file } = this;
    return file && textOfConfig(file.path, readAgain(file.absolutePath, { text: file.text }));
  }

  /** Throws the text's mistakes. */
  edited(text: string): ConfigVersion {
    return new ConfigVersion(parseAgain(this.file!, text));
  }

  /** Takes up no edit. */
  withCurrentSecrets(): ConfigVersion {
    return new ConfigVersion(this.file ? parseAgain(this.file, this.file.text) : this.config, this.schemas);
  }

  /** Equal for parts of two versions that behave the same, on whatever lines they stand. */
  stampOf(settings: unknown): string {
    return JSON.stringify(settings, (name, value) => {
      if (name === 'origin') return undefined;
      if (typeof value === 'bigint') return String(value);
      if (PEM_SETTINGS.has(name)) return [value, this.secrets.get(value)];
      return SCHEMA_SETTINGS.has(name) ? [value, this.schemas.get(value?.path)] : value;
    });
  }

  /** The stamp of all that opens the table at a location. */
  storageStamp(location: string): string {
    const { storage, pipelines } = this.config;
    const usesAws = /^(s3|catalog):/.test(location) || storage.logStore.type === 'dynamodb';
    // One pipeline's Iceberg view is published by all that write its table.
    const views = pipelines.flatMap(({ table, iceberg }) => (table.location === location && iceberg) || []);
    const homes = pipelines.flatMap(({ table }) =>
      table.location === location && table.format === 'iceberg'
        ? { name: table.name, catalog: table.catalog }
        : [],
    );
    return this.stampOf([storage, views, homes, usesAws && this.secrets.get(awsCredentialsPath())]);
  }
}

function awsCredentialsPath(): string {
  return process.env.AWS_SHARED_CREDENTIALS_FILE || join(homedir(), '.aws', 'credentials');
}

function filesNamedIn(settings: unknown, names: ReadonlySet<string>): string[] {
  if (typeof settings !== 'object' || settings === null) return [];
  return Object.entries(settings).flatMap(([name, value]) =>
    names.has(name) && typeof (value?.path ?? value) === 'string'
      ? [value.path ?? value]
      : filesNamedIn(value, names),
  );
}

function contentsOf(paths: readonly string[]): Contents {
  return new Map([...new Set(paths)].map((path) => [path, readAgain(path, { problem: 'it is a pipe' })]));
}

/** Contents are compared, since a ConfigMap or a Secret changes by a swap of links and not by a write. */
function stampOfFiles(files: Contents, when: 'loaded' | 'now'): string {
  return JSON.stringify([...files].map(([path, file]) => (when === 'now' ? readAgain(path, file) : file)));
}
