/** All the pipelines of a process. One that stops leaves the others running. */
import { setMaxListeners } from 'node:events';
import { hasTablePerTopic, type PipelineConfig, variantsOf } from '@weir/config';
import { KeyCache } from '@weir/merge';
import { newTableFields } from '@weir/rows';
import type { WeirError } from '@weir/runtime';
import { FanOut } from './fan-out.ts';
import { MemoryBudget, planMemory } from './memory-budget.ts';
import { type PipelineProgress, progressOf, type TableStatus } from './progress.ts';
import type { IngestEnvironment, RunOptions } from './run-context.ts';
import { RunningTables } from './running-tables.ts';
import { Supervisor } from './supervisor.ts';

/** Reports a mistake in any pipeline's columns or expressions before any of them starts. */
export function assertColumnsCompile(pipelines: readonly PipelineConfig[]): void {
  // The key has to wait for the table, whose own columns it may name.
  for (const pipeline of pipelines.flatMap(variantsOf))
    newTableFields({ ...pipeline, write: { ...pipeline.write, key: undefined, orderBy: [] } });
}

export class Ingester {
  private readonly tables: RunningTables;
  private readonly fanOuts: FanOut[] = [];

  constructor(
    private readonly pipelines: readonly PipelineConfig[],
    private readonly env: IngestEnvironment,
    private readonly options: RunOptions,
  ) {
    assertColumnsCompile(pipelines);
    const hasManyTables = pipelines.length > 1 || pipelines.some(hasTablePerTopic);
    this.tables = new RunningTables(options, hasManyTables ? env.logger : undefined);
    setMaxListeners(0, options.signal);
  }

  /** One for each table that is being fed. */
  get progress(): PipelineProgress[] {
    return [...this.tables.supervisors].map((supervisor) => progressOf(supervisor.status));
  }

  /** One for each table, and one for each pipeline that is still looking for its topics. */
  get statuses(): TableStatus[] {
    return [...this.tables.supervisors, ...this.fanOuts].flatMap(({ status }) => status ?? []);
  }

  /** Set while every table is stopped, and no other can appear. */
  get stop(): WeirError | undefined {
    const { statuses } = this;
    const isOver =
      statuses.every(({ state }) => state === 'stopped') && !this.fanOuts.some((each) => each.isLooking);
    return isOver ? statuses[0]?.cause : undefined;
  }

  async run(): Promise<void> {
    const { pipelines, options, tables } = this;
    const memory =
      this.env.memory ?? new MemoryBudget(planMemory(Infinity, this.env.workers.count, pipelines), () => 0);
    const env = { ...this.env, keyCache: this.env.keyCache ?? new KeyCache(memory.plan.keyCacheBytes) };
    await Promise.all(
      pipelines.map((pipeline) => {
        if (!hasTablePerTopic(pipeline)) return tables.run(new Supervisor(pipeline, env, options, memory));
        const fanOut = new FanOut(pipeline, env, options, memory, tables);
        this.fanOuts.push(fanOut);
        return fanOut.run();
      }),
    );
    if (tables.failure !== undefined) throw tables.failure;
  }
}
