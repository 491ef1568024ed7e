/** Tells when every partition has passed the end of a snapshot, whose last row reaches only one of them. */

import { type KafkaCluster, partitionName, partitionsOf } from '@weir/kafka';
import { nextOffsetOf } from '@weir/ledger';
import { hasCode, isTransient } from '@weir/runtime';
import {
  type EndedSnapshot,
  endedSnapshots,
  type PipelineTable,
  repayMovedValues,
  settleSnapshot,
} from '@weir/sink';
import { isLockedError } from '@weir/table';
import type { Survey } from './survey.ts';

export class SnapshotWatch {
  /** By a snapshot's last record: the log ends from a look at Kafka after it was in the table. */
  private logEnds = new Map<string, readonly bigint[]>();
  private firstSurvey: Survey | undefined;
  private looking: Promise<void> | undefined;

  constructor(
    private readonly table: PipelineTable,
    private readonly cluster: KafkaCluster,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  noteSurvey(survey: Survey, { isOneShot }: { readonly isOneShot: boolean }): void {
    this.firstSurvey ??= survey;
    if (isOneShot) return;
    this.looking ??= this.look(survey, false)
      .catch((error: unknown) => {
        // The next survey tries again.
        if (!isTransient(error) && !isLockedError(error) && !hasCode(error, 'missing_file'))
          this.onFailure(error);
      })
      .finally(() => {
        this.looking = undefined;
      });
  }

  /** For a run that has caught up with all that its first survey saw. */
  async finish(): Promise<void> {
    if (this.firstSurvey) await this.look(this.firstSurvey, true);
  }

  private async look(survey: Survey, isReached: boolean): Promise<void> {
    const { table } = this;
    // A process may have ended between a batch and this.
    if (table.snapshot && table.config.write.mode === 'upsert') await repayMovedValues(table);
    const earlier = this.logEnds;
    const logEnds = new Map<string, readonly bigint[]>();
    for (const ended of await endedSnapshots(
      table,
      survey.topics.map(({ name }) => name),
    )) {
      const { topic, snapshotEnd } = ended;
      const partitions = survey.topics.filter(({ name }) => name === topic).flatMap(partitionsOf);
      const id = `${partitionName({ topic, partition: snapshotEnd.partition })} ${snapshotEnd.offset}`;
      const ends = earlier.get(id) ?? (await this.cluster.listOffsets(partitions, 'high-watermark'));
      logEnds.set(id, ends);
      const { txns } = table.snapshot!;
      const isPassed = partitions.every(
        (at, index) => (nextOffsetOf(txns, table.config.name, at) ?? 0n) >= (ends[index] ?? 0n),
      );
      if (isPassed || (isReached && sawEnd(survey, ended))) await settleSnapshot(table, ended);
    }
    this.logEnds = logEnds;
  }
}

function sawEnd({ mark }: Survey, { topic, snapshotEnd: { partition, offset } }: EndedSnapshot): boolean {
  return (mark.highWatermarks.get(partitionName({ topic, partition })) ?? 0n) > BigInt(offset);
}
