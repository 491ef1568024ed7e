import type { Bench } from '../bench.ts';
import type { Input } from '../input.ts';
import type { Command } from '../measure.ts';
import type { Workload } from '../workloads/workload.ts';

/** One drain of a topic into a new table. Every peer gets the same settings. */
export interface IngestJob {
  /** Unique in the run: for the pipeline and its consumer group. */
  readonly name: string;
  readonly input: Input;
  readonly location: string;
  readonly compression: 'snappy' | 'zstd';
  /** Input bytes to a commit. */
  readonly batchBytes: number;
}

export interface Peer {
  readonly name: string;
  readonly tableFormat: 'delta' | 'iceberg';
  readonly isJvm?: boolean;
  versions(bench: Bench): Promise<string>;
  /** Without this, it runs every workload. */
  runs?(workload: Workload): boolean;
  /** A command that exits 0 once the table holds the whole topic. */
  ingestCommand(bench: Bench, job: IngestJob): Promise<Command>;
  /** Throws if the finished table lacks something that this peer promises beyond the rows. */
  checkMore?(bench: Bench, job: IngestJob): Promise<void>;
}
