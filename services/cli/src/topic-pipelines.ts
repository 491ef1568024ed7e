import {
  type PipelineConfig,
  readsKafka,
  requireSource,
  selectPipelines,
  type WeirConfig,
} from '@weir/config';

/** The named pipeline, or all that read Kafka. Pipelines that only load files are passed over. */
export function topicPipelines(config: WeirConfig, name: string | undefined): readonly PipelineConfig[] {
  const selected = selectPipelines(config, name);
  if (!selected.some(readsKafka)) requireSource(selected[0]!);
  return selected.filter(readsKafka);
}
