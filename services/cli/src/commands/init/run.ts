import { didYouMean, parseConfig, requireKafka, type SchemaRegistryConfig } from '@weir/config';
import {
  detectFormat,
  eventTimeField,
  holdsSchemaChanges,
  inspectEvents,
  previewRows,
  type Retry,
  sampleTopics,
  tableToCreate,
} from '@weir/operations';
import { retryTransient, WeirError } from '@weir/runtime';
import { systemEnvironment } from '../../environment.ts';
import { connectKafka } from '../../kafka-connection.ts';
import { READING_RETRY } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';
import { prefixOf, surveyDatabase, type TopicSample, topicsUnder } from './database.ts';
import { starterConfig } from './starter-config.ts';

export interface InitOptions {
  readonly brokers?: string;
  readonly topic: string;
  readonly table: string;
  readonly schemaRegistry?: string;
}

export async function init(shell: Shell, options: InitOptions): Promise<void> {
  const own = parseConfig(starterConfig(options), { path: 'the command line' });
  const base = options.brokers === undefined ? await baseConfig(shell) : own;
  const registry: SchemaRegistryConfig | undefined = own.schemaRegistry ?? base.schemaRegistry;
  const env = systemEnvironment(undefined, shell);
  const retry: Retry = (request) => retryTransient({ ...env, policy: READING_RETRY }, request);

  const cluster = connectKafka(requireKafka(base));
  const sample = async (topic: string): Promise<TopicSample> => {
    const { slices } = await sampleTopics(cluster, await retry(() => cluster.describeTopics([topic])), retry);
    return { slices, ...(await retry(() => detectFormat(slices, registry && env.openRegistry?.(registry)))) };
  };
  try {
    const names = await retry(() => cluster.listTopicNames());
    const {
      prefix,
      first: { slices, ...detected },
    } = await findSubject(options.topic, names, sample);
    const pipeline = own.pipelines[0]!;
    const config = { ...pipeline, source: { ...pipeline.source!, ...detected, registry } };
    const preview = await previewRows({ config, env, retry }, tableToCreate(config), slices, Infinity);
    if (preview.firstBadRecord !== undefined) {
      shell.logger.warn(
        `${preview.counts.deadLetters} of the sampled records are bad; the first: ${preview.firstBadRecord.fault.message}`,
      );
    }
    const topics = prefix === undefined ? [options.topic] : topicsUnder(prefix, names);
    const found =
      detected.envelope === 'debezium'
        ? await surveyDatabase(prefix, topics, config, sample)
        : {
            warnings: (await inspectEvents(slices, config)).warnings,
            fieldNames: preview.fields.map(({ name }) => name),
            timeField: eventTimeField(preview),
          };
    for (const warning of found.warnings) shell.logger.warn(warning);
    shell.print(starterConfig(options, { ...detected, ...found }).trimEnd());
  } finally {
    cluster.close();
  }
}

/** `--topic` names a topic or a connector's prefix. With MySQL, the prefix is also a topic, of schema changes. */
async function findSubject(
  name: string,
  names: readonly string[],
  sample: (topic: string) => Promise<TopicSample>,
): Promise<{ prefix: string | undefined; first: TopicSample }> {
  const own = names.includes(name) ? await sample(name) : undefined;
  if (own && !(await holdsSchemaChanges(own.slices))) return { prefix: prefixOf(name), first: own };
  for (const topic of topicsUnder(name, names)) {
    const first = await sample(topic);
    if (first.envelope === 'debezium') return { prefix: name, first };
  }
  if (own) return { prefix: undefined, first: own };
  throw new WeirError('usage', 'no_such_topic', `Topic ${name} does not exist${didYouMean(name, names)}`);
}

async function baseConfig(shell: Shell): ReturnType<Shell['config']> {
  const config = await shell.optionalConfig();
  if (config !== undefined) return config;
  throw new WeirError(
    'usage',
    'missing_flags',
    'Give --brokers, or -c with a config that has a kafka section',
  );
}
