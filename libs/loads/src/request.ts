/** What one `weir load` asks for, and the pipeline as that changes it. */
import { formatColumnType, isSameName, parseColumnDeclaration, parseValue } from '@weir/columns';
import { type ColumnConfig, didYouMean, hasTablePerTopic, type PipelineConfig } from '@weir/config';
import { KEY_PROPERTY } from '@weir/merge';
import { planRows } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { Snapshot } from '@weir/table';

export type SaveMode = 'append' | 'dedupe' | 'upsert' | 'overwrite' | 'error-if-exists' | 'ignore';

export interface LoadRequest {
  /** Paths, folders, globs, URLs, or `-` for standard input. */
  readonly sources: readonly string[];
  readonly mode: SaveMode;
  readonly replaceWhere?: string | undefined;
  /** The text of a value for each of these columns. */
  readonly set?: ReadonlyMap<string, string> | undefined;
  /** In place of `write.key`. */
  readonly key?: readonly string[] | undefined;
  /** In place of `source.encoding`. */
  readonly encoding?: string | undefined;
  readonly force?: boolean | undefined;
  readonly allowNoFiles?: boolean | undefined;
  readonly successMarker?: boolean | undefined;
}

const SET_ORIGIN = '--set';

function misuse(code: string, message: string, hint?: string): WeirError {
  return new WeirError('usage', code, message, { hint });
}

export function isKeyed(mode: SaveMode): mode is 'dedupe' | 'upsert' {
  return mode === 'dedupe' || mode === 'upsert';
}

export function checkRequest(pipeline: PipelineConfig, { mode, replaceWhere, key }: LoadRequest): void {
  if (hasTablePerTopic(pipeline)) {
    const message = `Pipeline ${pipeline.name} has a table for each topic`;
    throw misuse('table_not_chosen', message, `Choose one with -p ${pipeline.name}/TOPIC.`);
  }
  if (mode === 'overwrite' && replaceWhere === undefined) {
    const hint = `Name the rows to replace, as in --replace-where "day = '2026-03-01'", or all with --replace-where true.`;
    throw misuse('no_replace_where', '--mode overwrite needs --replace-where', hint);
  }
  if (mode !== 'overwrite' && replaceWhere !== undefined)
    throw misuse('bad_flags', `--replace-where needs --mode overwrite, and the mode is ${mode}`);
  if (key && !isKeyed(mode))
    throw misuse('bad_flags', `--key needs --mode dedupe or upsert, and the mode is ${mode}`);
}

/** The table may know the type of a column that is set, or the key. */
export function dependsOnTable({ write }: PipelineConfig, { set, key, mode }: LoadRequest): boolean {
  return Boolean(set?.size) || (isKeyed(mode) && (key ?? write.key) === undefined);
}

/** `existing` is the table, if there is one and `dependsOnTable`. Every file reaches the pipeline as plain JSON. */
export function configFor(
  pipeline: PipelineConfig,
  request: LoadRequest,
  existing: Snapshot | undefined,
): PipelineConfig {
  const { source, table } = pipeline;
  const asJson = {
    format: 'json',
    keyFormat: 'json',
    registry: undefined,
    schemaFile: undefined,
    keySchemaFile: undefined,
  } as const;
  let { columns } = table;
  for (const [name, value] of request.set ?? [])
    columns = withValue(pipeline, columns ?? [], existing, name, value);
  const config: PipelineConfig = {
    ...pipeline,
    source: source && { ...source, ...asJson },
    files: { ...pipeline.files, encoding: request.encoding ?? pipeline.files.encoding },
    // A column that `--set` declares must not change what becomes of the others.
    table: { ...table, columns, unknownFields: table.unknownFields ?? (table.columns ? undefined : 'add') },
    write: writeFor(pipeline, request, existing),
  };
  if (!existing || !isKeyed(request.mode) || config.write.key) return config;
  // Left unstated, the table's key would be read from a Kafka key, which no row of a file has.
  return { ...config, write: { ...config.write, key: planRows(config, existing).write?.key } };
}

function writeFor(
  { name, write }: PipelineConfig,
  request: LoadRequest,
  existing: Snapshot | undefined,
): PipelineConfig['write'] {
  const { mode } = request;
  const plain = { ...write, mode: 'append', key: undefined, orderBy: [], deleteWhen: undefined } as const;
  if (!isKeyed(mode)) return plain;
  const key = request.key ?? write.key;
  if (key === undefined && existing?.properties[KEY_PROPERTY] === undefined) {
    const hint = 'Name the columns that identify a row with --key, or as write.key.';
    throw misuse('no_key', `To ${mode} files needs a key, and pipeline ${name} has none`, hint);
  }
  return { ...(mode === 'upsert' ? write : plain), mode, key };
}

function withValue(
  { table }: PipelineConfig,
  columns: readonly ColumnConfig[],
  existing: Snapshot | undefined,
  name: string,
  value: string,
): ColumnConfig[] {
  const isNamed = (column: { readonly name: string }): boolean => isSameName(column.name, name);
  const declared = columns.find(isNamed);
  const stored = existing?.fields.find(isNamed);
  if (!declared && !stored && (table.unknownFields ?? (table.columns ? 'rescue' : 'add')) !== 'add') {
    const names = [...columns, ...(existing?.fields ?? [])].map((column) => column.name);
    throw misuse('unknown_column', `--set: there is no column ${name}${didYouMean(name, names)}`);
  }
  const type = declared?.type ?? {
    text: stored ? formatColumnType(stored.type) : 'string',
    origin: SET_ORIGIN,
  };
  const parsed = parseColumnDeclaration(type.text).type;
  if (parseValue(parsed, value) === undefined)
    throw misuse(
      'bad_value',
      `--set: ${name} is a ${formatColumnType(parsed)}, which ${JSON.stringify(value)} is not`,
    );
  const from = { text: `'${value.replace(/['\\]/g, '\\$&')}'`, origin: SET_ORIGIN };
  const column = { name: (declared ?? stored)?.name ?? name, type, from };
  return declared ? columns.map((each) => (each === declared ? column : each)) : [...columns, column];
}
