import type { PassReport, Run, TableStats } from '@weir/compactor';
import { formatCount, formatSize } from '../../output/amounts.ts';
import { counted } from '../table/wording.ts';

export function describePass(report: PassReport, dryRun: boolean): string {
  const { location, pipelines, before, after, runs, skipped, errors } = report;
  const lines = runs
    .filter(({ filesRemoved, filesAdded }) => filesRemoved + filesAdded > 0)
    .map((run) => `${run.target === 'dead-letters' ? 'Dead letters: ' : ''}${describeRun(run, dryRun)}`);
  if (skipped !== undefined) lines.push(`Skipped: ${skipped}`);
  if (errors.length > 0) lines.push(`Failed: ${counted(errors.length, 'fault')}`);
  if (lines.length === 0) lines.push('Nothing to do');
  if (before && after) lines.push(...describeCensus(before, after));
  return [`${pipelines.join(', ')}: ${location}`, ...lines].join('\n  ');
}

function describeRun(
  { chore, filesRemoved, filesAdded, bytesRemoved, bytesAdded }: Run,
  dryRun: boolean,
): string {
  const verb = (done: string, planned: string): string => (dryRun ? `Would ${planned}` : done);
  const removed = (noun: string): string => `${counted(filesRemoved, noun)} (${formatSize(bytesRemoved)})`;
  switch (chore) {
    case 'seal':
      return `${verb('Marked', 'mark')} ${counted(filesAdded, 'sealed partition')} with _SUCCESS`;
    case 'optimize':
      if (dryRun) return `Would compact ${removed('file')}`;
      return `Compacted ${removed('file')} into ${formatCount(filesAdded)} (${formatSize(bytesAdded)})`;
    case 'expire':
      return `${verb('Dropped', 'drop')} ${counted(filesRemoved, 'expired file')}`;
    case 'vacuum':
      return `${verb('Deleted', 'delete')} ${removed('unused file')}`;
    case 'clean-log':
      return `${verb('Deleted', 'delete')} ${counted(filesRemoved, 'expired log file')}`;
  }
}

function describeCensus(before: TableStats, after: TableStats): string[] {
  const states = Object.entries(after.partitions).map(([state, count]) => `${formatCount(count)} ${state}`);
  const files =
    before.files === after.files
      ? formatCount(after.files)
      : `${formatCount(before.files)} before, ${formatCount(after.files)} after`;
  return [`Partitions: ${states.join(', ')}`, `Files: ${files}`];
}
