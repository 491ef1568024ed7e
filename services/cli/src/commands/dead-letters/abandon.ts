import { describeRange } from '@weir/ledger';
import { type AbandonedFile, abandonDeadLetters, openTablePair } from '@weir/operations';
import type { Shell } from '../../shell.ts';
import { counted } from '../table/wording.ts';
import { reportEachTable } from './each-table.ts';

export function abandon(shell: Shell): Promise<void> {
  return reportEachTable(
    shell,
    async (env, { table, commit }) => ({
      abandoned: await abandonDeadLetters(
        openTablePair(env, table.location, { retry: commit, logger: shell.logger }),
      ),
    }),
    ({ abandoned }) =>
      abandoned.length === 0
        ? 'no staged file is missing'
        : [`gave up ${counted(abandoned.length, 'staged file')}`, ...abandoned.map(fileText)].join('\n'),
  );
}

function fileText({ key, holds, ranges }: AbandonedFile): string {
  if (holds === 'correction')
    return `${key}: part of a replay or a restore. Run weir verify before any replay: a dead letter may be a row as well.`;
  return `${key}: the dead letters among ${ranges.map(describeRange).join(', ') || 'offsets that the log no longer shows'}`;
}
