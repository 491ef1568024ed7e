/** Keeps one pipeline running: builds it afresh when it stalls, and knows what to tell a probe. */
import { aimedAtTable, type PipelineConfig, selectorOf } from '@weir/config';
import { WeirError } from '@weir/runtime';
import { STALL_AFTER_MS } from './health.ts';
import type { MemoryBudget } from './memory-budget.ts';
import { PipelineRun } from './pipeline-run.ts';
import { ProgressTally, type TableStatus } from './progress.ts';
import type { IngestEnvironment, RunOptions } from './run-context.ts';

/** A rebuilt pipeline that has run this long without stalling has recovered. */
const RECOVERED_AFTER_MS = 2 * STALL_AFTER_MS;

export class Supervisor {
  private readonly tally: ProgressTally;
  private current: PipelineRun;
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
    this.current = this.newRun();
  }

  get status(): TableStatus {
    const { condition } = this.current;
    if (this.stoppedBy !== undefined)
      return this.tally.report({ ...condition, state: 'stopped', cause: this.stoppedBy });
    if (this.stallsInARow > 1 && this.hasStalledLately)
      return this.tally.report({ ...condition, state: 'stalled', cause: this.lastStall });
    return this.tally.report(condition);
  }

  /** Resolves when caught up or asked to stop; rejects with what stopped the pipeline. */
  async run(): Promise<void> {
    try {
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
