/** The shape of weir.yaml, with its defaults. Rules that span several settings are in contradictions.ts. */
import * as z from 'zod';
import { catalogSchema } from './catalog-settings.ts';
import type { StartFrom } from './config.ts';
import { csvSchema, encodingSchema } from './file-settings.ts';
import { icebergSetting, qualifiedName } from './iceberg-settings.ts';
import { LOCATION_FORMS, resolveLocation } from './paths.ts';
import { registrySchema } from './registry-settings.ts';
import {
  choice,
  count,
  credential,
  duration,
  httpUrl,
  matching,
  named,
  oneOrMany,
  positiveDuration,
  SENSITIVE,
  section,
  size,
  sizeOrZero,
  text,
  toEditorSchema,
  unlessItThrows,
  value,
} from './schema-parts.ts';
import { storageSchema } from './storage-settings.ts';
import { sslSchema } from './tls-settings.ts';
import { parseBoolean, parseTimeMs } from './units.ts';

function parseBrokers(list: string): string[] | undefined {
  const brokers = list.split(',').flatMap((broker) => broker.trim() || []);
  const isValid = (broker: string): boolean => {
    const port = Number(/^(?:[\w.-]+|\[[\da-f:.]+\]):(\d+)$/i.exec(broker)?.[1]);
    return port >= 1 && port <= 65535;
  };
  return brokers.length > 0 && brokers.every(isValid) ? brokers : undefined;
}

function parseStartFrom(input: string): StartFrom | undefined {
  if (input === 'earliest' || input === 'latest') return input;
  const timeMs = parseTimeMs(input);
  return timeMs === undefined ? undefined : { timeMs };
}

const columnName = text('a column name');
const columnNames = oneOrMany(columnName, 'a list of column names');
const columnType = text('a type, like string, long not null or decimal(12,2)');
const expression = text("an expression, like event <> 'heartbeat'");
const topic = matching('a topic name: letters, digits, ".", "_" and "-"', /^(?!\.\.?$)[\w.-]{1,249}$/);
const pattern = value(
  'a regular expression',
  unlessItThrows((input) => input !== '' && new RegExp(input)),
);
const timeZone = value(
  'a time zone, like UTC or Europe/Paris',
  // Loading the zone data takes tens of milliseconds, which most configs need not pay.
  unlessItThrows((input) => input === 'UTC' || new Intl.DateTimeFormat('en', { timeZone: input })),
);
const off = value(
  'false, or a map of settings',
  (input) => (parseBoolean(input) === false ? false : undefined),
  {
    editorForm: { const: false },
  },
);

const brokers = value('host:port, like localhost:9092', parseBrokers, SENSITIVE);

const kafka = section({
  brokers: oneOrMany(brokers, 'host:port, comma-separated or as a list'),
  clientId: text('a name for brokers to know this client by').prefault('weir'),
  sessionTimeout: positiveDuration.prefault('30s'),
  ssl: sslSchema.optional(),
  sasl: section({
    mechanism: choice('scram-sha-512', 'scram-sha-256', 'plain', 'oauthbearer', 'aws-msk-iam').prefault(
      'scram-sha-512',
    ),
    username: credential.optional(),
    password: credential.optional(),
    token: credential.optional(),
    tokenUrl: httpUrl.optional(),
    scope: text('an OAuth scope').optional(),
    extensions: z.record(z.string().regex(/^[A-Za-z]+$/), text('text that is not empty')).optional(),
    region: text('an AWS region').optional(),
  }).optional(),
});

const source = section({
  topic: topic.optional(),
  topics: oneOrMany(topic, 'a list of topic names').optional(),
  pattern: pattern.optional(),
  exclude: oneOrMany(pattern, 'a list of regular expressions').optional(),
  groupId: text('the name of a consumer group').optional(),
  format: choice('json', 'avro', 'protobuf', 'raw', 'csv', 'parquet').prefault('json'),
  envelope: choice('none', 'debezium', 'connect').prefault('none'),
  explode: text('the path of an array, like Records or a.b.c').optional(),
  schemaFile: text('the path of a schema file').optional(),
  messageName: text('the name of a Protobuf message').optional(),
  keyFormat: choice('json', 'avro', 'protobuf', 'raw').optional(),
  keySchemaFile: text('the path of a schema file').optional(),
  keyMessageName: text('the name of a Protobuf message').optional(),
  startFrom: value('earliest, latest or an ISO time like 2026-03-01T00:00:00Z', parseStartFrom, {
    choices: ['earliest', 'latest'],
  }).optional(),
  encoding: encodingSchema.optional(),
  csv: csvSchema.optional(),
});

const column = z.union([columnType, section({ type: columnType, from: expression.optional() })], {
  error: 'a type like string, or a map of type and from',
});

const table = section({
  format: choice('delta', 'iceberg').prefault('delta'),
  location: value(LOCATION_FORMS, (input) => resolveLocation(input, '.') && input, SENSITIVE).optional(),
  name: qualifiedName.optional(),
  catalog: catalogSchema.optional(),
  columns: named(column, 'a map of "name: type"').optional(),
  partitionBy: columnNames.prefault([]),
  timeZone: timeZone.prefault('UTC'),
  timePartition: columnName.optional(),
  sealAfter: duration.prefault('1h'),
  unknownFields: choice('rescue', 'add', 'ignore', 'reject').optional(),
  maxColumns: count(1).prefault('1000'),
  widenUpTo: sizeOrZero.prefault('1GiB'),
  properties: named(
    value('text', (input) => input),
    'a map of "property: value"',
  ).optional(),
  compression: choice('snappy', 'zstd').optional(),
  expire: section({ after: positiveDuration, by: columnName }).optional(),
});

const compaction = section({
  every: positiveDuration.prefault('5m'),
  idleFor: duration.prefault('10m'),
  targetFileSize: size.prefault('256MiB'),
  zOrderBy: columnNames.prefault([]),
});

const pipeline = section({
  name: matching(
    'a DNS label: up to 63 lower-case letters, digits and inner hyphens',
    /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/,
  ),
  source: source.optional(),
  table,
  transform: text('the path of a JavaScript module').optional(),
  drop: oneOrMany(text('the path of a field, like card.number'), 'a list of fields').optional(),
  filter: expression.optional(),
  checks: named(expression, 'a map of "name: condition"').optional(),
  onBadRecord: choice('dead-letter', 'stop').prefault('dead-letter'),
  deadLetters: section({ retention: positiveDuration.optional() }).prefault({}),
  write: section({
    mode: choice('append', 'dedupe', 'upsert').prefault('append'),
    key: columnNames.optional(),
    orderBy: columnNames.prefault([]),
    deleteWhen: expression.optional(),
    rememberDeletesFor: positiveDuration.prefault('7d'),
    afterSnapshot: choice('stop', 'remove', 'keep').prefault('stop'),
  }).prefault({}),
  flush: section({
    interval: positiveDuration.prefault('10s'),
    maxSize: size.prefault('64MiB'),
    maxRecords: count(1).optional(),
  }).prefault({}),
  commit: section({
    retries: count(0).prefault('50'),
    minWait: positiveDuration.optional(),
    maxWait: positiveDuration.optional(),
  }).prefault({}),
  compaction: z.union([off, compaction], { error: 'false, or a map of settings' }).prefault({}),
  vacuum: z
    .union([off, section({ every: positiveDuration.prefault('24h') })], {
      error: 'false, or a map of settings',
    })
    .optional(),
  iceberg: icebergSetting.optional(),
  // Each is checked once it is laid over the pipeline.
  overrides: named(named(z.unknown(), 'a map of settings'), 'a map of "topic: settings"').optional(),
});

const file = section({
  kafka: kafka.optional(),
  schemaRegistry: registrySchema.optional(),
  storage: storageSchema.prefault({}),
  memoryLimit: size.optional(),
  pipelines: z.array(pipeline, { error: 'a list of pipelines, each starting with "- name:"' }).prefault([]),
});

export type FileSettings = z.output<typeof file>;
export type PipelineSettings = z.output<typeof pipeline>;
export const pipelineSchema: z.ZodType<PipelineSettings> = pipeline;
export const fileSchema: z.ZodType<FileSettings> = file;

/** What weir.schema.json holds. */
export function editorSchema(): Record<string, unknown> {
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'weir.yaml',
    ...toEditorSchema(file),
    patternProperties: { '^x-': {} },
  };
}
