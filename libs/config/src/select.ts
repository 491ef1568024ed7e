/** What a command needs from a config in which nearly everything is optional. */
import { WeirError } from '@weir/runtime';
import type { KafkaConfig, PipelineConfig, SourceConfig, WeirConfig } from './config.ts';
import { didYouMean, quote } from './mistake.ts';
import { hasTablePerTopic, pipelineForTopic, readsTopic, selectorOf } from './topics.ts';

const TOPIC_NAME = /^(?!\.\.?$)[\w.-]+$/;

/** The named pipeline, or all of them. Never empty. */
export function selectPipelines(config: WeirConfig, name?: string): readonly PipelineConfig[] {
  if (config.pipelines.length === 0) {
    throw new WeirError('usage', 'no_pipelines', `${config.origin} has no pipelines`, {
      hint: 'Add "pipelines:", a list of entries with name, source.topic and table.location.',
    });
  }
  if (name === undefined) return config.pipelines;
  const selected = config.pipelines.flatMap((pipeline) => selectedPart(pipeline, name) ?? []);
  if (selected.length > 0) return selected;
  const owner = config.pipelines.find((each) => hasTablePerTopic(each) && name.startsWith(`${each.name}/`));
  if (owner) {
    const message = `Pipeline ${owner.name} does not read the topic ${quote(name.slice(owner.name.length + 1))}`;
    throw new WeirError('usage', 'unknown_pipeline', message, { hint: "Give the topic's whole name." });
  }
  const names = config.pipelines.map((pipeline) => pipeline.name);
  const message = `${config.origin} has no pipeline named ${quote(name)}${didYouMean(name, names)}`;
  throw new WeirError('usage', 'unknown_pipeline', message, { hint: `Its pipelines: ${names.join(', ')}.` });
}

/** `NAME/TOPIC` selects one table of a pipeline that has a table for each topic. */
function selectedPart(pipeline: PipelineConfig, selector: string): PipelineConfig | undefined {
  if (pipeline.name === selector || selectorOf(pipeline) === selector) return pipeline;
  const topic = selector.slice(pipeline.name.length + 1);
  const isOwnTopic =
    selector.startsWith(`${pipeline.name}/`) &&
    TOPIC_NAME.test(topic) &&
    hasTablePerTopic(pipeline) &&
    readsTopic(pipeline.source!, topic);
  return isOwnTopic ? pipelineForTopic(pipeline, topic) : undefined;
}

export function requireKafka(config: WeirConfig): KafkaConfig {
  if (config.kafka) return config.kafka;
  const message = `This command needs Kafka, and ${config.origin} has no kafka section`;
  throw new WeirError('usage', 'no_kafka', message, {
    hint: 'Add "kafka: {brokers: HOST:PORT}".',
  });
}

export function readsKafka({ source }: PipelineConfig): boolean {
  return source !== undefined && (source.topics.length > 0 || source.pattern !== undefined);
}

export function requireSource(pipeline: PipelineConfig): SourceConfig {
  if (pipeline.source && readsKafka(pipeline)) return pipeline.source;
  const message = `${pipeline.origin}: this command needs a topic, and pipeline ${pipeline.name} has none`;
  throw new WeirError('usage', 'no_topic', message, {
    hint: 'Add "source: {topic: NAME}", or choose another pipeline with -p.',
  });
}

/** The named pipeline, or all that read Kafka. Pipelines that only load files are passed over. */
export function topicPipelines(config: WeirConfig, name: string | undefined): readonly PipelineConfig[] {
  const selected = selectPipelines(config, name);
  if (!selected.some(readsKafka)) requireSource(selected[0]!);
  return selected.filter(readsKafka);
}
