/** Shows or changes the offsets that a config's tables hold. A change is to one pipeline and one table. */
import {
  hasTablePerTopic,
  type PipelineConfig,
  pipelineForTopic,
  readsTopic,
  requireKafka,
  requireSource,
  selectorOf,
  selectPipelines,
  type WeirConfig,
} from '@weir/config';
import { type KafkaCluster, type OffsetSpan, type TopicPartition, topicNamesOf } from '@weir/kafka';
import {
  isRetired,
  type Ledger,
  operatorRanges,
  partitionEntry,
  registeredPartitions,
  timeOf,
} from '@weir/ledger';
import { isoTime, WeirError } from '@weir/runtime';
import { openTablePair, READING_RETRY, withConcreteTables } from '@weir/sink';
import type { Retry, Table } from '@weir/table';
import { type AdoptReport, adoptFormerName, adoptOffsets, type FormerWriter } from '../adopt/adopt.ts';
import { assertNotAborted, badFlag, type CallOptions, type System, withSystem } from '../system.ts';
import { confirmOffsets, retireTopic } from './repairs.ts';
import { type ResetReport, type ResetTarget, resetOffsets } from './reset.ts';

export interface TopicOptions extends CallOptions {
  /** Needed if the pipeline has a table for each topic. */
  readonly topic?: string | undefined;
}

export interface ResetOptions extends TopicOptions {
  readonly to: ResetTarget;
  /** Allow going back, which repeats rows. */
  readonly allowDuplicates?: boolean | undefined;
  /** Without it, the change is only reported. */
  readonly execute?: boolean | undefined;
}

export interface AdoptOptions extends TopicOptions {
  /** `kafka-delta-ingest:APP_ID`, `spark:CHECKPOINT` or `weir:OLD_NAME`. */
  readonly from: string;
  /** For partitions that kafka-delta-ingest never wrote. */
  readonly unread?: 'earliest' | 'latest' | undefined;
  readonly execute?: boolean | undefined;
}

export interface PipelineOffsets {
  readonly pipeline: string;
  readonly location: string;
  readonly version: number | null;
  readonly partitions: readonly PartitionOffsets[];
}

type OfPipeline<T> = T & { readonly pipeline: string };

interface Subject extends System {
  readonly pipeline: PipelineConfig;
  readonly table: Table;
  /** With the stated topic, or all of the pipeline's. */
  openKafka(): Promise<{ cluster: KafkaCluster; topics: readonly string[]; retry: Retry }>;
}

export function showOffsets(
  config: WeirConfig,
  options: CallOptions = {},
): Promise<{ readonly pipelines: readonly PipelineOffsets[] }> {
  return withSystem(config, options, 'read', async ({ env }) => {
    const pipelines: PipelineOffsets[] = [];
    for (const pipeline of await withConcreteTables(selectPipelines(config, options.pipeline), env)) {
      const { location } = pipeline.table;
      const snapshot = await openTablePair(env, location).main.load();
      const partitions = snapshot ? describeOffsets(snapshot.txns, pipeline.name) : [];
      pipelines.push({
        pipeline: selectorOf(pipeline),
        location,
        version: snapshot?.version ?? null,
        partitions,
      });
    }
    return { pipelines };
  });
}

export function reset(config: WeirConfig, options: ResetOptions): Promise<OfPipeline<ResetReport>> {
  const { to, allowDuplicates = false, execute = false } = options;
  return change(config, options, async ({ table, pipeline, openKafka }) => {
    const kafka = await openKafka();
    if (typeof to === 'object' && 'offsets' in to && kafka.topics.length > 1) {
      throw new WeirError('usage', 'ambiguous_topic', `Pipeline ${pipeline.name} reads several topics`, {
        hint: 'Say with --topic whose partition this is.',
      });
    }
    return resetOffsets({ ...kafka, table, pipeline: pipeline.name, to, allowDuplicates, execute });
  });
}

export async function adopt(config: WeirConfig, options: AdoptOptions): Promise<OfPipeline<AdoptReport>> {
  const { unread, execute = false } = options;
  const [, kind, name] = /^(kafka-delta-ingest|spark|weir):(.+)$/s.exec(options.from) ?? [];
  if (name === undefined) {
    const expected = 'kafka-delta-ingest:APP_ID, spark:CHECKPOINT or weir:OLD_NAME';
    throw badFlag('bad_writer', '--from', options.from, expected);
  }
  return change(config, options, async ({ env, table, pipeline, openKafka }) => {
    const request = { table, pipeline: pipeline.name, execute };
    if (kind === 'weir') return adoptFormerName({ ...request, formerName: name });
    const from: FormerWriter =
      kind === 'spark'
        ? { kind, checkpoint: env.openTable(name, { retry: READING_RETRY, logger: env.logger }).store }
        : { kind: 'kafka-delta-ingest', appId: name };
    return adoptOffsets({ ...request, ...(await openKafka()), from, unread });
  });
}

export function confirm(
  config: WeirConfig,
  options: TopicOptions = {},
): Promise<OfPipeline<{ readonly version: number | null }>> {
  return change(config, options, ({ table, pipeline }) => confirmOffsets(table, pipeline.name));
}

export function retire(
  config: WeirConfig,
  options: CallOptions & { readonly topic: string },
): Promise<OfPipeline<{ readonly topic: string; readonly version: number | null }>> {
  const { topic } = options;
  return change(config, options, async ({ env, table, pipeline }) => {
    const { version } = await retireTopic(table, pipeline.name, topic);
    if (pipeline.source && readsTopic(pipeline.source, topic))
      env.logger.warn(
        `The config still reads ${topic}: an ingester that finds it in Kafka will bring it back`,
      );
    return { topic, version };
  });
}

function change<T extends object>(
  config: WeirConfig,
  options: TopicOptions,
  work: (subject: Subject) => Promise<T>,
): Promise<OfPipeline<T>> {
  const { topic } = options;
  return withSystem(config, options, 'write', async (system) => {
    const { env, signal, retry } = system;
    assertNotAborted(signal);
    const pipeline = onePipeline(selectPipelines(config, options.pipeline), topic);
    const table = env.openTable(pipeline.table.location, system.access(pipeline.commit));
    const openKafka: Subject['openKafka'] = async () => {
      const source = requireSource(pipeline);
      if (topic !== undefined && !readsTopic(source, topic)) {
        const message = `Pipeline ${pipeline.name} does not read topic ${topic}`;
        throw new WeirError('usage', 'unknown_topic', message);
      }
      const cluster = system.connect(requireKafka(config));
      return {
        cluster,
        retry,
        topics: topic === undefined ? await retry(() => topicNamesOf(source, cluster)) : [topic],
      };
    };
    const report = await work({ ...system, pipeline, table, openKafka });
    await table.idle();
    return { pipeline: pipeline.name, ...report };
  });
}

function onePipeline(selected: readonly PipelineConfig[], topic: string | undefined): PipelineConfig {
  const readers = selected.filter(({ source }) => source && topic !== undefined && readsTopic(source, topic));
  const candidates = readers.length > 0 ? readers : selected;
  const [pipeline] = candidates;
  if (pipeline === undefined || candidates.length > 1) {
    throw new WeirError('usage', 'ambiguous_pipeline', 'This command changes one pipeline at a time', {
      hint: `Choose with -p: ${candidates.map(({ name }) => name).join(', ')}.`,
    });
  }
  if (!hasTablePerTopic(pipeline)) return pipeline;
  if (topic !== undefined) return pipelineForTopic(pipeline, topic);
  throw new WeirError('usage', 'ambiguous_topic', `Pipeline ${pipeline.name} has a table for each topic`, {
    hint: 'Choose one with --topic.',
  });
}

export interface PartitionOffsets extends TopicPartition {
  /** The first offset that the pipeline answers for. */
  readonly startOffset: bigint;
  readonly nextOffset: bigint;
  readonly completeThrough: string | null;
  readonly retired: boolean;
  readonly skipped: readonly OffsetSpan[];
  readonly repeated: readonly OffsetSpan[];
}

/** All that the table records about each of a pipeline's partitions. */
export function describeOffsets(txns: Ledger, pipeline: string): PartitionOffsets[] {
  return registeredPartitions(txns, pipeline).map(({ topic, partition, nextOffset }) => {
    const at = { topic, partition };
    return {
      ...at,
      startOffset: txns.get(partitionEntry(pipeline, at, 'start')) ?? 0n,
      nextOffset,
      completeThrough: isoTime(timeOf(txns, pipeline, at)),
      retired: isRetired(txns, pipeline, topic),
      skipped: operatorRanges(txns, pipeline, at, 'skip'),
      repeated: operatorRanges(txns, pipeline, at, 'repeat'),
    };
  });
}
