/** What a run has done so far, for people to watch. Nothing depends on it. */
import { type PipelineConfig, selectorOf } from '@weir/config';
import type { Snapshot } from '@weir/delta';
import { partitionName } from '@weir/kafka';
import { registeredPartitions } from '@weir/ledger';
import type { CommittedBatch } from './flusher.ts';
import type { Mark } from './marks.ts';

/**
 * `waiting` is for a fault that should pass, `paused` for a maintenance lock and `stopped` for an operator.
 * Only `stalled`, which a rebuild has not cured, is a reason to restart the process.
 */
export type PipelineState = 'starting' | 'running' | 'waiting' | 'paused' | 'stalled' | 'stopped';

export interface PipelineProgress {
  readonly pipeline: string;
  readonly state: PipelineState;
  /** Committed by this process since it started. */
  readonly rows: number;
  readonly deadLetters: number;
  readonly skipped: number;
  readonly version: number | undefined;
  /** Offsets that the table does not cover yet, over all instances; undefined until Kafka has answered. */
  readonly lag: bigint | undefined;
  /** Why it is waiting, paused or stopped. */
  readonly waitingOn: string | undefined;
}

export class ProgressTally {
  private rows = 0;
  private deadLetters = 0;
  private skipped = 0;
  private mark: Mark | undefined;

  constructor(private readonly config: PipelineConfig) {}

  noteMark(mark: Mark): void {
    this.mark = mark;
  }

  noteCommit({ counts }: CommittedBatch): void {
    this.rows += counts.rows;
    this.deadLetters += counts.deadLetters;
    this.skipped += counts.tombstones + counts.filtered;
  }

  report(state: PipelineState, snapshot: Snapshot | undefined, cause: Error | undefined): PipelineProgress {
    const { config, rows, deadLetters, skipped } = this;
    const lag = snapshot && this.mark && lagOf(snapshot, config.name, this.mark);
    return {
      pipeline: selectorOf(config),
      state,
      rows,
      deadLetters,
      skipped,
      version: snapshot?.version,
      lag,
      waitingOn: cause?.message,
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
