import { parseDurationMs } from '@weir/config';
import { DEAD_LETTER_FOLDER, pendingOutboxKeys } from '@weir/ledger';
import { vacuumTable } from '@weir/maintenance';
import { WeirError } from '@weir/runtime';
import { formatDuration, formatSize } from '../../output/amounts.ts';
import type { Shell } from '../../shell.ts';
import { openTarget } from './target.ts';
import { counted } from './wording.ts';

const MAX_FAILURES_SHOWN = 10;

export interface VacuumFlags {
  readonly retain?: string;
  readonly force?: boolean;
  readonly dryRun?: boolean;
}

export async function vacuum(shell: Shell, location: string | undefined, flags: VacuumFlags): Promise<void> {
  const { force, dryRun = false } = flags;
  const retainMs = flags.retain === undefined ? undefined : retentionOf(flags.retain);
  const { table, env, access, maintenance } = await openTarget(shell, location, 'write');
  const deadLetters = env.openTable(`${table.store.location}/${DEAD_LETTER_FOLDER}`, access);
  const report = await vacuumTable(table, {
    ...maintenance,
    retainMs,
    force,
    dryRun,
    spare: async ({ txns }) => pendingOutboxKeys(txns, (await deadLetters.load())?.txns),
  });

  const { deleted, failures, interrupted } = report;
  const keys = deleted.map(({ key }) => key).sort();
  const bytesDeleted = deleted.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  const result = {
    ...report,
    version: report.version ?? null,
    deleted: keys,
    filesDeleted: keys.length,
    bytesDeleted,
    dryRun,
  };
  shell.report(result, () => {
    const ending = `with a retention of ${formatDuration(report.retainMs)}.${interrupted ? ' Stopped early.' : ''}`;
    if (keys.length === 0) return `Nothing ${dryRun ? 'would be' : 'was'} deleted ${ending}`;
    const summary = `${counted(keys.length, 'file')} (${formatSize(bytesDeleted)}) ${ending}`;
    return dryRun ? [...keys, `Would delete ${summary}`].join('\n') : `Deleted ${summary}`;
  });
  if (failures.length > 0) {
    const causes = failures.slice(0, MAX_FAILURES_SHOWN).map(({ key, reason }) => `\n  ${key}: ${reason}`);
    throw new WeirError(
      'failed',
      'delete_failed',
      `Could not delete ${counted(failures.length, 'file')}:${causes.join('')}`,
      {
        hint: 'The table is unharmed. The next VACUUM tries them again.',
      },
    );
  }
  if (interrupted) shell.exitCode = 1;
}

function retentionOf(text: string): number {
  const retainMs = parseDurationMs(text);
  if (retainMs !== undefined) return retainMs;
  throw new WeirError(
    'usage',
    'bad_duration',
    `--retain is "${text}"; expected a duration with a unit, such as 7d or 12h`,
  );
}
