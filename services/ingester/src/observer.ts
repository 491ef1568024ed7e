/** What the ingester tells of its work, for metrics, traces and status pages. Nothing depends on it. */
import type { PipelineConfig } from '@weir/config';
import type { OffsetRange } from '@weir/ledger';
import type { EncodedBatch } from '@weir/rows';
import type { CommittedRecords } from '@weir/sink';

export type Stage = 'decode' | 'encode' | 'upload' | 'commit';

export interface StageTime {
  readonly stage: Stage;
  readonly startMs: number;
  readonly endMs: number;
}

/** A batch is `superseded` when the table has moved on, and `dropped` when it never tried to commit. */
export type BatchOutcome =
  | CommittedRecords
  | { readonly kind: 'superseded' | 'dropped' }
  | { readonly kind: 'failed'; readonly code: string };

export interface BatchContents {
  readonly ranges: readonly OffsetRange[];
  readonly counts: EncodedBatch['records']['counts'];
  readonly heads: EncodedBatch['heads'];
  readonly inputBytes: number;
  readonly outputBytes: number;
  readonly files: number;
}

export interface BatchReport {
  readonly startMs: number;
  readonly endMs: number;
  readonly outcome: BatchOutcome;
  /** Those that were completed. */
  readonly stages: readonly StageTime[];
  /** Undefined if it was never encoded. */
  readonly contents: BatchContents | undefined;
}

export interface BatchWatcher {
  /** Goes into the commit's `commitInfo`. */
  readonly traceId: string | undefined;
  onEnd(report: BatchReport): void;
}

/** Calls must return quickly and not throw. */
export interface IngestObserver {
  onBatch(pipeline: PipelineConfig, startMs: number): BatchWatcher;
}
