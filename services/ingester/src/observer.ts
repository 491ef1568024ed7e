/** What the ingester tells of its work, for metrics, traces and status pages. Nothing depends on it. */
import type { PipelineConfig } from '@weir/config';
import type { OffsetRange } from '@weir/ledger';
import type { EncodedBatch } from '@weir/rows';
import { type Clock, WeirError } from '@weir/runtime';
import type { CommittedRecords } from '@weir/sink';

export type Stage = 'decode' | 'encode' | 'upload' | 'commit';

export interface StageTime {
  readonly stage: Stage;
  readonly startMs: number;
  readonly endMs: number;
}

/** A batch is `overtaken` when the table has moved on, and `dropped` when it never tried to commit. */
export type BatchOutcome =
  | CommittedRecords
  | { readonly kind: 'overtaken' | 'dropped' }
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

/** Times one batch from its cut to its outcome. */
export class BatchTimeline {
  private readonly stages: StageTime[] = [];
  private contents: BatchContents | undefined;
  private hasEnded = false;

  constructor(
    private readonly clock: Clock,
    private readonly startMs: number,
    private readonly watcher: BatchWatcher,
  ) {}

  /** For the commit's `commitInfo`. */
  get notes(): Record<string, string> {
    const { traceId } = this.watcher;
    return traceId === undefined ? {} : { traceId };
  }

  /** A worker reports durations only. What is left of the time since the cut was spent waiting for it. */
  noteEncoded({ records, ranges, heads, decompressedBytes, decodeMs, encodeMs }: EncodedBatch): void {
    const endMs = this.clock.nowMs();
    const decodedMs = Math.max(this.startMs, endMs - encodeMs);
    this.stages.push(
      { stage: 'decode', startMs: Math.max(this.startMs, decodedMs - decodeMs), endMs: decodedMs },
      { stage: 'encode', startMs: decodedMs, endMs },
    );
    this.contents = {
      ranges,
      heads,
      counts: records.counts,
      inputBytes: decompressedBytes,
      outputBytes: records.files.reduce((sum, file) => sum + file.bytes.length, 0),
      files: records.files.length,
    };
  }

  async time<T>(stage: Stage, work: () => Promise<T>): Promise<T> {
    const startMs = this.clock.nowMs();
    const result = await work();
    this.stages.push({ stage, startMs, endMs: this.clock.nowMs() });
    return result;
  }

  fail(error: unknown): void {
    this.end({ kind: 'failed', code: error instanceof WeirError ? error.code : 'bug' });
  }

  /** Only the first outcome counts: nothing that follows a commit undoes it. */
  end(outcome: BatchOutcome): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    const { startMs, stages, contents } = this;
    this.watcher.onEnd({ startMs, endMs: this.clock.nowMs(), outcome, stages, contents });
  }
}
