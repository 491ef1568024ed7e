import {
  hasTablePerTopic,
  type IcebergConfig,
  isCatalogLocation,
  nameForTopic,
  type PipelineConfig,
  pipelineForTopic,
  tableFoldersOf,
} from '@weir/config';
import { openStore } from '@weir/store';

/** A store spells its location in one way, and a config in several. */
export function canonicalLocation(location: string): string {
  return isCatalogLocation(location) ? location : openStore(location).location;
}

/** The pipelines that write the table at a location. One with `{topic}` comes as that table's own, with its overrides. */
export function pipelinesAt(pipelines: readonly PipelineConfig[], location: string): PipelineConfig[] {
  return pipelines
    .flatMap((pipeline) => (hasTablePerTopic(pipeline) ? topicsAlong(pipeline, location) : [pipeline]))
    .filter(({ table }) => canonicalLocation(table.location) === location);
}

function topicsAlong(pipeline: PipelineConfig, location: string): PipelineConfig[] {
  if (pipeline.source === undefined) return [];
  const { topicOf } = tableFoldersOf(pipeline);
  const topics = new Set(location.split('/').flatMap((folder) => topicOf(folder) ?? []));
  return [...topics].map((topic) => pipelineForTopic(pipeline, topic));
}

export interface IcebergTarget {
  readonly pipeline: string;
  readonly iceberg: IcebergConfig;
}

/** How the table at a location is published, by the first of its pipelines that says. */
export function icebergTargetAt(
  pipelines: readonly PipelineConfig[],
  location: string,
): IcebergTarget | undefined {
  for (const { name, iceberg, tableTopic } of pipelinesAt(pipelines, location)) {
    if (!iceberg) continue;
    if (tableTopic === undefined) return { pipeline: name, iceberg };
    const table = iceberg.table && nameForTopic(iceberg.table, tableTopic);
    return { pipeline: name, iceberg: { ...iceberg, table } };
  }
  return undefined;
}
