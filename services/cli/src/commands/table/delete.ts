import { type DeleteReport, deleteRows } from '@weir/maintenance';
import type { Shell } from '../../shell.ts';
import { openTarget } from './target.ts';
import { counted } from './wording.ts';

export interface DeleteFlags {
  readonly where: string;
  readonly dryRun?: boolean;
}

export async function deleteWhere(
  shell: Shell,
  location: string | undefined,
  flags: DeleteFlags,
): Promise<void> {
  const { where, dryRun = false } = flags;
  const { table, pipeline, maintenance } = await openTarget(shell, location, 'write');
  const { timeZone, compression } = pipeline?.table ?? {};
  const report = await deleteRows(table, { ...maintenance, where, timeZone, compression, dryRun });
  shell.report({ ...report, dryRun }, () => describe(report, dryRun));
}

function describe(
  { rowsDeleted, filesRemoved, filesChanged, version }: DeleteReport,
  dryRun: boolean,
): string {
  if (filesRemoved + filesChanged === 0) return 'No row meets the condition. The table is unchanged.';
  const files = [
    ...(filesRemoved > 0 ? [`all of ${counted(filesRemoved, 'file')}`] : []),
    ...(filesChanged > 0 ? [`part of ${counted(filesChanged, 'file')}`] : []),
  ];
  const summary = `${counted(rowsDeleted, 'row')}: ${files.join(' and ')}.`;
  return dryRun ? `Would delete ${summary}` : `Deleted ${summary} The table is at version ${version}.`;
}
