/** Which topics a pipeline reads, and the table of each when its location holds `{topic}`. */
import { WeirError } from '@weir/runtime';
import type { PipelineConfig, SourceConfig } from './config.ts';

export const TOPIC_PLACEHOLDER = '{topic}';

export function readsTopic({ topics, pattern, exclude }: SourceConfig, name: string): boolean {
  if (pattern === undefined) return topics.includes(name);
  const matches = (expression: string): boolean => new RegExp(`^(?:${expression})$`).test(name);
  return matches(pattern) && !exclude.some(matches);
}

export function hasTablePerTopic(pipeline: PipelineConfig): boolean {
  return pipeline.table.location.includes(TOPIC_PLACEHOLDER);
}

/** The ordinary pipeline that takes one topic to its table. It keeps the name, so offsets are filed alike. */
export function pipelineForTopic(pipeline: PipelineConfig, topic: string): PipelineConfig {
  const own = pipeline.overrides?.find((each) => each.topic === topic)?.pipeline ?? pipeline;
  return {
    ...own,
    overrides: undefined,
    tableTopic: topic,
    source: { ...own.source!, topics: [topic], pattern: undefined, exclude: [] },
    table: {
      ...own.table,
      location: own.table.location.replaceAll(TOPIC_PLACEHOLDER, topic),
      name: own.table.name && nameForTopic(own.table.name, topic),
    },
  };
}

/** A dot would start another level of the namespace. */
export function nameForTopic(name: string, topic: string): string {
  return name.replaceAll(TOPIC_PLACEHOLDER, topic.replaceAll('.', '_'));
}

/** The pipeline and each of its overrides, for asking whether any of its tables may have a setting. */
export function variantsOf(pipeline: PipelineConfig): PipelineConfig[] {
  return [pipeline, ...(pipeline.overrides ?? []).map((each) => each.pipeline)];
}

/** Adds to the hint of one table among many how to follow it without touching the others. */
export function aimedAtTable(error: WeirError, pipeline: PipelineConfig): WeirError {
  if (pipeline.tableTopic === undefined || error.hint === undefined || error.kind === 'transient')
    return error;
  const aim = `For this table alone, commands take -p ${selectorOf(pipeline)}, and settings go under overrides: ${pipeline.tableTopic}.`;
  // The aim comes first, as a hint may end in a command to copy.
  return new WeirError(error.kind, error.code, error.message, {
    hint: `${aim} ${error.hint}`,
    cause: error.cause,
  });
}

/** What `-p` takes to select it: `NAME`, or `NAME/TOPIC` for one table of many. */
export function selectorOf({ name, tableTopic }: PipelineConfig): string {
  return tableTopic === undefined ? name : `${name}/${tableTopic}`;
}

/** Where the tables of a pipeline lie, for finding them without Kafka. */
export interface TableFolders {
  readonly parent: string;
  /** The topic whose table would be in this folder of `parent`, if the pipeline reads it. */
  topicOf(folder: string): string | undefined;
}

export function tableFoldersOf(pipeline: PipelineConfig): TableFolders {
  const segments = pipeline.table.location.split('/');
  const index = segments.findIndex((segment) => segment.includes(TOPIC_PLACEHOLDER));
  const parts = segments[index]!.split(TOPIC_PLACEHOLDER);
  const start = parts[0]!.length;
  return {
    parent: segments.slice(0, index).join('/') || '/',
    topicOf: (folder: string): string | undefined => {
      const topic = folder.slice(start, start + (folder.length - parts.join('').length) / (parts.length - 1));
      return topic !== '' && parts.join(topic) === folder && readsTopic(pipeline.source!, topic)
        ? topic
        : undefined;
    },
  };
}
