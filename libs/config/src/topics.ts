/** Which topics a pipeline reads, and the table of each when its location holds `{topic}`. */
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
  return {
    ...pipeline,
    tableTopic: topic,
    source: { ...pipeline.source!, topics: [topic], pattern: undefined, exclude: [] },
    table: { ...pipeline.table, location: pipeline.table.location.replaceAll(TOPIC_PLACEHOLDER, topic) },
  };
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
