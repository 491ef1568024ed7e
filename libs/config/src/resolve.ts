/** Turns settings that have passed every check into the config that the other libs use. */

import { catalogLocation, isManagedCatalog, resolveCatalog } from './catalog-settings.ts';
import type {
  KafkaConfig,
  PipelineConfig,
  SaslConfig,
  SourceConfig,
  SourceText,
  TableConfig,
  WeirConfig,
} from './config.ts';
import { defaultGroupId } from './contradictions.ts';
import { resolveIceberg } from './iceberg-settings.ts';
import { partitionTermsOf } from './partition-terms.ts';
import { resolveLocation, resolvePath } from './paths.ts';
import { resolveRegistry } from './registry-settings.ts';
import type { FileSettings, PipelineSettings } from './schema.ts';
import type { Setting } from './setting.ts';
import { resolveStorage } from './storage-settings.ts';
import { resolveTls } from './tls-settings.ts';

type KafkaSettings = NonNullable<FileSettings['kafka']>;

const DEFAULT_MIN_WAIT_MS = 50;
const DEFAULT_MAX_WAIT_MS = 5000;

export interface Provenance {
  readonly name: string;
  /** Where relative paths start. */
  readonly folder: string;
  readonly originOf: (line: number) => string;
}

export function resolveConfig(settings: FileSettings, root: Setting, from: Provenance): WeirConfig {
  const { kafka, schemaRegistry: registry, storage } = settings;
  const schemaRegistry = registry && resolveRegistry(registry, from.folder);
  return {
    origin: from.name,
    kafka: kafka && resolveKafka(kafka, from),
    schemaRegistry,
    storage: resolveStorage(
      storage,
      settings.pipelines.flatMap(({ table }) => table.location ?? []),
      from.folder,
    ),
    memoryLimitBytes: settings.memoryLimit,
    pipelines: settings.pipelines.map((each, index) =>
      resolvePipeline(each, root.at('pipelines', index), from, schemaRegistry),
    ),
  };
}

function resolveKafka(
  { brokers, clientId, sessionTimeout, ssl, sasl }: KafkaSettings,
  from: Provenance,
): KafkaConfig {
  return {
    brokers: brokers.flat(),
    clientId,
    sessionTimeoutMs: sessionTimeout,
    ssl: resolveTls(ssl, from.folder),
    sasl: sasl && resolveSasl(sasl),
  };
}

function resolveSasl(sasl: NonNullable<KafkaSettings['sasl']>): SaslConfig {
  const { mechanism, username, password, token, tokenUrl, scope, extensions, region } = sasl;
  if (mechanism === 'aws-msk-iam') return { mechanism, region };
  if (mechanism !== 'oauthbearer') return { mechanism, username: username!, password: password! };
  const client = { tokenUrl: tokenUrl!, clientId: username!, clientSecret: password!, scope };
  return { mechanism, source: token === undefined ? client : { token }, extensions: extensions ?? {} };
}

export function resolvePipeline(
  pipeline: PipelineSettings,
  setting: Setting,
  from: Provenance,
  registry: SourceConfig['registry'],
): PipelineConfig {
  const { name, source, write, flush, commit, vacuum, table } = pipeline;
  // S3 Tables compacts by itself, and two compactors undo each other's work.
  const isLeftToCatalog =
    table.catalog && isManagedCatalog(table.catalog) && !setting.at('compaction').isStated;
  const compaction = !isLeftToCatalog && pipeline.compaction;
  const transform = sourceText(setting.at('transform'), from);
  const drop = setting.at('drop').items.flatMap((item) => sourceText(item, from) ?? []);
  // A default gives way to the bound that is stated.
  const minWaitMs = commit.minWait ?? Math.min(DEFAULT_MIN_WAIT_MS, commit.maxWait ?? DEFAULT_MIN_WAIT_MS);
  return {
    name,
    origin: from.originOf(setting.line),
    source: source && {
      ...resolveSource(source, name, from, registry),
      explode: sourceText(setting.at('source', 'explode'), from),
    },
    files: {
      format: setting.at('source', 'format').text,
      onBadRecord: setting.at('onBadRecord').text,
      encoding: source?.encoding,
      csv: source?.csv,
    },
    table: resolveTable(pipeline.table, setting.at('table'), from),
    transform: transform && { path: resolvePath(transform.text, from.folder), origin: transform.origin },
    drop: drop.length > 0 ? drop : undefined,
    filter: sourceText(setting.at('filter'), from),
    checks: [...setting.at('checks').entries].map(([check, condition]) => ({
      name: check,
      condition: sourceText(condition, from)!,
    })),
    onBadRecord: pipeline.onBadRecord,
    deadLetters: { retentionMs: pipeline.deadLetters.retention },
    write: {
      mode: write.mode,
      key: write.key,
      orderBy: write.orderBy,
      deleteWhen: sourceText(setting.at('write', 'deleteWhen'), from),
      rememberDeletesForMs: write.rememberDeletesFor,
      afterSnapshot: write.afterSnapshot,
    },
    flush: { intervalMs: flush.interval, maxSizeBytes: flush.maxSize, maxRecords: flush.maxRecords },
    commit: {
      retries: commit.retries,
      minWaitMs,
      maxWaitMs: commit.maxWait ?? Math.max(DEFAULT_MAX_WAIT_MS, minWaitMs),
    },
    compaction: compaction && {
      everyMs: compaction.every,
      idleForMs: compaction.idleFor,
      targetFileSizeBytes: compaction.targetFileSize,
      zOrderBy: compaction.zOrderBy,
    },
    vacuum: vacuum && { everyMs: vacuum.every },
    iceberg: resolveIceberg(pipeline.iceberg),
  };
}

function resolveSource(
  source: NonNullable<PipelineSettings['source']>,
  pipelineName: string,
  { folder }: Provenance,
  registry: SourceConfig['registry'],
): SourceConfig {
  const schemaFile = (
    path: string | undefined,
    messageName: string | undefined,
  ): SourceConfig['schemaFile'] =>
    path === undefined ? undefined : { path: resolvePath(path, folder), messageName };
  return {
    topics: source.topic ? [source.topic] : (source.topics ?? []),
    pattern: source.pattern,
    exclude: source.exclude ?? [],
    groupId: source.groupId ?? defaultGroupId(pipelineName),
    format: source.format,
    envelope: source.envelope,
    keyFormat: source.keyFormat,
    schemaFile: schemaFile(source.schemaFile, source.messageName),
    keySchemaFile: schemaFile(source.keySchemaFile, source.keyMessageName),
    registry,
    startFrom: source.startFrom,
  };
}

function resolveTable(table: PipelineSettings['table'], setting: Setting, from: Provenance): TableConfig {
  const columns = [...setting.at('columns').entries].map(([name, column]) => ({
    name,
    type: sourceText(column, from) ?? sourceText(column.at('type'), from)!,
    from: sourceText(column.at('from'), from),
  }));
  return {
    format: table.format,
    location:
      table.location === undefined
        ? catalogLocation(table.name!)
        : resolveLocation(table.location, from.folder)!,
    name: table.name,
    catalog: table.catalog && resolveCatalog(table.catalog),
    columns: table.columns && columns,
    partitionBy: table.format === 'iceberg' ? partitionTermsOf(table.partitionBy) : table.partitionBy,
    timeZone: table.timeZone,
    timePartition: table.timePartition,
    sealAfterMs: table.sealAfter,
    unknownFields: table.unknownFields,
    maxColumns: table.maxColumns,
    widenUpToBytes: table.widenUpTo,
    properties: Object.fromEntries(table.properties ?? []),
    compression: table.compression ?? 'snappy',
    statedCompression: table.compression,
    expire: table.expire && { afterMs: table.expire.after, by: table.expire.by },
  };
}

function sourceText({ text, line, secrets, template }: Setting, from: Provenance): SourceText | undefined {
  return text === undefined
    ? undefined
    : {
        text: text.trim(),
        origin: from.originOf(line),
        ...(secrets && { secrets }),
        ...(template && { template: template.trim() }),
      };
}
