import type { PartitionValues } from '@weir/columns';
import { findTables, type WaitGoal, type WaitState, waitFor } from '@weir/compactor';
import { parseDurationMs, type WeirConfig } from '@weir/config';
import { assertCount, badFlag, type CallOptions, timeOfFlag, withSystem } from '@weir/operations';
import { counted, ReportError, WeirError } from '@weir/runtime';
import { partitionLabel } from '@weir/table';

export interface WaitOptions extends CallOptions {
  /** Wait until this partition is sealed. */
  readonly partition?: PartitionValues | undefined;
  /** Or until the table is complete through this ISO time, or `now`. With no zone it is in `table.timeZone`. */
  readonly through?: string | undefined;
  /** A duration. By default, `1h`. */
  readonly timeout?: string | undefined;
  /** Reject if the period has more. It always does if they outnumber its rows. */
  readonly maxDeadLetters?: number | undefined;
}

export interface WaitReport {
  readonly reached: boolean;
  readonly tables: readonly WaitState[];
}

export async function wait(config: WeirConfig, options: WaitOptions): Promise<WaitReport> {
  const { partition, through, timeout = '1h', maxDeadLetters = Infinity } = options;
  assertCount('maxDeadLetters', options.maxDeadLetters, 0);
  if ((partition === undefined) === (through === undefined)) {
    throw new WeirError('usage', 'no_goal', 'Give either --partition or --through', {
      hint: 'For example: weir wait --partition day=2026-03-01',
    });
  }
  const timeoutMs = parseDurationMs(timeout);
  if (timeoutMs === undefined)
    throw badFlag('bad_duration', '--timeout', timeout, 'a duration such as 30s or 1h');
  return withSystem(config, options, 'read', async ({ env, signal }) => {
    const tables = await findTables(config, options.pipeline, env);
    if (tables.length === 0) {
      throw new WeirError('failed', 'no_table', 'No topic has a table yet', {
        hint: 'To wait for one that is to come, name it: -p PIPELINE/TOPIC.',
      });
    }
    const nowMs = env.clock.nowMs();
    const goalIn = (timeZone: string): WaitGoal =>
      partition ? { partition } : { throughMs: timeOfFlag('--through', through!, timeZone, nowMs) };

    const limits = { deadlineMs: nowMs + timeoutMs, signal };
    const states = await Promise.all(
      tables.map(async (table) => waitFor(goalIn(table.sealing.timeZone), table, env, limits)),
    );
    const report = { reached: states.every(({ isReached }) => isReached), tables: states };
    const failure = (code: string, message: string, hint: string | undefined): ReportError =>
      new ReportError({ kind: 'failed', code, message, hint }, report);
    const obstacle = states.find(({ isReached }) => !isReached)?.obstacle;
    if (obstacle)
      throw failure('wait_timeout', `Timed out after ${timeout}. ${obstacle.message}`, obstacle.hint);
    const faults = states.flatMap((state) => {
      const { deadLetters, rows } = state.counts!;
      if (deadLetters <= Math.min(rows, maxDeadLetters)) return [];
      const limit =
        deadLetters > rows ? `its ${counted(rows, 'row')}` : `--max-dead-letters ${maxDeadLetters}`;
      return `The period of ${waitSubject(state, partition)} has ${counted(deadLetters, 'dead letter')}, more than ${limit}`;
    });
    if (faults.length === 0) return report;
    throw failure(
      'too_many_dead_letters',
      faults.join('\n'),
      'See why with weir dead-letters list. Mend the config, then replay them.',
    );
  });
}

export function waitSubject({ location }: WaitState, partition: PartitionValues | undefined): string {
  return partition ? `${partitionLabel(partition)} of ${location}` : location;
}
