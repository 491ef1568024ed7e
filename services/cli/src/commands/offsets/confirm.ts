import { confirmOffsets } from '@weir/operations';
import type { Shell } from '../../shell.ts';
import { openSubject, outcomeText } from './subject.ts';

export async function confirm(shell: Shell, topic: string | undefined): Promise<void> {
  const { pipeline, table } = await openSubject(shell, topic);
  const { version } = await confirmOffsets(table, pipeline.name);
  await table.idle();
  shell.report({ pipeline: pipeline.name, version }, () => outcomeText(version));
}
