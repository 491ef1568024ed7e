import type { Bench } from '../bench.ts';
import type { Command } from '../measure.ts';
import type { Workload } from '../workloads/workload.ts';

/** One drain of a topic into a new table. Every peer gets the same settings. */
export interface IngestJob {
  /** Unique in the run: for the pipeline and its consumer group. */
  readonly name: string;
  readonly topic: string;
  readonly workload: Workload;
  readonly location: string;
  readonly compression: 'snappy' | 'zstd';
  /** Input bytes to a commit. */
  readonly batchBytes: number;
}

export interface Peer {
  readonly name: string;
  versions(bench: Bench): Promise<string>;
  /** A command that exits 0 once the table holds the whole topic. */
  ingestCommand(bench: Bench, job: IngestJob): Promise<Command>;
}
