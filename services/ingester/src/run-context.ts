import type { PipelineConfig } from '@weir/config';
import type { KafkaCluster } from '@weir/kafka';
import type { Workers } from '@weir/rows';
import type { Environment } from '@weir/sink';
import type { MemoryBudget } from './memory-budget.ts';
import type { IngestObserver } from './observer.ts';
import type { ProgressTally } from './progress.ts';
import type { Stops } from './stop-watch.ts';

export interface IngestEnvironment extends Environment {
  readonly workers: Workers;
  /** Each pipeline gets connections of its own, so that one cannot hold up another. */
  connectKafka(): KafkaCluster;
  /** Without one, only the flush settings bound what is held. */
  readonly memory?: MemoryBudget | undefined;
  readonly observer?: IngestObserver | undefined;
}

export interface RunOptions {
  readonly sessionTimeoutMs: number;
  readonly untilCaughtUp: boolean;
  /** Asks for a last flush and a clean end. */
  readonly signal: AbortSignal;
  /** With it, a table that stops waits to resume, and only the signal ends the run. */
  readonly resuming?: { readonly stops: Stops; onStop(log?: () => void): void } | undefined;
  /** Slows the metadata refreshes of a table that is one of very many. */
  readonly minRefreshIntervalMs?: (() => number) | undefined;
}

/** What outlives one run of a pipeline. */
export interface RunContext {
  readonly config: PipelineConfig;
  readonly env: IngestEnvironment;
  readonly options: RunOptions;
  readonly memory: MemoryBudget;
  readonly tally: ProgressTally;
}
