/**
 * Rules that span several settings. They read the file as written, not the schema's output, so that they
 * are reported together with mistakes of shape.
 */
import { didYouMean, type Mistake, mistakeAt, quote, quoteSetting } from './mistake.ts';
import { resolveLocation } from './paths.ts';
import type { Setting } from './setting.ts';
import { TOPIC_PLACEHOLDER } from './topics.ts';
import { parseDurationMs } from './units.ts';

type Mistakes = Generator<Mistake>;

const KAFKA_COLUMNS = ['_kafka_topic', '_kafka_partition', '_kafka_offset', '_kafka_timestamp', '_kafka_key'];
const DEBEZIUM_COLUMNS = ['_op', '_position'];

const TOPIC_SETTINGS = ['topic', 'topics', 'pattern'];
const UPSERT_SETTINGS = ['orderBy', 'deleteWhen', 'rememberDeletesFor', 'afterSnapshot'];

const LOG_STORE_SETTINGS = new Map([
  ['conditional-put', []],
  ['dynamodb', ['table', 'endpoint', 'region', 'scheme']],
  ['redis', ['url', 'acceptLostCommits']],
]);

const SASL_SETTINGS = ['username', 'password', 'token', 'tokenUrl', 'scope', 'extensions', 'region'];
const FORMAT_SETTINGS = [
  ['format', 'schemaFile', 'messageName'],
  ['keyFormat', 'keySchemaFile', 'keyMessageName'],
] as const;

export function* contradictions(root: Setting, folder: string): Mistakes {
  yield* notEmpty(root.at('kafka', 'brokers'));
  yield* saslRules(root.at('kafka', 'sasl'));
  yield* together(root.at('kafka', 'ssl'), 'cert', 'key');
  yield* together(root.at('schemaRegistry', 'ssl'), 'cert', 'key');
  yield* registrySignInRules(root.at('schemaRegistry'));
  yield* encryptionRules(root.at('storage', 's3'));
  yield* logStoreRules(root.at('storage', 'logStore'));
  const pipelines = root.at('pipelines').items;
  for (const pipeline of pipelines) {
    yield* pipelineRules(pipeline, root);
    yield* icebergNameRule(pipeline);
  }
  yield* rulesBetweenPipelines(pipelines, folder);
}

/** Those that also hold for a pipeline with one topic's overrides laid over it. */
export function* pipelineRules(pipeline: Setting, root: Setting): Mistakes {
  yield* sourceRules(pipeline.at('source'));
  yield* formatRules(pipeline.at('source'), root.at('schemaRegistry').isStated);
  yield* onlyTopicPlaceholder(pipeline.at('table', 'location'));
  yield* onlyTopicPlaceholder(pipeline.at('iceberg', 'table'));
  yield* columnRules(pipeline);
  yield* writeRules(pipeline.at('write'), pipeline.at('source'));
  yield* commitRules(pipeline.at('commit'));
  yield* icebergRules(pipeline);
}

interface SaslUse {
  readonly needs: readonly string[];
  readonly takes: readonly string[];
  readonly summary: string;
}

function saslUseOf(mechanism: string, sasl: Setting): SaslUse | undefined {
  if (/^(plain|scram-sha-(256|512))$/.test(mechanism)) {
    return { needs: ['username', 'password'], takes: [], summary: 'needs a username and a password' };
  }
  if (mechanism === 'aws-msk-iam')
    return { needs: [], takes: ['region'], summary: 'takes the AWS credential chain' };
  if (mechanism !== 'oauthbearer') return undefined;
  const summary =
    'needs either a token, or a tokenUrl with the client id as username and its secret as password';
  return sasl.at('token').isStated
    ? { needs: [], takes: ['token', 'extensions'], summary }
    : { needs: ['tokenUrl', 'username', 'password'], takes: ['scope', 'extensions'], summary };
}

function* saslRules(sasl: Setting): Mistakes {
  const mechanism = sasl.at('mechanism').text ?? 'scram-sha-512';
  const use = sasl.content instanceof Map ? saslUseOf(mechanism, sasl) : undefined;
  if (use === undefined) return;
  for (const name of SASL_SETTINGS) {
    const setting = sasl.at(name);
    if (use.needs.includes(name)) {
      if (!setting.isStated) yield mistakeAt(setting, `missing; ${mechanism} ${use.summary}`);
    } else if (setting.isStated && !use.takes.includes(name)) {
      yield mistakeAt(setting, `not used by ${mechanism}, which ${use.summary}`);
    }
  }
}

function* logStoreRules(logStore: Setting): Mistakes {
  const type = logStore.at('type').text ?? 'conditional-put';
  if (!LOG_STORE_SETTINGS.has(type)) return;
  for (const [owner, names] of LOG_STORE_SETTINGS) {
    const settings = names.map((name) => logStore.at(name));
    if (owner === type) {
      if (settings[0]?.isStated === false) yield mistakeAt(settings[0], `missing; type ${type} needs it`);
      continue;
    }
    for (const setting of settings) {
      if (setting.isStated)
        yield mistakeAt(setting, `applies only to type ${owner}, and the type is ${type}`);
    }
  }
}

function* sourceRules(source: Setting): Mistakes {
  const [first, ...others] = TOPIC_SETTINGS.filter((name) => source.at(name).isStated);
  for (const other of others) {
    yield mistakeAt(source.at(other), `cannot be used with ${first}; keep one of topic, topics and pattern`);
  }
  if (source.at('exclude').isStated && !source.at('pattern').isStated) {
    yield mistakeAt(source.at('exclude'), 'applies only with pattern');
  }
  const format = source.at('format');
  if (first && (format.text === 'csv' || format.text === 'parquet')) {
    yield mistakeAt(format, `${format.text} is for files, and this pipeline reads Kafka`);
  }
  yield* notEmpty(source.at('topics'));
  yield* noRepeats(source.at('topics').items, (topic) => topic.text);
}

/** A literal `${NAME}` had to be escaped to get here, so it is meant. */
function* onlyTopicPlaceholder(setting: Setting): Mistakes {
  const other = /(?<!\$)\{[^{}]*\}/.exec(setting.text?.replaceAll(TOPIC_PLACEHOLDER, '') ?? '')?.[0];
  if (other === undefined) return;
  const subject = setting.isExpanded ? 'its expanded value has a placeholder that' : quote(other);
  yield mistakeAt(
    setting,
    `${subject} is never filled in; the only placeholder is ${TOPIC_PLACEHOLDER}. To split rows by a field, use partitionBy`,
  );
}

function* columnRules(pipeline: Setting): Mistakes {
  const table = pipeline.at('table');
  const columns = table.at('columns');
  const partitionBy = table.at('partitionBy');
  const zOrderBy = pipeline.at('compaction', 'zOrderBy');
  const fold = (setting: Setting): string | undefined => setting.text?.toLowerCase();

  yield* notEmpty(columns);
  if (columns.entries.has('')) yield mistakeAt(columns, 'a column has no name');
  // Delta compares column names without regard to case.
  yield* noRepeats([...columns.entries.values()], (column) => String(column.path.at(-1)).toLowerCase());
  if (columns.entries.size > Number(table.at('maxColumns').text || Number.NaN)) {
    yield mistakeAt(table.at('maxColumns'), `less than the ${columns.entries.size} columns declared`);
  }

  const isDebezium = pipeline.at('source', 'envelope').text === 'debezium';
  const declared = [...columns.entries.keys(), ...KAFKA_COLUMNS, ...(isDebezium ? DEBEZIUM_COLUMNS : [])];
  const known = new Set(declared.map((name) => name.toLowerCase()));
  const mayGrow = table.at('unknownFields').text === 'add';
  const others = [zOrderBy, pipeline.at('write', 'key'), pipeline.at('write', 'orderBy')];
  for (const list of [partitionBy, table.at('timePartition'), ...others]) {
    yield* noRepeats(list.items, fold);
    if (columns.entries.size === 0 || (mayGrow && list !== partitionBy)) continue;
    for (const item of list.items) {
      const name = fold(item);
      // Outside partitionBy, a name may be a path into a struct.
      if (!name || known.has(name) || (list !== partitionBy && known.has(name.split('.')[0]!))) continue;
      yield mistakeAt(item, `${quoteSetting(item)} is not in table.columns${didYouMean(name, declared)}`);
    }
  }

  const partitionColumns = new Set(partitionBy.items.map(fold));
  for (const item of zOrderBy.items) {
    if (item.text && partitionColumns.has(fold(item))) {
      yield mistakeAt(item, `${quoteSetting(item)} is in partitionBy, so it has one value in each file`);
    }
  }
}

function* writeRules(write: Setting, source: Setting): Mistakes {
  const mode = write.at('mode').text ?? 'append';
  yield* notEmpty(write.at('key'));
  // With no topic, each `weir load --mode` may choose.
  if (!write.at('mode').isStated && !TOPIC_SETTINGS.some((name) => source.at(name).isStated)) return;
  if (mode === 'append' && write.at('key').items.length > 0) {
    yield mistakeAt(write.at('key'), 'has no effect when the mode is append; set mode to dedupe or upsert');
  }
  if (mode !== 'append' && mode !== 'dedupe') return;
  for (const setting of UPSERT_SETTINGS.map((name) => write.at(name))) {
    if (setting.items.length > 0) yield mistakeAt(setting, `needs mode upsert, and the mode is ${mode}`);
  }
}

function* icebergRules(pipeline: Setting): Mistakes {
  const iceberg = pipeline.at('iceberg');
  yield* together(iceberg, 'catalog', 'table');
  const [first, ...others] = ['token', 'oauth2', 'sigv4'].filter(
    (name) => iceberg.at('catalog', name).isStated,
  );
  for (const other of others) {
    yield mistakeAt(
      iceberg.at('catalog', other),
      `cannot be used with ${first}; keep one of token, oauth2 and sigv4`,
    );
  }
}

function* icebergNameRule(pipeline: Setting): Mistakes {
  const iceberg = pipeline.at('iceberg');
  const hasTopic = (setting: Setting): boolean | undefined => setting.text?.includes(TOPIC_PLACEHOLDER);
  if (hasTopic(pipeline.at('table', 'location')) && hasTopic(iceberg.at('table')) === false) {
    yield mistakeAt(iceberg.at('table'), `must hold ${TOPIC_PLACEHOLDER}, as table.location does`);
  }
}

function* commitRules(commit: Setting): Mistakes {
  const waitMs = (name: string): number => parseDurationMs(commit.at(name).text ?? '') ?? Number.NaN;
  if (waitMs('minWait') > waitMs('maxWait')) yield mistakeAt(commit.at('minWait'), 'longer than maxWait');
}

function* rulesBetweenPipelines(pipelines: readonly Setting[], folder: string): Mistakes {
  const owners = new Map<string, Setting>();
  const earlierOwner = (pipeline: Setting, ...claim: string[]): Setting | undefined => {
    const key = JSON.stringify(claim);
    if (!owners.has(key)) owners.set(key, pipeline);
    return owners.get(key) === pipeline ? undefined : owners.get(key);
  };
  for (const pipeline of pipelines) {
    const name = pipeline.at('name');
    if (!name.text) continue;
    const namesake = earlierOwner(pipeline, 'name', name.text);
    if (namesake) {
      yield mistakeAt(
        name,
        `${quoteSetting(name)} is also the name of the pipeline on line ${namesake.line}`,
      );
      continue;
    }
    const source = pipeline.at('source');
    const groupId = source.at('groupId');
    const rival = earlierOwner(pipeline, 'group', groupId.text || defaultGroupId(name.text));
    if (rival) {
      yield mistakeAt(groupId, `the pipeline on line ${rival.line} has the same group; each needs its own`);
    }
    const location = resolveLocation(pipeline.at('table', 'location').text ?? '', folder);
    for (const topic of [...source.at('topic').items, ...source.at('topics').items]) {
      const twin = location && topic.text && earlierOwner(pipeline, 'feed', location, topic.text);
      if (twin)
        yield mistakeAt(topic, `the pipeline on line ${twin.line} writes this topic to the same table`);
    }
  }
}

export function defaultGroupId(pipelineName: string): string {
  return `weir-${pipelineName}`;
}

function* registrySignInRules(registry: Setting): Mistakes {
  const has = (name: string): boolean => registry.at(name).isStated;
  yield* together(registry, 'username', 'password');
  if (has('token') && (has('username') || has('tokenUrl')))
    yield mistakeAt(registry.at('token'), 'cannot stand beside username or tokenUrl');
  else if (has('tokenUrl') && !has('username'))
    yield mistakeAt(registry.at('tokenUrl'), 'needs the client id as username, and its secret as password');
  if (has('scope') && !has('tokenUrl')) yield mistakeAt(registry.at('scope'), 'needs tokenUrl beside it');
}

function* encryptionRules(s3: Setting): Mistakes {
  if (s3.at('kmsKeyId').isStated && s3.at('serverSideEncryption').text === 'AES256')
    yield mistakeAt(s3.at('kmsKeyId'), 'needs serverSideEncryption to be aws:kms or aws:kms:dsse');
}

function* together(section: Setting, one: string, other: string): Mistakes {
  if (section.at(one).isStated === section.at(other).isStated) return;
  const [stated, missing] = section.at(one).isStated ? [one, other] : [other, one];
  yield mistakeAt(section.at(stated), `needs ${missing} beside it`);
}

function* notEmpty(setting: Setting): Mistakes {
  if (setting.isStated && setting.items.length + setting.entries.size === 0) {
    yield mistakeAt(setting, 'expected at least one entry');
  }
}

function* noRepeats(items: readonly Setting[], identify: (item: Setting) => string | undefined): Mistakes {
  const seen = new Map<string | undefined, Setting>();
  for (const item of items) {
    const identity = identify(item);
    const earlier = seen.get(identity);
    if (!earlier) seen.set(identity, item);
    else if (identity) yield mistakeAt(item, `the same name as ${earlier.name}`);
  }
}

/** A binary format needs a schema from somewhere, and a schema needs a format that has one. */
function* formatRules(source: Setting, hasRegistry: boolean): Mistakes {
  const valueFormat = source.at('format').text ?? 'json';
  for (const [formatName, fileName, messageName] of FORMAT_SETTINGS) {
    const stated = source.at(formatName);
    const format = stated.text ?? valueFormat;
    const file = source.at(fileName);
    if ((stated.text === 'avro' || stated.text === 'protobuf') && !hasRegistry && !file.isStated) {
      yield mistakeAt(stated, `${format} needs a schema; set schemaRegistry.url, or ${fileName}`);
    }
    if (file.isStated && !['json', 'avro', 'protobuf'].includes(format)) {
      yield mistakeAt(file, `applies only when ${formatName} is avro, protobuf or json`);
    } else if (format === 'json' && /\.(avsc|proto)$/i.test(file.text ?? '')) {
      yield mistakeAt(file, `is not a JSON Schema; set ${formatName} to avro or protobuf`);
    }
    if (source.at(messageName).isStated && !(file.isStated && format === 'protobuf')) {
      yield mistakeAt(source.at(messageName), `applies only with a Protobuf ${fileName}`);
    }
  }
  const envelope = source.at('envelope');
  if (envelope.text === 'connect' && (valueFormat !== 'json' || source.at('schemaFile').isStated)) {
    yield mistakeAt(
      envelope,
      'connect is JSON that holds its own schema, so it takes no other format and no schemaFile',
    );
  }
}
