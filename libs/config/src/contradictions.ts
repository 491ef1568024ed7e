/**
 * Rules that span several settings. They read the file as written, not the schema's output, so that they
 * are reported together with mistakes of shape.
 */

import { catalogLocation, catalogRules, oneSignIn } from './catalog-settings.ts';
import { didYouMean, type Mistakes, mistakeAt, quote, quoteSetting, together } from './mistake.ts';
import { parsePartitionTerm, partitionTermsOf } from './partition-terms.ts';
import { resolveLocation } from './paths.ts';
import { formatRules, registryRules } from './registry-settings.ts';
import type { Setting } from './setting.ts';
import { storageRules } from './storage-settings.ts';
import { TOPIC_PLACEHOLDER } from './topics.ts';
import { parseDurationMs } from './units.ts';

const KAFKA_COLUMNS = ['_kafka_topic', '_kafka_partition', '_kafka_offset', '_kafka_timestamp', '_kafka_key'];
const DEBEZIUM_COLUMNS = ['_op', '_position'];

const TOPIC_SETTINGS = ['topic', 'topics', 'pattern'];
const UPSERT_SETTINGS = ['orderBy', 'deleteWhen', 'rememberDeletesFor', 'afterSnapshot'];

const SASL_SETTINGS = ['username', 'password', 'token', 'tokenUrl', 'scope', 'extensions', 'region'];
export function* contradictions(root: Setting, folder: string): Mistakes {
  yield* notEmpty(root.at('kafka', 'brokers'));
  yield* saslRules(root.at('kafka', 'sasl'));
  yield* together(root.at('kafka', 'ssl'), 'cert', 'key');
  yield* registryRules(root.at('schemaRegistry'));
  yield* storageRules(root.at('storage'));
  const pipelines = root.at('pipelines').items;
  for (const pipeline of pipelines) {
    yield* pipelineRules(pipeline, root);
    yield* catalogNameRule(pipeline);
  }
  yield* rulesBetweenPipelines(pipelines, folder);
}

/** Those that also hold for a pipeline with one topic's overrides laid over it. */
export function* pipelineRules(pipeline: Setting, root: Setting): Mistakes {
  yield* sourceRules(pipeline.at('source'));
  yield* formatRules(pipeline.at('source'), root.at('schemaRegistry').isStated);
  yield* onlyTopicPlaceholder(pipeline.at('table', 'location'));
  yield* onlyTopicPlaceholder(pipeline.at('iceberg', 'table'));
  yield* onlyTopicPlaceholder(pipeline.at('table', 'name'));
  yield* catalogRules(pipeline.at('table'));
  yield* columnRules(pipeline);
  yield* writeRules(pipeline.at('write'), pipeline.at('source'));
  yield* reshapeRules(pipeline);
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
  const isSplit = pipeline.at('source', 'explode').isStated || pipeline.at('transform').isStated;
  const declared = [
    ...columns.entries.keys(),
    ...KAFKA_COLUMNS,
    ...(isSplit ? ['_kafka_item'] : []),
    ...(isDebezium ? DEBEZIUM_COLUMNS : []),
  ];
  const known = new Set(declared.map((name) => name.toLowerCase()));
  const mayGrow = table.at('unknownFields').text === 'add';
  const others = [zOrderBy, pipeline.at('write', 'key'), pipeline.at('write', 'orderBy')];
  const hasTransforms = partitionBy.items.some(
    ({ text = '' }) => text.includes('(') && !known.has(text.toLowerCase()),
  );
  const isIceberg = table.at('format').text === 'iceberg';
  for (const term of hasTransforms ? partitionTermsOf(partitionBy.items.map(({ text = '' }) => text)) : []) {
    const { column, transform } = parsePartitionTerm(term);
    if (!isIceberg && transform !== 'identity') {
      yield mistakeAt(
        partitionBy,
        'transforms are for format iceberg; a Delta table takes a column with a "from"',
      );
      return;
    }
    if (
      columns.entries.size > 0 &&
      ![column, column.split('.')[0]!].some((name) => known.has(name.toLowerCase()))
    )
      yield mistakeAt(partitionBy, `${quote(column)} is not in table.columns${didYouMean(column, declared)}`);
  }
  for (const list of [
    ...(hasTransforms ? [] : [partitionBy]),
    table.at('timePartition'),
    table.at('expire', 'by'),
    ...others,
  ]) {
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

function* reshapeRules(pipeline: Setting): Mistakes {
  const [source, write, transform] = [pipeline.at('source'), pipeline.at('write'), pipeline.at('transform')];
  const explode = source.at('explode');
  if (explode.isStated && transform.isStated)
    yield mistakeAt(explode, 'cannot be used with transform; have the function return an array');
  for (const setting of [explode, transform].filter(({ isStated }) => isStated)) {
    if (source.at('envelope').text === 'debezium')
      yield mistakeAt(
        setting,
        'cannot be used with envelope debezium, where each event must be one row; leave out the envelope',
      );
  }
  for (const setting of [explode, pipeline.at('drop')].filter(({ items }) => items.length > 0)) {
    if (source.at('format').text === 'raw' && !transform.isStated)
      yield mistakeAt(setting, 'cannot be used with format raw, whose messages have no fields');
  }
  if (explode.isStated && /^(dedupe|upsert)$/.test(write.at('mode').text ?? '') && !write.at('key').isStated)
    yield mistakeAt(explode, "needs write.key in this mode, since all of a record's rows have one Kafka key");
}

function* icebergRules(pipeline: Setting): Mistakes {
  const iceberg = pipeline.at('iceberg');
  if (
    iceberg.isStated &&
    !/^false$/i.test(iceberg.text ?? '') &&
    pipeline.at('table', 'format').text === 'iceberg'
  )
    yield mistakeAt(iceberg, 'publishes a view of a Delta table, and table.format is iceberg already');
  yield* together(iceberg, 'catalog', 'table');
  yield* oneSignIn(iceberg.at('catalog'));
}

function* catalogNameRule(pipeline: Setting): Mistakes {
  const hasTopic = (setting: Setting): boolean | undefined => setting.text?.includes(TOPIC_PLACEHOLDER);
  for (const name of [pipeline.at('iceberg', 'table'), pipeline.at('table', 'name')]) {
    if (hasTopic(pipeline.at('table', 'location')) && hasTopic(name) === false)
      yield mistakeAt(name, `must hold ${TOPIC_PLACEHOLDER}, as table.location does`);
  }
  const table = pipeline.at('table');
  const name = table.at('name');
  if (table.at('format').text !== 'iceberg' || !hasTopic(name)) return;
  if (hasTopic(table.at('location')) === false)
    yield mistakeAt(table.at('location'), `must hold ${TOPIC_PLACEHOLDER}, as table.name does`);
  // Such a pipeline's tables are found by listing one namespace.
  if (pipeline.at('source', 'pattern').isStated && /\{topic\}.*\./.test(name.text!))
    yield mistakeAt(name, `with source.pattern, ${TOPIC_PLACEHOLDER} must be in the last part`);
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
    const table = pipeline.at('table');
    const tableName = table.at('name').text;
    const location =
      resolveLocation(table.at('location').text ?? '', folder) ?? (tableName && catalogLocation(tableName));
    const sharer = location && earlierOwner(pipeline, 'table', location);
    if (sharer && addressOf(sharer.at('table')) !== addressOf(table))
      yield mistakeAt(
        table,
        `the pipeline on line ${sharer.line} has this table with another format, name or catalog`,
      );
    for (const topic of [...source.at('topic').items, ...source.at('topics').items]) {
      const twin = location && topic.text && earlierOwner(pipeline, 'feed', location, topic.text);
      if (twin)
        yield mistakeAt(topic, `the pipeline on line ${twin.line} writes this topic to the same table`);
    }
  }
}

/** What decides where a table's commits go. */
function addressOf(table: Setting): string {
  const parts = [table.at('name'), table.at('catalog', 'uri'), table.at('catalog', 'warehouse')];
  return table.at('format').text === 'iceberg' ? JSON.stringify(parts.map(({ text }) => text)) : 'delta';
}

export function defaultGroupId(pipelineName: string): string {
  return `weir-${pipelineName}`;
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
