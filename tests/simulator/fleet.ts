/** Keeps a number of ingesters running, as Kubernetes would. */
import type { PipelineConfig } from '@weir/config';
import { Ingester } from '../../services/ingester/src/ingester.ts';
import { SESSION_TIMEOUT_MS, type SimulatedProcess } from './world/simulated-process.ts';
import type { Program, World } from './world/world.ts';

export function ingester(config: PipelineConfig, untilCaughtUp: boolean): Program {
  return {
    name: untilCaughtUp ? 'catch-up' : 'ingester',
    config,
    run: ({ env, signal }) =>
      new Ingester([config], env, { sessionTimeoutMs: SESSION_TIMEOUT_MS, untilCaughtUp, signal }).run(),
    // A service outlasts every passing fault and every lock, unless it has been asked to stop.
    excuses: ({ kind, code }, { signal }) =>
      code === 'shutdown_unflushed' ||
      ((kind === 'transient' || code === 'table_locked') && (untilCaughtUp || signal.aborted)),
  };
}

export class Fleet {
  readonly ingesters: Set<SimulatedProcess> = new Set();
  private isStopped = false;

  constructor(
    private readonly world: World,
    /** For processes started from now on. */
    public config: PipelineConfig,
  ) {}

  addIngester(): void {
    if (this.isStopped) return;
    const { world } = this;
    const process = world.spawn(ingester(this.config, false));
    this.ingesters.add(process);
    process.onEnd = () => {
      this.ingesters.delete(process);
      world.scheduler.after(world.dice.between(0, 3000), () => this.addIngester());
    };
  }

  stop(): void {
    this.isStopped = true;
    for (const process of this.world.processes) process.terminate();
  }
}
