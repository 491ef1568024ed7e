import {
  compact,
  counted,
  formatCount,
  formatSize,
  type PassReport,
  type Run,
  type TableStats,
  type WeirError,
} from '@weir/weir';
import type { AddCommand, ServiceFlags } from '../shell.ts';

export const addCompact: AddCommand = (parent, shell): void => {
  parent
    .pipelineCommand('compact', shell)
    .description('Seal finished partitions, merge their files, and delete what is no longer needed')
    .option('--once', 'make one pass and exit')
    .option('--dry-run', 'say what one pass would do, and change nothing')
    .serviceOptions('compactor')
    .examples('weir compact', 'weir compact -p clicks --dry-run', 'weir compact --once --json')
    .action(async (flags: ServiceFlags & { once?: boolean; dryRun?: boolean }) => {
      const options = { ...flags, ...shell.service(flags, flags.once || flags.dryRun) };
      const work = compact(await shell.config(), options);
      if (!flags.once && !flags.dryRun) return void (await work);
      await shell.show(
        work,
        ({ tables, dryRun, interrupted }) =>
          [
            ...tables.map((report) => describePass(report, dryRun)),
            ...(interrupted ? ['Stopped early.'] : []),
          ].join('\n'),
        (report) => ({ ...report, tables: report.tables.map(jsonOf) }),
      );
    });
};

function jsonOf({ runs, errors, stop, skipped, before, after, ...rest }: PassReport): object {
  const plain = ({ code, message, hint }: WeirError): object => ({ code, message, hint });
  return {
    ...rest,
    skipped: skipped ?? null,
    before: before ?? null,
    after: after ?? null,
    runs: runs.map((run) => ({ ...run, errors: run.errors.map(plain) })),
    errors: errors.map(plain),
    stopped: stop !== undefined,
  };
}

function describePass(report: PassReport, dryRun: boolean): string {
  const { location, pipelines, before, after, runs, skipped, errors } = report;
  const lines = runs
    .filter(({ filesRemoved, filesAdded }) => filesRemoved + filesAdded > 0)
    .map((run) => `${run.target === 'dead-letters' ? 'Dead letters: ' : ''}${describeRun(run, dryRun)}`);
  if (skipped !== undefined) lines.push(`Skipped: ${skipped}`);
  if (errors.length > 0) lines.push(`Failed: ${counted(errors.length, 'fault')}`);
  if (lines.length === 0) lines.push('Nothing to do');
  if (before && after) lines.push(...describeStats(before, after));
  return [`${pipelines.join(', ')}: ${location}`, ...lines].join('\n  ');
}

function describeRun(
  { chore, filesRemoved, filesAdded, bytesRemoved, bytesAdded, rowsRemoved = 0 }: Run,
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
      return `${verb('Dropped', 'drop')} ${counted(rowsRemoved, 'expired row')} from ${counted(filesRemoved, 'file')}`;
    case 'vacuum':
      return `${verb('Deleted', 'delete')} ${removed('unused file')}`;
    case 'clean-log':
      return `${verb('Deleted', 'delete')} ${counted(filesRemoved, 'expired log file')}`;
  }
}

function describeStats(before: TableStats, after: TableStats): string[] {
  const states = Object.entries(after.partitions).map(([state, count]) => `${formatCount(count)} ${state}`);
  const files =
    before.files === after.files
      ? formatCount(after.files)
      : `${formatCount(before.files)} before, ${formatCount(after.files)} after`;
  return [`Partitions: ${states.join(', ')}`, `Files: ${files}`];
}
