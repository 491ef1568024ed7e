/** Keeps one pipeline running: builds it afresh when it stalls or may resume, and knows what to tell a probe. */
import { aimedAtTable, type PipelineConfig, selectorOf } from '@weir/config';
import { type Logger, WeirError } from '@weir/runtime';
import { STALL_AFTER_MS } from './health.ts';
import type { MemoryBudget } from './memory-budget.ts';
import { PipelineRun } from './pipeline-run.ts';
import { ProgressTally, type TableStatus } from './progress.ts';
import type { IngestEnvironment, RunOptions } from './run-context.ts';
import { type Stop, StopWatch } from './stop-watch.ts';

/** A rebuilt pipeline that has run this long without stalling has recovered. */
const RECOVERED_AFTER_MS = 2 * STALL_AFTER_MS;

const PROOF_EVERY_MS = 500;
/** Beyond a flush interval: time to join the group, fetch, and meet the cause again. */
const PROVEN_AFTER_MS = 30_000;

export function logStop(logger: Logger, pipeline: string, { message, code, hint }: WeirError): void {
  logger.error(`Pipeline stopped: ${message}`, { pipeline, code, hint });
}

export class Supervisor {
  private readonly tally: ProgressTally;
  private current: PipelineRun | undefined;
  /** Stays through a try at resuming, until that has got past the cause, so that alerts do not flap. */
  private stoppedBy: WeirError | undefined;
  private lastStall: WeirError | undefined;
  private stallsInARow = 0;
  private lastStallMs = Number.NEGATIVE_INFINITY;

  constructor(
    readonly config: PipelineConfig,
    private readonly env: IngestEnvironment,
    private readonly options: RunOptions,
    private readonly memory: MemoryBudget,
  ) {
    this.tally = new ProgressTally(config, env);
  }

  get status(): TableStatus {
    const condition = this.current?.condition ?? { state: 'starting' };
    if (this.stoppedBy !== undefined)
      return this.tally.report({ ...condition, state: 'stopped', cause: this.stoppedBy });
    if (this.stallsInARow > 1 && this.hasStalledLately)
      return this.tally.report({ ...condition, state: 'stalled', cause: this.lastStall });
    return this.tally.report(condition);
  }

  /** Resolves when caught up or asked to stop; rejects with what stopped the pipeline, unless it may resume. */
  async run(): Promise<void> {
    const { config, env, options } = this;
    const { resuming, signal } = options;
    if (!resuming) return this.runUntilStop();
    const watch = new StopWatch(config, env, options);
    let stop: Stop | undefined = resuming.stops.of(config);
    for (let failedTries = 0; ; failedTries++) {
      if (stop)
        await watch.untilNextTry(stop, failedTries, () => {
          this.stoppedBy ??= stop!.cause;
        });
      if (signal.aborted) return;
      // A new config has not failed yet, and must not count as stopped before it has had its try.
      if (failedTries === 0) this.stoppedBy = undefined;
      const ended = new AbortController();
      const proof = stop && this.awaitProof(ended.signal);
      try {
        return await this.runUntilStop();
      } catch (error) {
        if (!(error instanceof WeirError)) throw error;
        const earlier = resuming.stops.of(config);
        stop = { cause: error, snapshot: this.current?.condition.snapshot ?? stop?.snapshot };
        resuming.stops.set(config, stop);
        if (signal.aborted && earlier) return;
        if (signal.aborted) throw error;
        if (!earlier) failedTries = 0;
        const isNews = failedTries === 0 || error.message !== earlier?.cause.message;
        resuming.onStop(isNews ? () => logStop(env.logger, selectorOf(config), error) : undefined);
      } finally {
        ended.abort();
        await proof;
      }
    }
  }

  /** Ends the stop once the new run has committed, has caught up, or has lasted. */
  private async awaitProof(ended: AbortSignal): Promise<void> {
    const { config, env, tally } = this;
    const { commits } = tally.totals;
    for (let runningMs = 0; ; ) {
      await env.clock.sleep(PROOF_EVERY_MS, ended);
      if (ended.aborted) return;
      const { state, lagRecords } = tally.report(this.current!.condition);
      const isRunning = state === 'running' || state === 'failing';
      if (isRunning) runningMs += PROOF_EVERY_MS;
      const hasLasted = runningMs > config.flush.intervalMs + PROVEN_AFTER_MS;
      if (tally.totals.commits > commits || (isRunning && lagRecords === 0n) || hasLasted) break;
    }
    this.stoppedBy = undefined;
    this.options.resuming!.stops.set(config, undefined);
    env.logger.info('Pipeline resumed', { pipeline: selectorOf(config) });
  }

  private async runUntilStop(): Promise<void> {
    try {
      this.current = this.newRun();
      for (let end = await this.current.run(); end.kind === 'stalled'; end = await this.current.run()) {
        this.noteStall(end.activity);
        this.current = this.newRun();
      }
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      this.stoppedBy = aimedAtTable(error, this.config);
      throw this.stoppedBy;
    }
  }

  private get hasStalledLately(): boolean {
    return this.env.clock.nowMs() - this.lastStallMs < RECOVERED_AFTER_MS;
  }

  private noteStall(activity: string): void {
    this.stallsInARow = this.hasStalledLately ? this.stallsInARow + 1 : 1;
    this.lastStallMs = this.env.clock.nowMs();
    const message = `No progress and no error for ${STALL_AFTER_MS / 60_000} minutes in: ${activity}`;
    this.lastStall = new WeirError('failed', 'stalled', message);
    if (this.options.untilCaughtUp && this.stallsInARow > 1) throw this.lastStall;
    this.tally.totals.rebuilds++;
    this.env.logger.error(`${message}; rebuilding the consumer`, { pipeline: selectorOf(this.config) });
  }

  private newRun(): PipelineRun {
    const { config, env, options, memory, tally } = this;
    return new PipelineRun({ config, env, options, memory, tally });
  }
}
