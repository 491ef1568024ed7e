import { didYouMean, parseConfig, requireKafka, type WeirConfig } from '@weir/config';
import { WeirError } from '@weir/runtime';
import { holdsSchemaChanges, inspectEvents } from '../check/connector-advice.ts';
import { detectFormat } from '../check/detect-format.ts';
import { eventTimeField, previewRows, tableToCreate } from '../check/preview-rows.ts';
import { sampleTopics } from '../check/sample.ts';
import { type CallOptions, withSystem } from '../system.ts';
import { prefixOf, surveyDatabase, type TopicSample, topicsUnder } from './database.ts';
import { starterConfig } from './starter-config.ts';

export interface InitOptions extends CallOptions {
  readonly brokers?: string;
  readonly topic: string;
  readonly table: string;
  readonly schemaRegistry?: string;
}

/** Samples a topic, and gives the text of a first config for it. Without `brokers`, Kafka is the config's. */
export async function init(stated: WeirConfig | undefined, options: InitOptions): Promise<string> {
  const own = parseConfig(starterConfig(options), { path: 'the command line' });
  const base = options.brokers === undefined ? stated : own;
  if (base === undefined)
    throw new WeirError(
      'usage',
      'missing_flags',
      'Give --brokers, or -c with a config that has a kafka section',
    );
  const registry = own.schemaRegistry ?? base.schemaRegistry;
  return withSystem(undefined, options, 'read', async ({ env, retry, connect }) => {
    const cluster = connect(requireKafka(base));
    const sample = async (topic: string): Promise<TopicSample> => {
      const { slices } = await sampleTopics(
        cluster,
        await retry(() => cluster.describeTopics([topic])),
        retry,
      );
      return {
        slices,
        ...(await retry(() => detectFormat(slices, registry && env.openRegistry?.(registry)))),
      };
    };
    const names = await retry(() => cluster.listTopicNames());
    const {
      prefix,
      first: { slices, ...detected },
    } = await findSubject(options.topic, names, sample);
    const pipeline = own.pipelines[0]!;
    const config = { ...pipeline, source: { ...pipeline.source!, ...detected, registry } };
    const preview = await previewRows({ config, env, retry }, tableToCreate(config), slices, Infinity);
    if (preview.firstBadRecord !== undefined) {
      env.logger.warn(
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
    for (const warning of found.warnings) env.logger.warn(warning);
    return starterConfig(options, { ...detected, ...found });
  });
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
