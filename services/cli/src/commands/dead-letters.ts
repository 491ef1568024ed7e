import { isUtf8 } from 'node:buffer';
import {
  type AbandonedFile,
  abandonDeadLetters,
  counted,
  type DeadLetter,
  describeRange,
  type EachTable,
  formatCount,
  type Listing,
  listDeadLetters,
  partitionName,
  type ReplayOptions,
  type ReplayReport,
  replayDeadLetters,
} from '@weir/weir';
import type { AddCommand } from '../shell.ts';
import { formatTable } from '../text-table.ts';
import { parseLimit } from './table.ts';

const WHERE = [
  '--where <condition>',
  'only those that meet it, over the columns of the dead-letter table',
] as const;

export const addDeadLetters: AddCommand = (parent, shell): void => {
  const deadLetters = parent
    .command('dead-letters')
    .description('List the records that did not fit, or run them through the config again')
    .examples('weir dead-letters list', 'weir dead-letters replay -p clicks --dry-run');

  deadLetters
    .pipelineCommand('list', shell)
    .description('count them by error, and print the first few')
    .option(...WHERE)
    .option('-n, --limit <count>', 'how many to print', parseLimit, 20)
    .examples('weir dead-letters list --where "_kafka_partition = 3" --json')
    .action(
      shell.action(listDeadLetters, eachText(listingText), ({ pipelines }) => ({
        pipelines: pipelines.map(({ letters, ...rest }) => ({ ...rest, deadLetters: letters.map(shown) })),
      })),
    );

  deadLetters
    .pipelineCommand('replay', shell)
    .description("run them through today's config; those that fit become rows, once")
    .option(...WHERE)
    .option('--dry-run', 'report what would be recovered')
    .option('--insert-old', 'insert absent keys also from dead letters older than write.rememberDeletesFor')
    .examples(`weir dead-letters replay --where "_kafka_timestamp >= '2026-03-01'"`)
    .action(async (flags: ReplayOptions) => {
      const options = { ...flags, ...shell.stoppableCall() };
      await shell.show(replayDeadLetters(await shell.config(), options), eachText(replayText));
    });

  deadLetters
    .pipelineCommand('abandon', shell)
    .description('give up staged dead letters whose file is lost, so that the pipeline can go on')
    .examples('weir dead-letters abandon -p clicks')
    .action(shell.action(abandonDeadLetters, eachText(abandonedText)));
};

function eachText<T>(toText: (result: T) => string): (report: EachTable<T>) => string {
  return ({ pipelines }) =>
    pipelines.map((result) => `${result.pipeline}: ${toText(result)}`).join('\n\n') ||
    'There are no tables yet.';
}

const MAX_VALUE_CHARACTERS = 60;

/** Text where the bytes are UTF-8. */
type Content = string | { readonly base64: string } | null;

interface ShownLetter extends Pick<DeadLetter, 'topic' | 'partition' | 'offset' | 'errorCode' | 'error'> {
  readonly timestamp: string | null;
  readonly item?: number;
  readonly partial?: true;
  readonly key: Content;
  readonly value: Content;
  readonly headers: readonly { readonly key: string; readonly value: Content }[];
}

function shown(letter: DeadLetter): ShownLetter {
  const { topic, partition, offset, timestampMs, errorCode, error } = letter;
  return {
    topic,
    partition,
    offset,
    ...(letter.item && { item: letter.item.index }),
    ...(letter.isPartial && { partial: true }),
    timestamp: timestampMs === null ? null : new Date(timestampMs).toISOString(),
    errorCode,
    error,
    key: contentOf(letter.key),
    value: contentOf(letter.value),
    headers: letter.headers.map(({ key, value }) => ({ key, value: contentOf(value) })),
  };
}

function contentOf(bytes: Uint8Array | null): Content {
  if (bytes === null) return null;
  return isUtf8(bytes) ? Buffer.from(bytes).toString() : { base64: Buffer.from(bytes).toString('base64') };
}

function listingText({ count, countByCode, letters }: Listing): string {
  if (count === 0) return 'no dead letters';
  const codes = Object.entries(countByCode).map(([code, each]) => `${formatCount(each)} ${code}`);
  const rows = letters
    .map(shown)
    .map((at) => [
      at.topic,
      at.partition,
      at.offset,
      (at.item === undefined ? '' : `item ${at.item}: `) + at.error,
      excerptOf(at.value),
    ]);
  return [
    `${counted(count, 'dead letter')} (${codes.join(', ')})`,
    formatTable(['topic', 'partition', 'offset', 'error', 'value'], rows),
    ...(count > rows.length ? [`${formatCount(count - rows.length)} more; use --limit or --where.`] : []),
  ].join('\n');
}

function excerptOf(value: Content): string | null {
  if (typeof value !== 'string') return value && '(binary)';
  return value.length > MAX_VALUE_CHARACTERS ? `${value.slice(0, MAX_VALUE_CHARACTERS - 1)}…` : value;
}

function replayText(report: ReplayReport & { readonly dryRun: boolean }): string {
  const { recovered, skipped, failing, firstFailure: first, notFromKafka, dryRun } = report;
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
  if (report.notInKafka > 0)
    lines.push(
      `Left alone, as they are partial and Kafka no longer has their records: ${formatCount(report.notInKafka)}`,
    );
  if (notFromKafka > 0) lines.push(`Left alone, as they came from files: ${formatCount(notFromKafka)}`);
  if (report.interrupted) lines.push('Stopped early. Run it again for the rest.');
  return lines.join('\n');
}

function abandonedText({ abandoned }: { readonly abandoned: readonly AbandonedFile[] }): string {
  if (abandoned.length === 0) return 'no staged file is missing';
  return [`gave up ${counted(abandoned.length, 'staged file')}`, ...abandoned.map(fileText)].join('\n');
}

function fileText({ key, holds, ranges }: AbandonedFile): string {
  if (holds === 'correction')
    return `${key}: part of a replay or a restore. Run weir verify before any replay: a dead letter may be a row as well.`;
  return `${key}: the dead letters among ${ranges.map(describeRange).join(', ') || 'offsets that the log no longer shows'}`;
}
