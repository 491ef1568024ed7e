import { type RestoreReport, restoreTable } from '@weir/repair';
import { formatTable } from '../../output/index.ts';
import type { Shell } from '../../shell.ts';
import { openTarget } from './target.ts';
import { counted } from './wording.ts';

export interface RestoreFlags {
  readonly version: number;
  readonly dryRun?: boolean;
}

export async function restore(
  shell: Shell,
  location: string | undefined,
  flags: RestoreFlags,
): Promise<void> {
  const { table, env, access } = await openTarget(shell, location, 'write');
  shell.report(await restoreTable(env, { ...flags, location: table.store.location, access }), reportText);
}

function reportText(report: RestoreReport): string {
  const { restoredVersion, version, offsets } = report;
  const changes = [
    `${counted(report.filesRemoved, 'file')} removed`,
    `${counted(report.filesRestored, 'file')} brought back`,
    ...(report.restoresMetadata ? ['schema and properties rewound'] : []),
    ...(report.restoresDeadLetters ? ['dead letters rewound'] : []),
  ];
  const done =
    version === null
      ? `Would restore version ${restoredVersion}`
      : `Restored version ${restoredVersion} as version ${version}`;
  const summary = `${done}: ${changes.join(', ')}.`;
  if (offsets.length === 0) return summary;
  const rows = offsets.map((at) => [at.pipeline, at.topic, at.partition, at.from, at.to]);
  return `${formatTable(['pipeline', 'topic', 'partition', 'next offset', 'moves to'], rows)}\n\n${summary}`;
}
