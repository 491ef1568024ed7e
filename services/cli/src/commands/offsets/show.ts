import { selectorOf, selectPipelines } from '@weir/config';
import type { OffsetSpan } from '@weir/kafka';
import { describeOffsets, type PartitionOffsets } from '@weir/operations';
import { withConcreteTables } from '@weir/sink';
import { systemEnvironment } from '../../environment.ts';
import { formatTable } from '../../output/text-table.ts';
import { openForReading } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';

const HEADINGS = ['topic', 'partition', 'start', 'next offset', 'complete through', 'skipped', 'repeated'];

interface PipelineOffsets {
  readonly pipeline: string;
  readonly location: string;
  readonly version: number | null;
  readonly partitions: readonly PartitionOffsets[];
}

export async function show(shell: Shell): Promise<void> {
  const config = await shell.config();
  const env = systemEnvironment(config.storage, shell);
  const pipelines: PipelineOffsets[] = [];
  for (const pipeline of await withConcreteTables(selectPipelines(config, shell.options.pipeline), env)) {
    const snapshot = await openForReading(env, pipeline).main.load();
    pipelines.push({
      pipeline: selectorOf(pipeline),
      location: pipeline.table.location,
      version: snapshot?.version ?? null,
      partitions: snapshot ? describeOffsets(snapshot.txns, pipeline.name) : [],
    });
  }
  shell.report({ pipelines }, () => pipelines.map(offsetsText).join('\n\n') || 'There are no tables yet.');
}

function offsetsText({ pipeline, location, partitions }: PipelineOffsets): string {
  if (partitions.length === 0) return `${pipeline}: ${location} has no offsets for it`;
  const rows = partitions.map((at) => [
    at.topic,
    at.partition,
    at.startOffset,
    at.nextOffset,
    at.retired ? 'retired' : at.completeThrough,
    spansText(at.skipped),
    spansText(at.repeated),
  ]);
  return `${pipeline}: ${location}\n${formatTable(HEADINGS, rows)}`;
}

function spansText(spans: readonly OffsetSpan[]): string | null {
  return spans.map(({ firstOffset, lastOffset }) => `${firstOffset}-${lastOffset}`).join(' ') || null;
}
