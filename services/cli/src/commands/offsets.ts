import {
  type AdoptReport,
  adoptOffsets,
  confirmOffsets,
  formatCount,
  type OffsetMove,
  type PipelineOffsets,
  parseTimeMs,
  type ResetOptions,
  type ResetReport,
  type ResetTarget,
  resetOffsets,
  retireTopic,
  showOffsets,
  WeirError,
} from '@weir/weir';
import { Option } from 'commander';
import type { AddCommand } from '../shell.ts';
import { formatTable } from '../text-table.ts';

const EXECUTE = 'make the change; without this it is only shown';

export const addOffsets: AddCommand = (parent, shell): void => {
  const offsets = parent
    .command('offsets')
    .description("Show or move the Kafka offsets that a pipeline's table holds")
    .examples('weir offsets show', 'weir offsets reset -p clicks --to latest');

  offsets
    .command('show')
    .description('print the offsets, and the ranges that were skipped or repeated')
    .examples('weir offsets show -p clicks --json')
    .action(
      shell.action(
        showOffsets,
        ({ pipelines }) => pipelines.map(offsetsText).join('\n\n') || 'There are no tables yet.',
      ),
    );

  offsets
    .command('reset')
    .description('skip records, read them again, or accept a topic that was created again')
    .requiredOption(
      '--to <position>',
      'earliest, latest, an ISO time, or PARTITION=OFFSET,...',
      (text, earlier?: string) => (earlier === undefined ? text : `${earlier},${text}`),
    )
    .option('--topic <name>', 'only this topic')
    .option('--allow-duplicates', 'allow going back, which repeats rows')
    .option('--execute', EXECUTE)
    .examples('weir offsets reset --to latest', 'weir offsets reset --topic clicks --to 3=1200 --execute')
    .action(async (flags: Omit<ResetOptions, 'to'> & { to: string }) => {
      const options = { ...flags, ...shell.call, to: parseTarget(flags.to) };
      await shell.show(resetOffsets(await shell.config(), options), (report) =>
        resetText(report, flags.allowDuplicates === true),
      );
    });

  offsets
    .command('adopt')
    .description("take over another writer's position in the table")
    .requiredOption('--from <writer>', 'kafka-delta-ingest:APP_ID, spark:CHECKPOINT or weir:OLD_NAME')
    .option('--topic <name>', 'the topic that it read, if the pipeline has several')
    .addOption(
      new Option('--unread <position>', 'for partitions that kafka-delta-ingest never wrote').choices([
        'earliest',
        'latest',
      ]),
    )
    .option('--execute', EXECUTE)
    .examples(
      'weir offsets adopt --from kafka-delta-ingest:clicks',
      'weir offsets adopt --from spark:s3://lake/checkpoints/clicks --execute',
    )
    .action(shell.action(adoptOffsets, adoptText));

  offsets
    .command('confirm')
    .description('go on from the offsets, although another engine may have restored the table')
    .option('--topic <name>', 'if the pipeline has a table for each topic')
    .examples('weir offsets confirm -p clicks')
    .action(shell.action(confirmOffsets, ({ version }) => outcomeText(version)));

  offsets
    .command('retire')
    .description('stop a topic that was removed from holding back sealing')
    .requiredOption('--topic <name>', 'the topic')
    .examples('weir offsets retire -p clicks --topic clicks-v1')
    .action(
      shell.action(retireTopic, ({ topic, version }) =>
        version === null
          ? `Topic ${topic} is retired already.`
          : `Topic ${topic} no longer holds back sealing.`,
      ),
    );
};

const HEADINGS = ['topic', 'partition', 'start', 'next offset', 'complete through', 'skipped', 'repeated'];

function offsetsText({ pipeline, location, partitions }: PipelineOffsets): string {
  if (partitions.length === 0) return `${pipeline}: ${location} has no offsets for it`;
  const rows = partitions.map((at) => [
    at.topic,
    at.partition,
    at.startOffset,
    at.nextOffset,
    at.retired ? 'retired' : at.completeThrough,
    spansText(at.skipped),
    spansText(at.repeated),
  ]);
  return `${pipeline}: ${location}\n${formatTable(HEADINGS, rows)}`;
}

function spansText(spans: PipelineOffsets['partitions'][number]['skipped']): string | null {
  return spans.map(({ firstOffset, lastOffset }) => `${firstOffset}-${lastOffset}`).join(' ') || null;
}

function parseTarget(text: string): ResetTarget {
  if (text === 'earliest' || text === 'latest') return text;
  const timeMs = parseTimeMs(text);
  if (timeMs !== undefined) return { timeMs };
  const offsets = new Map<number, bigint>();
  for (const pair of text.split(',')) {
    const [, partition, offset] = /^\s*(\d{1,9})=(\d{1,19})\s*$/.exec(pair) ?? [];
    if (offset === undefined || offsets.has(Number(partition))) {
      const expected =
        'earliest, latest, a time such as 2026-03-01T00:00:00Z, or PARTITION=OFFSET once for each partition';
      throw new WeirError('usage', 'bad_position', `--to is "${text}"; expected ${expected}`);
    }
    offsets.set(Number(partition), BigInt(offset));
  }
  return { offsets };
}

function resetText({ moves, version }: ResetReport, allowDuplicates: boolean): string {
  if (moves.length === 0) return 'The offsets are there already.';
  const rows = moves.map((move) => [move.topic, move.partition, move.from, move.to, effectOf(move)]);
  const needsConsent = !allowDuplicates && moves.some(({ kind }) => kind === 'repeat');
  return [
    formatTable(['topic', 'partition', 'next offset', 'moves to', 'effect'], rows),
    '',
    outcomeText(version) + (needsConsent ? ' Going back also needs --allow-duplicates.' : ''),
  ].join('\n');
}

function effectOf({ kind, from, to }: OffsetMove): string {
  if (kind === 'drop') return 'the new topic has no such partition';
  if (kind === 'rejoin') return "reads the new leader's records";
  if (kind === 'replace') return 'reads the new topic';
  return kind === 'skip' ? `skips ${formatCount(to! - from)}` : `repeats ${formatCount(from - to!)}`;
}

function adoptText({ offsets, version }: AdoptReport): string {
  const rows = offsets.map(({ topic, partition, nextOffset }) => [topic, partition, nextOffset]);
  return `${formatTable(['topic', 'partition', 'next offset'], rows)}\n\n${outcomeText(version)}`;
}

function outcomeText(version: number | null): string {
  return version === null
    ? 'Nothing was changed. To do this, add --execute.'
    : `Committed as version ${version}.`;
}
