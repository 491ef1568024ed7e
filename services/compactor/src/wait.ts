import type { PartitionValues } from '@weir/columns';
import { completeThroughMs } from '@weir/ledger';
import { type Period, Sealing, SealState, type TableSettings } from '@weir/maintenance';
import { isTransient, WeirError } from '@weir/runtime';
import { type Environment, openTablePair } from '@weir/sink';
import { type DataFile, logicalPartitionValues, partitionLabel, type Snapshot } from '@weir/table';
import { deadLettersIn, type RowScope, rowsIn } from './period-counts.ts';
import { heldBackWarning } from './sealing.ts';

const FIRST_POLL_MS = 250;
const SLOWEST_POLL_MS = 5000;
/** The polling loop is the retry, and it alone knows the deadline. */
const NO_RETRY = { retries: 0, minWaitMs: 0, maxWaitMs: 0 };
const ALL_TIME: Period = { startMs: -Infinity, endMs: Infinity };

export type WaitGoal = { readonly throughMs: number } | { readonly partition: PartitionValues };

export interface WaitState {
  readonly location: string;
  readonly isReached: boolean;
  readonly completeThroughMs: number | undefined;
  /** Undefined for a partition that is sealed by idleness, and while the table is unread. */
  readonly neededMs: number | undefined;
  /** Why the goal is not reached. */
  readonly obstacle: { readonly message: string; readonly hint?: string | undefined } | undefined;
  /** Of the awaited period, once it is reached. */
  readonly counts?: PeriodCounts;
}

export interface PeriodCounts {
  readonly deadLetters: number;
  /** Exact only where they are fewer than the dead letters. */
  readonly rows: number;
}

export interface WaitOptions {
  readonly deadlineMs: number;
  readonly signal?: AbortSignal | undefined;
}

/** Returns the last state seen: at the goal, the deadline or the signal. It looks at least once. */
export async function waitFor(
  goal: WaitGoal,
  settings: TableSettings,
  env: Environment,
  { deadlineMs, signal }: WaitOptions,
): Promise<WaitState> {
  const { location } = settings;
  const tables = openTablePair(env, location, { retry: NO_RETRY, signal, logger: env.logger });
  const unread = { location, isReached: false, completeThroughMs: undefined, neededMs: undefined };
  const look = async (): Promise<WaitState> => {
    try {
      const snapshot = await tables.main.load();
      if (!snapshot) return { ...unread, obstacle: { message: `There is no table at ${location} yet` } };
      const state = await stateOf(goal, settings, snapshot, env.clock.nowMs());
      if (!state.isReached) return state;
      const scope = scopeOf(goal, settings, snapshot);
      const deadLetters = await deadLettersIn(scope?.period ?? ALL_TIME, tables, snapshot);
      // An upsert moves a key's row on to a later Kafka time.
      const isUpserted =
        'throughMs' in goal && settings.pipelines.some(({ write }) => write.mode === 'upsert');
      const rows = await rowsIn(isUpserted ? undefined : scope, tables.main, snapshot, deadLetters);
      return { ...state, counts: { deadLetters, rows } };
    } catch (error) {
      if (!isTransient(error)) throw error;
      return { ...unread, obstacle: { message: error.message, hint: error.hint } };
    }
  };
  for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(pollMs * 1.25, SLOWEST_POLL_MS)) {
    const state = await look();
    const leftMs = deadlineMs - env.clock.nowMs();
    if (state.isReached || leftMs <= 0 || signal?.aborted) return state;
    await env.clock.sleep(Math.min(pollMs, leftMs), signal);
  }
}

/** A partition that names no time may hold records of any time, so there the whole table is judged. */
function scopeOf(goal: WaitGoal, settings: TableSettings, snapshot: Snapshot): RowScope {
  if ('throughMs' in goal) return { period: { startMs: -Infinity, endMs: goal.throughMs + 1 } };
  const partitions = new Sealing(settings.sealing, snapshot);
  const period = partitions.periodCoveredBy(goal.partition);
  return period && { period, partitions };
}

async function stateOf(
  goal: WaitGoal,
  settings: TableSettings,
  snapshot: Snapshot,
  nowMs: number,
): Promise<WaitState> {
  const { location } = settings;
  const { txns } = snapshot;
  const neededMs = 'throughMs' in goal ? goal.throughMs : sealTimeOf(goal.partition, settings, snapshot);
  const facts = { location, neededMs, completeThroughMs: completeThroughMs(txns) };
  if (neededMs === undefined && 'partition' in goal) {
    const isReached = new SealState(settings, snapshot, nowMs).isIdle(
      await filesIn(goal.partition, snapshot),
    );
    return {
      ...facts,
      isReached,
      obstacle: isReached ? undefined : { message: 'It has had new data within compaction.idleFor' },
    };
  }
  if ((facts.completeThroughMs ?? -Infinity) >= neededMs!)
    return { ...facts, isReached: true, obstacle: undefined };
  const needs = `It needs complete-through to reach ${new Date(neededMs!).toISOString()}`;
  if (neededMs! > nowMs)
    return { ...facts, isReached: false, obstacle: { message: `${needs}, which is in the future` } };
  const { message, hint } = heldBackWarning(txns, location);
  return { ...facts, isReached: false, obstacle: { message: `${needs}. ${message}`, hint } };
}

/** Undefined in a table with no time column. A mistyped name or date is refused, never taken for an idle partition. */
function sealTimeOf(
  partition: PartitionValues,
  { sealing: config, location }: TableSettings,
  snapshot: Snapshot,
): number | undefined {
  const partitionColumns = snapshot.derivedPartitions?.map(({ name }) => name) ?? snapshot.partitionColumns;
  const known = partitionColumns.map((name) => name.toLowerCase());
  const unknown = Object.keys(partition).find((name) => !known.includes(name.toLowerCase()));
  if (unknown !== undefined) {
    throw new WeirError('usage', 'bad_partition', `${unknown} is not a partition column of ${location}`, {
      hint:
        known.length > 0
          ? `It is partitioned by ${partitionColumns.join(', ')}.`
          : 'It has none. Use --through TIME.',
    });
  }
  const sealing = new Sealing(config, snapshot);
  const sealsAtMs = sealing.sealsAtMs(partition);
  if (sealsAtMs !== undefined || sealing.timeColumns.length === 0) return sealsAtMs;
  throw new WeirError('usage', 'bad_partition', `${partitionLabel(partition)} does not name a time`, {
    hint: `Give ${sealing.timeColumns.join(', ')} as the table has them, as in day=2026-03-01.`,
  });
}

async function filesIn(partition: PartitionValues, snapshot: Snapshot): Promise<DataFile[]> {
  const wanted = new Map(Object.entries(partition).map(([name, value]) => [name.toLowerCase(), value]));
  const files: DataFile[] = [];
  for await (const file of snapshot.liveFiles()) {
    const values = Object.entries(logicalPartitionValues(snapshot, file.partitionValues));
    const isOther = values.some(
      ([name, value]) => wanted.has(name.toLowerCase()) && wanted.get(name.toLowerCase()) !== value,
    );
    if (!isOther) files.push({ ...file, stats: undefined });
  }
  return files;
}
