import { partitionName } from '@weir/kafka';
import { type ReplayReport, replayDeadLetters } from '@weir/operations';
import { memoryLimitBytes } from '../../memory-limit.ts';
import { formatCount } from '../../output/amounts.ts';
import type { Shell } from '../../shell.ts';
import { counted } from '../table/wording.ts';
import { reportEachTable } from './each-table.ts';

export interface ReplayFlags {
  readonly where?: string;
  readonly dryRun?: boolean;
  readonly insertOld?: boolean;
}

export function replay(shell: Shell, { where, dryRun = false, insertOld }: ReplayFlags): Promise<void> {
  const signal = shell.stopSignal();
  return reportEachTable(
    shell,
    async (env, config) => {
      const access = { retry: config.commit, logger: shell.logger, signal };
      const limit = memoryLimitBytes(await shell.config());
      const request = { config, access, where, dryRun, insertsOld: insertOld, memoryLimitBytes: limit };
      const report = await replayDeadLetters(env, request);
      if (report.interrupted) shell.exitCode = 1;
      return { ...report, dryRun };
    },
    (report) => reportText(report, dryRun),
  );
}

function reportText(report: ReplayReport, dryRun: boolean): string {
  const { recovered, skipped, failing, firstFailure: first, notFromKafka } = report;
  const lines = [`${dryRun ? 'would recover' : 'recovered'} ${counted(recovered, 'row')}`];
  if (skipped > 0) lines.push(`Skipped by a rule of the pipeline: ${formatCount(skipped)}`);
  if (first !== null) {
    const codes = Object.entries(failing).map(([code, count]) => `${formatCount(count)} ${code}`);
    lines.push(`Still dead letters: ${codes.join(', ')}`);
    lines.push(`For example ${partitionName(first)} offset ${first.offset}: ${first.fault.message}`);
  }
  if (report.maybeDeleted > 0) {
    lines.push(
      `Left alone, as their keys have no row and may have been deleted longer ago than the table remembers: ${formatCount(report.maybeDeleted)}`,
      'To insert them all the same, add --insert-old.',
    );
  }
  if (report.alreadyRecovered > 0)
    lines.push(
      `Left alone, as the table has a row from the same offset: ${formatCount(report.alreadyRecovered)}`,
    );
  if (notFromKafka > 0) lines.push(`Left alone, as they came from files: ${formatCount(notFromKafka)}`);
  if (report.interrupted) lines.push('Stopped early. Run it again for the rest.');
  return lines.join('\n');
}
