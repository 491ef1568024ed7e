import { parseTimeMs } from '@weir/config';
import { type OffsetMove, type ResetReport, type ResetTarget, resetOffsets } from '@weir/operations';
import { WeirError } from '@weir/runtime';
import { formatCount } from '../../output/amounts.ts';
import { formatTable } from '../../output/text-table.ts';
import type { Shell } from '../../shell.ts';
import { openSubject, outcomeText, withKafka } from './subject.ts';

export interface ResetFlags {
  readonly to: string;
  readonly topic?: string;
  readonly allowDuplicates?: boolean;
  readonly execute?: boolean;
}

export async function reset(shell: Shell, flags: ResetFlags): Promise<void> {
  const { allowDuplicates = false, execute = false } = flags;
  const to = parseTarget(flags.to);
  const subject = await openSubject(shell, flags.topic);
  const { table, pipeline } = subject;
  const report = await withKafka(subject, flags.topic, (kafka) => {
    if (typeof to === 'object' && 'offsets' in to && kafka.topics.length > 1) {
      throw new WeirError('usage', 'ambiguous_topic', `Pipeline ${pipeline.name} reads several topics`, {
        hint: 'Say with --topic whose partition this is.',
      });
    }
    return resetOffsets({ ...kafka, table, pipeline: pipeline.name, to, allowDuplicates, execute });
  });
  await table.idle();
  shell.report({ pipeline: pipeline.name, ...report }, () => reportText(report, allowDuplicates));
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

function reportText({ moves, version }: ResetReport, allowDuplicates: boolean): string {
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
