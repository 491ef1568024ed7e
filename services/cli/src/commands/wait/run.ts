import { parseValue, timeZoneNamed } from '@weir/columns';
import { partitionLabel, type WaitGoal, type WaitState, waitFor } from '@weir/compactor';
import { parseDurationMs } from '@weir/config';
import { WeirError } from '@weir/runtime';
import type { PartitionValues } from '@weir/table';
import { systemEnvironment } from '../../environment.ts';
import type { Shell } from '../../shell.ts';
import { findTables } from '../compact/tables.ts';
import { counted } from '../table/wording.ts';

export interface WaitFlags {
  readonly partition?: readonly string[];
  readonly through?: string;
  readonly timeout: string;
  readonly maxDeadLetters?: number;
}

export async function wait(
  shell: Shell,
  { partition, through, timeout, maxDeadLetters = Infinity }: WaitFlags,
): Promise<void> {
  if ((partition === undefined) === (through === undefined)) {
    throw new WeirError('usage', 'no_goal', 'Give either --partition or --through', {
      hint: 'For example: weir wait --partition day=2026-03-01',
    });
  }
  const timeoutMs = parseDurationMs(timeout);
  if (timeoutMs === undefined) {
    throw new WeirError(
      'usage',
      'bad_duration',
      `--timeout is "${timeout}"; expected a duration such as 30s or 1h`,
    );
  }
  const values = partition && partitionOf(partition);
  const config = await shell.config();
  const env = systemEnvironment(config.storage, shell);
  const tables = await findTables(config, shell.options.pipeline, env);
  if (tables.length === 0) {
    throw new WeirError('failed', 'no_table', 'No topic has a table yet', {
      hint: 'To wait for one that is to come, name it: -p PIPELINE/TOPIC.',
    });
  }
  const nowMs = env.clock.nowMs();
  const goalIn = (timeZone: string): WaitGoal =>
    values ? { partition: values } : { throughMs: through === 'now' ? nowMs : timeOf(through!, timeZone) };

  // A mistake that shows in one table ends the wait for the others.
  const ended = new AbortController();
  const options = { deadlineMs: nowMs + timeoutMs, signal: ended.signal };
  const states = await Promise.all(
    tables.map(async (table) => waitFor(goalIn(table.sealing.timeZone), table, env, options)),
  ).finally(() => ended.abort());

  const subject = ({ location }: WaitState): string =>
    values ? `${partitionLabel(values)} of ${location}` : location;
  const goal = values ? 'sealed' : `complete through ${through}`;
  shell.report({ reached: states.every(({ isReached }) => isReached), tables: states.map(jsonOf) }, () =>
    states.map((state) => `${subject(state)} is ${state.isReached ? '' : 'not '}${goal}`).join('\n'),
  );
  const obstacle = states.find(({ isReached }) => !isReached)?.obstacle;
  if (obstacle) {
    throw new WeirError('failed', 'wait_timeout', `Timed out after ${timeout}. ${obstacle.message}`, {
      hint: obstacle.hint,
    });
  }
  const faults = states.flatMap((state) => {
    const { deadLetters, rows } = state.counts!;
    if (deadLetters <= Math.min(rows, maxDeadLetters)) return [];
    const limit = deadLetters > rows ? `its ${counted(rows, 'row')}` : `--max-dead-letters ${maxDeadLetters}`;
    return `The period of ${subject(state)} has ${counted(deadLetters, 'dead letter')}, more than ${limit}`;
  });
  if (faults.length > 0) {
    throw new WeirError('failed', 'too_many_dead_letters', faults.join('\n'), {
      hint: 'See why with weir dead-letters list. Mend the config, then replay them.',
    });
  }
}

/** A slash parts columns only where a name and `=` follow it, so `day=2026/03/01` is one. */
function partitionOf(texts: readonly string[]): PartitionValues {
  const pairs = texts.flatMap((text) => text.replace(/\/$/, '').split(/[/,](?=[^/,=]+=)/));
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (name !== undefined) return [name.trim(), value || null];
      throw new WeirError(
        'usage',
        'bad_partition',
        `--partition is "${pair}"; expected COLUMN=VALUE, such as day=2026-03-01`,
      );
    }),
  );
}

function timeOf(text: string, timeZone: string): number {
  const micros = parseValue({ kind: 'timestamp' }, text, { timeZone: timeZoneNamed(timeZone) });
  if (typeof micros === 'bigint') return Number((micros + 999n) / 1000n);
  throw new WeirError(
    'usage',
    'bad_time',
    `--through is "${text}"; expected an ISO time such as 2026-03-01T12:00:00Z, or now`,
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
