/** Times one batch from its cut to its outcome. */

import type { EncodedBatch } from '@weir/rows';
import { type Clock, WeirError } from '@weir/runtime';
import type { BatchContents, BatchOutcome, BatchWatcher, Stage, StageTime } from './observer.ts';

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
