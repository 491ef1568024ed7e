/** What a run has done so far, for people to watch. Nothing depends on it. */
import type { Snapshot } from '@weir/delta';
import { partitionName } from '@weir/kafka';
import { registeredPartitions } from '@weir/ledger';
import type { CommittedBatch } from './flusher.ts';
import type { Mark } from './marks.ts';
import type { Trouble } from './troubles.ts';

export interface PipelineProgress {
  readonly pipeline: string;
  /** Committed by this process since it started. */
  readonly rows: number;
  readonly deadLetters: number;
  readonly skipped: number;
  readonly version: number | undefined;
  /** Offsets that the table does not cover yet, over all instances; undefined until Kafka has answered. */
  readonly lag: bigint | undefined;
  readonly waitingOn: string | undefined;
}

export class ProgressTally {
  private rows = 0;
  private deadLetters = 0;
  private skipped = 0;
  private mark: Mark | undefined;

  constructor(private readonly pipeline: string) {}

  noteMark(mark: Mark): void {
    this.mark = mark;
  }

  noteCommit({ counts }: CommittedBatch): void {
    this.rows += counts.rows;
    this.deadLetters += counts.deadLetters;
    this.skipped += counts.tombstones + counts.filtered;
  }

  report(snapshot: Snapshot | undefined, trouble: Trouble | undefined): PipelineProgress {
    const { pipeline, rows, deadLetters, skipped } = this;
    const lag = snapshot && this.mark && lagOf(snapshot, pipeline, this.mark);
    return {
      pipeline,
      rows,
      deadLetters,
      skipped,
      version: snapshot?.version,
      lag,
      waitingOn: trouble?.error.message,
    };
  }
}

function lagOf(snapshot: Snapshot, pipeline: string, mark: Mark): bigint {
  let lag = 0n;
  for (const registered of registeredPartitions(snapshot.txns, pipeline)) {
    const behind = (mark.highWatermarks.get(partitionName(registered)) ?? 0n) - registered.nextOffset;
    if (behind > 0n) lag += behind;
  }
  return lag;
}
