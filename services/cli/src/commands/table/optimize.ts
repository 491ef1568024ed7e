import { parseSizeBytes } from '@weir/config';
import { type OptimizeReport, optimizeTable } from '@weir/maintenance';
import { WeirError } from '@weir/runtime';
import type { PartitionValues } from '@weir/table';
import { formatCount, formatSize } from '../../output/amounts.ts';
import type { Shell } from '../../shell.ts';
import { partitionFilter } from './partition-filter.ts';
import { openTarget } from './target.ts';
import { counted } from './wording.ts';

export interface OptimizeFlags {
  readonly where?: string;
  readonly targetFileSize?: string;
  readonly zOrderBy?: readonly string[];
  readonly dryRun?: boolean;
}

export async function optimize(
  shell: Shell,
  location: string | undefined,
  flags: OptimizeFlags,
): Promise<void> {
  const { where, dryRun = false } = flags;
  const statedSizeBytes = flags.targetFileSize === undefined ? undefined : fileSizeOf(flags.targetFileSize);
  const { table, snapshot, pipeline, maintenance } = await openTarget(shell, location, 'write');
  const configured = pipeline?.compaction || undefined;
  let partitionsDone = 0;
  const report = await optimizeTable(table, {
    ...maintenance,
    dryRun,
    partitions:
      where === undefined ? undefined : partitionFilter(where, snapshot, pipeline?.table.timeZone ?? 'UTC'),
    predicate: where,
    targetFileSizeBytes: statedSizeBytes ?? configured?.targetFileSizeBytes,
    zOrderBy: flags.zOrderBy ?? configured?.zOrderBy,
    compression: pipeline?.table.compression,
    onPartition: () => shell.progress.update(`${counted(++partitionsDone, 'partition')} done`),
  });
  shell.progress.clear();

  const partitions = report.partitions.map(({ error, ...rest }) => ({
    ...rest,
    error: error?.message ?? null,
  }));
  shell.report({ ...report, partitions, dryRun }, () => describe(report, dryRun));
  const failed = report.partitions.filter(({ error }) => error);
  if (failed.length > 0) {
    const causes = failed.map(({ values, error }) => `\n  ${labelOf(values)}${error!.message}`).join('');
    throw new WeirError(
      'failed',
      'optimize_failed',
      `Could not finish ${counted(failed.length, 'partition')}:${causes}`,
      {
        hint: failed[0]!.error!.hint,
      },
    );
  }
  if (report.interrupted) shell.exitCode = 1;
}

function fileSizeOf(text: string): number {
  const sizeBytes = parseSizeBytes(text);
  if (sizeBytes !== undefined && sizeBytes >= 1000) return sizeBytes;
  throw new WeirError(
    'usage',
    'bad_size',
    `--target-file-size is "${text}"; expected a size of 1kB or more, such as 256MiB`,
  );
}

function describe(report: OptimizeReport, dryRun: boolean): string {
  const ending = report.interrupted ? ' Stopped early.' : '';
  if (report.filesRemoved === 0) return `Nothing was compacted.${ending}`;
  const partitions = counted(
    report.partitions.filter(({ filesRemoved }) => filesRemoved > 0).length,
    'partition',
  );
  const before = `${counted(report.filesRemoved, 'file')} (${formatSize(report.bytesRemoved)})`;
  if (dryRun) return `Would compact ${before} in ${partitions}.`;
  const after = `${formatCount(report.filesAdded)} (${formatSize(report.bytesAdded)})`;
  return `Compacted ${before} into ${after} in ${partitions}. The table is at version ${report.version}.${ending}`;
}

function labelOf(values: PartitionValues): string {
  const pairs = Object.entries(values).map(([name, value]) => `${name}=${value}`);
  return pairs.length > 0 ? `${pairs.join('/')}: ` : '';
}
