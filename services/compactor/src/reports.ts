/** What the compactor tells of its work. */

import type { WeirError } from '@weir/runtime';
import type { PartitionValues } from '@weir/table';

/** A `sealed` partition still has files to merge; a `compacted` one is sealed and has none. */
export type PartitionState = 'open' | 'sealed' | 'compacted';

/** The main table at one version. */
export interface Census {
  readonly version: number;
  readonly completeThroughMs: number | undefined;
  readonly partitions: Readonly<Record<PartitionState, number>>;
  readonly files: number;
  /** Those of at most half the target size. */
  readonly smallFiles: number;
  readonly bytes: number;
}

/** `seal` writes `_SUCCESS` markers, and `expire` drops dead letters that are past their retention. */
export type Chore = 'seal' | 'optimize' | 'expire' | 'vacuum' | 'clean-log';

/** In a dry run, what would be done; OPTIMIZE then counts no files as added. */
export interface RunCounts {
  readonly filesRemoved: number;
  readonly filesAdded: number;
  readonly bytesRemoved: number;
  readonly bytesAdded: number;
}

export interface Run extends RunCounts {
  readonly target: 'table' | 'dead-letters';
  readonly chore: Chore;
  /** A run that `failed` may have done part of its work. One is `skipped` while the table is locked. */
  readonly result: 'done' | 'nothing-to-do' | 'skipped' | 'failed';
  readonly startedAtMs: number;
  readonly durationMs: number;
  readonly errors: readonly WeirError[];
}

export interface PassReport {
  readonly location: string;
  readonly pipelines: readonly string[];
  /** Why the pass ended early without a fault: the table does not exist yet, or is locked. */
  skipped: string | undefined;
  before: Census | undefined;
  after: Census | undefined;
  readonly runs: Run[];
  readonly warnings: Warning[];
  /** What went wrong, in a run or before any. */
  readonly errors: WeirError[];
  /** The one among `errors` that needs a person, so that no later pass could do better. */
  stop: WeirError | undefined;
}

export interface Warning {
  readonly code: 'no_offsets' | 'sealing_held_back' | 'no_time_partition';
  readonly message: string;
  readonly hint: string;
}

/** For metrics and status pages. Calls must return quickly and not throw. */
export interface CompactorObserver {
  /** At the start of each pass, and again after OPTIMIZE has changed the table. */
  onCensus?(location: string, census: Census): void;
  onRun?(location: string, run: Run): void;
  onPass?(report: PassReport): void;
}

/** `day=2026-03-01/country=se`. */
export function partitionLabel(values: PartitionValues): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}=${value}`)
    .join('/');
}
