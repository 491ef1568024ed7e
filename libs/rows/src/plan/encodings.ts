/** How a pipeline's values and keys are written, as its config says. */
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type PipelineConfig, readTextFile, type SchemaFileConfig, type SourceConfig } from '@weir/config';
import {
  createJsonDecoder,
  createRawDecoder,
  createSchemaDecoder,
  type DecodePlan,
  parseSchemaFile,
  protoImports,
  type RecordDecoder,
  type SchemaText,
} from '@weir/formats';
import { messageOf, WeirError } from '@weir/runtime';

/** Plain data, so that it crosses to a worker thread. */
export type Encoding =
  | { readonly kind: 'json' | 'raw' }
  /** If `isRequired`, a message that names no schema is a bad record. Otherwise it is read as JSON. */
  | { readonly kind: 'registry' | 'connect'; readonly isRequired: boolean; readonly isGlue?: boolean }
  /** Plain, or in Connect's envelope, or with a schema id. */
  | { readonly kind: 'any json'; readonly hasRegistry: boolean; readonly isGlue?: boolean }
  | { readonly kind: 'file'; readonly schema: SchemaText; readonly messageName: string | undefined };

export interface Encodings {
  readonly keys: Encoding;
  readonly values: Encoding;
  /** Set if the values are Debezium's change events. The row inside one is then the message. */
  readonly areChangeEvents: boolean;
}

export function hasSchemas({ kind }: Encoding): boolean {
  return kind !== 'json' && kind !== 'raw';
}

/** Schema files are read once, so that an edit takes effect at a restart and not at some later commit. */
const loaded = new WeakMap<SchemaFileConfig, Encoding>();

export function encodingsOf({ source }: PipelineConfig): Encodings {
  if (!source) return { keys: { kind: 'json' }, values: { kind: 'json' }, areChangeEvents: false };
  const keyFormat = source.keyFormat ?? (source.format === 'raw' ? 'json' : source.format);
  const values = encodingOf(source, source.format, source.schemaFile, true);
  const keys = encodingOf(source, keyFormat, source.keySchemaFile, false);
  return { values, keys, areChangeEvents: source.envelope === 'debezium' };
}

function encodingOf(
  source: SourceConfig,
  format: SourceConfig['format'],
  file: SchemaFileConfig | undefined,
  isValue: boolean,
): Encoding {
  if (format === 'raw') return { kind: 'raw' };
  // A load hands over the rows of such files as JSON.
  if (format === 'csv' || format === 'parquet') return { kind: 'json' };
  if (file) {
    if (!loaded.has(file)) loaded.set(file, loadSchemaFile(format, file));
    return loaded.get(file)!;
  }
  if (format === 'json' && source.envelope === 'connect') return { kind: 'connect', isRequired: isValue };
  const isGlue = source.registry?.type === 'glue';
  if (format === 'json' && source.envelope === 'debezium')
    return { kind: 'any json', hasRegistry: !!source.registry, isGlue };
  return source.registry
    ? { kind: 'registry', isRequired: isValue && format !== 'json', isGlue }
    : { kind: 'json' };
}

function loadSchemaFile(format: SchemaText['format'], { path, messageName }: SchemaFileConfig): Encoding {
  const text = readSchema(path);
  const references = format === 'protobuf' ? importedFiles(path, text) : [];
  const schema = { format, text, references, label: path };
  parseSchemaFile(schema, messageName);
  return { kind: 'file', schema, messageName };
}

function readSchema(path: string): string {
  const file = readTextFile(path);
  if ('text' in file) return file.text;
  throw new WeirError('usage', 'bad_schema_file', `Cannot read the schema file ${path}: ${file.problem}`);
}

/** An import is looked for beside the file, then in each folder above. One that is nowhere may be built in. */
function importedFiles(mainPath: string, mainText: string): SchemaText['references'] {
  const folders = [dirname(mainPath)];
  while (dirname(folders.at(-1)!) !== folders.at(-1)) folders.push(dirname(folders.at(-1)!));
  const files = new Map([[mainPath, { name: mainPath, text: mainText }]]);
  for (const [path, { text }] of files) {
    for (const name of importsOf(path, text)) {
      const found = folders.map((folder) => join(folder, name)).find((each) => existsSync(each));
      if (found && !files.has(found)) files.set(found, { name, text: readSchema(found) });
    }
  }
  return [...files.values()].slice(1);
}

function importsOf(path: string, text: string): string[] {
  try {
    return protoImports(text);
  } catch (cause) {
    const message = `Cannot read ${path} as a .proto file: ${messageOf(cause)}`;
    throw new WeirError('usage', 'bad_schema_file', message);
  }
}

/** The one place where an encoding chooses a decoder, for values and keys alike. */
export function createDecoder({ kind }: Encoding, plan: DecodePlan): RecordDecoder {
  if (kind === 'json') return createJsonDecoder(plan);
  return kind === 'raw' ? createRawDecoder(plan) : createSchemaDecoder(plan);
}
