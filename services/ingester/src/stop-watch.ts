/** Decides when a stopped pipeline may run again. A run checks everything afresh, so most stops only need another try. */
import { isDeepStrictEqual } from 'node:util';
import { type PipelineConfig, readsTopic, selectorOf } from '@weir/config';
import { epochEntry, pipelineOf } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import type { Snapshot } from '@weir/table';
import type { IngestEnvironment, RunOptions } from './run-context.ts';

const LOOK_EVERY_MS = 5000;
/** Each try joins the consumer group, which disturbs the other instances. */
const MAX_TRY_EVERY_MS = 60_000;

/** Kafka can come to look right again while it holds other records than the table has read. */
const CLEARED_ONLY_BY_OPERATOR: ReadonlySet<string> = new Set([
  'kafka_data_lost',
  'kafka_log_truncated',
  'topic_replaced',
]);

export interface Stop {
  readonly cause: WeirError;
  /** The table as the pipeline last saw it. */
  readonly snapshot: Snapshot | undefined;
}

/** The stops of a process. They outlast a reload, which must not clear what only an operator may. */
export class Stops {
  private readonly byPipeline: Map<string, { readonly stop: Stop; readonly config: PipelineConfig }> =
    new Map();

  /** A config that has given up a topic gets a try, since that may be the one at fault. */
  of(config: PipelineConfig): Stop | undefined {
    const known = this.byPipeline.get(keyOf(config));
    return known && readsAllOf(config, known.config) ? known.stop : undefined;
  }

  set(config: PipelineConfig, stop: Stop | undefined): void {
    if (stop) this.byPipeline.set(keyOf(config), { stop, config });
    else this.byPipeline.delete(keyOf(config));
  }
}

function keyOf({ name, table }: PipelineConfig): string {
  return JSON.stringify([name, table.location]);
}

function readsAllOf({ source }: PipelineConfig, { source: before }: PipelineConfig): boolean {
  const isSameChoice = isDeepStrictEqual(
    [source!.pattern, source!.exclude],
    [before!.pattern, before!.exclude],
  );
  return (
    (before!.pattern === undefined || isSameChoice) &&
    before!.topics.every((topic) => readsTopic(source!, topic))
  );
}

export class StopWatch {
  constructor(
    private readonly config: PipelineConfig,
    private readonly env: IngestEnvironment,
    private readonly options: RunOptions,
  ) {}

  /** Resolves when another try is due, or the signal has aborted. With no failed try, the first look is at once. */
  async untilNextTry(stop: Stop, failedTries: number, onHeld: () => void): Promise<void> {
    const { clock } = this.env;
    const { signal, minRefreshIntervalMs } = this.options;
    const dueMs = clock.nowMs() + Math.min(MAX_TRY_EVERY_MS, LOOK_EVERY_MS * (2 ** failedTries - 1));
    let hasWarned = false;
    for (let waits = failedTries > 0; ; waits = true) {
      if (waits) await clock.sleep(Math.max(LOOK_EVERY_MS, minRefreshIntervalMs?.() ?? 0), signal);
      if (signal.aborted) return;
      const verdict = await this.look(stop);
      if (verdict === 'repaired' || (verdict === 'same' && clock.nowMs() >= dueMs)) return;
      onHeld();
      if (verdict !== 'replaced' || hasWarned) continue;
      hasWarned = true;
      this.env.logger.warn('The table was deleted or replaced, so only a restart resumes the pipeline', {
        pipeline: selectorOf(this.config),
        code: 'table_replaced',
      });
    }
  }

  private async look({ cause, snapshot: then }: Stop): Promise<'repaired' | 'same' | 'held' | 'replaced'> {
    const { name, table, commit } = this.config;
    const needsOperator = CLEARED_ONLY_BY_OPERATOR.has(cause.code);
    if (!then) return needsOperator ? 'held' : 'same';
    const access = { retry: { ...commit, retries: 0 }, logger: this.env.logger, signal: this.options.signal };
    let now: Snapshot | undefined;
    try {
      now = await this.env.openTable(table.location, access).load();
    } catch (error) {
      if (error instanceof WeirError) return 'held';
      throw error;
    }
    // A new run would take it for the pipeline's first table, and start again from `startFrom`.
    if (now?.id !== then.id || now.version < then.version) return 'replaced';
    const { txns } = now;
    const differs = (key: ReturnType<typeof epochEntry>): boolean => txns.get(key) !== then.txns.get(key);
    if (needsOperator) return differs(epochEntry(name)) ? 'repaired' : 'held';
    const hasMoved = [...txns.keys()].some((key) => pipelineOf(key) === name && differs(key));
    return hasMoved || !now.equals(then) ? 'repaired' : 'same';
  }
}
