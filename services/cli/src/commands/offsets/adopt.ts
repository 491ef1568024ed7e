import { type AdoptReport, adoptFormerName, adoptOffsets, type FormerWriter } from '@weir/operations';
import { WeirError } from '@weir/runtime';
import { formatTable } from '../../output/text-table.ts';
import { READING_RETRY } from '../../pipeline-tables.ts';
import type { Shell } from '../../shell.ts';
import { openSubject, outcomeText, type Subject, withKafka } from './subject.ts';

export interface AdoptFlags {
  readonly from: string;
  readonly topic?: string;
  readonly unread?: 'earliest' | 'latest';
  readonly execute?: boolean;
}

export async function adopt(shell: Shell, flags: AdoptFlags): Promise<void> {
  const [, kind, name] = /^(kafka-delta-ingest|spark|weir):(.+)$/s.exec(flags.from) ?? [];
  if (name === undefined) {
    const expected = 'kafka-delta-ingest:APP_ID, spark:CHECKPOINT or weir:OLD_NAME';
    throw new WeirError('usage', 'bad_writer', `--from is "${flags.from}"; expected ${expected}`);
  }
  const subject = await openSubject(shell, flags.topic);
  const request = { table: subject.table, pipeline: subject.pipeline.name, execute: flags.execute ?? false };
  const report =
    kind === 'weir'
      ? await adoptFormerName({ ...request, formerName: name })
      : await withKafka(subject, flags.topic, (kafka) =>
          adoptOffsets({ ...request, ...kafka, from: writerOf(subject, kind, name), unread: flags.unread }),
        );
  await subject.table.idle();
  shell.report({ pipeline: request.pipeline, ...report }, () => reportText(report));
}

function writerOf({ env }: Subject, kind: string | undefined, name: string): FormerWriter {
  if (kind !== 'spark') return { kind: 'kafka-delta-ingest', appId: name };
  return { kind, checkpoint: env.openTable(name, { retry: READING_RETRY, logger: env.logger }).store };
}

function reportText({ offsets, version }: AdoptReport): string {
  const rows = offsets.map(({ topic, partition, nextOffset }) => [topic, partition, nextOffset]);
  return `${formatTable(['topic', 'partition', 'next offset'], rows)}\n\n${outcomeText(version)}`;
}
