import { kafkaFromFlag } from '@weir/config';
import { pipelinesAt } from '@weir/opener';
import { type RestoreReport, restoreTable } from '@weir/operations';
import { connectKafka } from '../../kafka-connection.ts';
import { formatTable } from '../../output/text-table.ts';
import type { Shell } from '../../shell.ts';
import { openTarget } from './target.ts';
import { counted } from './wording.ts';

export interface RestoreFlags {
  readonly version: number;
  readonly dryRun?: boolean;
  readonly force?: boolean;
  readonly brokers?: string;
}

export async function restore(
  shell: Shell,
  location: string | undefined,
  flags: RestoreFlags,
): Promise<void> {
  const { table, env, access } = await openTarget(shell, location, 'write');
  const { version, dryRun, force, brokers } = flags;
  const config = await shell.optionalConfig();
  const kafka = brokers === undefined ? config?.kafka : kafkaFromFlag(brokers);
  const cluster = kafka && connectKafka(kafka);
  const upserting = (config?.pipelines ?? [])
    .map((each) => pipelinesAt([each], table.store.location)[0] ?? each)
    .filter(({ write }) => write.mode === 'upsert')
    .map(({ name }) => name);
  const refillFrom = force ? undefined : { cluster, upserting };
  try {
    const request = { location: table.store.location, version, dryRun, access, refillFrom };
    shell.report(await restoreTable(env, request), reportText);
  } finally {
    cluster?.close();
  }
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
