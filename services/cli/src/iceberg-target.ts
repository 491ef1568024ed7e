import {
  hasTablePerTopic,
  type IcebergConfig,
  type PipelineConfig,
  pipelineForTopic,
  tableFoldersOf,
} from '@weir/config';
import { openStore } from '@weir/store';

export interface IcebergTarget {
  readonly pipeline: string;
  readonly iceberg: IcebergConfig;
}

/** How the table at a location is published, by the first of its pipelines that says. */
export function icebergTargetAt(
  pipelines: readonly PipelineConfig[],
  location: string,
): IcebergTarget | undefined {
  for (const pipeline of pipelines) {
    const { name, iceberg } = pipeline;
    if (!iceberg) continue;
    if (!hasTablePerTopic(pipeline) && isAt(pipeline, location)) return { pipeline: name, iceberg };
    const topic = hasTablePerTopic(pipeline) ? topicAt(pipeline, location) : undefined;
    if (topic === undefined) continue;
    // A dot would start another level of the namespace.
    const table = iceberg.table?.replaceAll('{topic}', topic.replaceAll('.', '_'));
    return { pipeline: name, iceberg: { ...iceberg, table } };
  }
  return undefined;
}

function topicAt(pipeline: PipelineConfig, location: string): string | undefined {
  const { topicOf } = tableFoldersOf(pipeline);
  return location
    .split('/')
    .flatMap((folder) => topicOf(folder) ?? [])
    .find((topic) => isAt(pipelineForTopic(pipeline, topic), location));
}

/** A store spells its location in one way, and a config in several. */
function isAt({ table }: PipelineConfig, location: string): boolean {
  return openStore(table.location).location === location;
}
