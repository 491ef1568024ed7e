/** All the pipelines of a process. One that stops leaves the others running. */
import type { PipelineConfig } from '@weir/config';
import { WeirError } from '@weir/errors';
import { newTableFields } from '@weir/pipeline';
import { MemoryBudget, planMemory } from './memory-budget.ts';
import type { PipelineProgress } from './progress.ts';
import type { IngestEnvironment, RunOptions } from './run-context.ts';
import { Supervisor } from './supervisor.ts';

export class Ingester {
  private readonly runs: readonly Supervisor[];

  constructor(
    pipelines: readonly PipelineConfig[],
    private readonly env: IngestEnvironment,
    private readonly options: RunOptions,
  ) {
    // A mistake in any pipeline's columns or expressions is reported before any of them starts.
    for (const pipeline of pipelines) newTableFields(pipeline);
    const memory = env.memory ?? new MemoryBudget(planMemory(Infinity, env.workers.count), () => 0);
    this.runs = pipelines.map((pipeline) => new Supervisor(pipeline, env, options, memory));
  }

  get progress(): PipelineProgress[] {
    return this.runs.map((run) => run.progress);
  }

  /** A service rejects only when all of its pipelines have stopped; a run that must end, if any has. */
  async run(): Promise<void> {
    const { untilCaughtUp, signal } = this.options;
    const stops: WeirError[] = [];
    let failure: WeirError | undefined;
    const runOne = async (run: Supervisor): Promise<void> => {
      try {
        await run.run();
      } catch (error) {
        // A bug may have left shared state in doubt, so it ends the process.
        if (!(error instanceof WeirError)) throw error;
        if (this.runs.length > 1) this.logStop(run, error);
        stops.push(error);
        if (untilCaughtUp || signal.aborted) failure ??= error;
      }
    };
    await Promise.all(this.runs.map(runOne));
    if (stops.length === this.runs.length) failure ??= stops[0];
    if (failure !== undefined) throw failure;
  }

  private logStop(run: Supervisor, error: WeirError): void {
    const fields = { pipeline: run.config.name, code: error.code, hint: error.hint };
    this.env.logger.error(`Pipeline stopped: ${error.message}`, fields);
  }
}
