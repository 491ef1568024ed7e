import {
  type PartitionValues,
  type WaitOptions,
  type WaitState,
  WeirError,
  wait,
  waitSubject,
} from '@weir/weir';
import { InvalidArgumentError } from 'commander';
import { collect } from '../command.ts';
import type { AddCommand } from '../shell.ts';

export const addWait: AddCommand = (parent, shell): void => {
  parent
    .pipelineCommand('wait', shell)
    .description('Wait until a partition is sealed, or the table is complete through a time')
    .option(
      '--partition <column=value>',
      'the partition; for several columns, repeat it or join them with /',
      collect,
    )
    .option('--through <time>', 'an ISO time, or now; with no zone it is in table.timeZone')
    .option('--timeout <duration>', 'exit 1 after this long; 0 looks once', '1h')
    .option(
      '--max-dead-letters <count>',
      'exit 1 if the period has more; it always does if they outnumber its rows',
      parseCount,
    )
    .examples(
      'weir wait --partition day=2026-03-01',
      'weir wait -p clicks --partition day=2026-03-01/hour=7 --timeout 10m',
      'weir wait --through 2026-03-01T12:00:00Z',
    )
    .action(async (flags: Omit<WaitOptions, 'partition'> & { partition?: string[] }) => {
      const partition = flags.partition && partitionOf(flags.partition);
      const goal = partition ? 'sealed' : `complete through ${flags.through}`;
      await shell.show(
        wait(await shell.config(), { ...flags, ...shell.call, partition }),
        ({ tables }) =>
          tables
            .map((state) => `${waitSubject(state, partition)} is ${state.isReached ? '' : 'not '}${goal}`)
            .join('\n'),
        ({ reached, tables }) => ({ reached, tables: tables.map(jsonOf) }),
      );
    });
};

function parseCount(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number, 0 or more.');
}

/** A slash parts columns only where a name and `=` follow it, so `day=2026/03/01` is one. */
function partitionOf(texts: readonly string[]): PartitionValues {
  const pairs = texts.flatMap((text) => text.replace(/\/$/, '').split(/[/,](?=[^/,=]+=)/));
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (name !== undefined) return [name.trim(), value || null];
      const message = `--partition is "${pair}"; expected COLUMN=VALUE, such as day=2026-03-01`;
      throw new WeirError('usage', 'bad_partition', message);
    }),
  );
}

function jsonOf({ location, isReached, completeThroughMs, neededMs, counts }: WaitState): object {
  const iso = (timeMs: number | undefined): string | null =>
    timeMs === undefined ? null : new Date(timeMs).toISOString();
  return {
    location,
    reached: isReached,
    completeThrough: iso(completeThroughMs),
    needed: iso(neededMs),
    deadLetters: counts?.deadLetters ?? null,
  };
}
