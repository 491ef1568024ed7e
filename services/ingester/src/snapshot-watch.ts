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
import type { TopicMetadata } from './topic-watch.ts';

export class SnapshotWatch {
  /** By a snapshot's last record: the log ends from a look at Kafka after it was in the table. */
  private logEnds = new Map<string, readonly bigint[]>();
  private firstMetadata: TopicMetadata | undefined;
  private looking: Promise<void> | undefined;

  constructor(
    private readonly table: PipelineTable,
    private readonly cluster: KafkaCluster,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  noteMetadata(metadata: TopicMetadata, { isOneShot }: { readonly isOneShot: boolean }): void {
    this.firstMetadata ??= metadata;
    if (isOneShot) return;
    this.looking ??= this.look(metadata, false)
      .catch((error: unknown) => {
        // The next refresh tries again.
        if (!isTransient(error) && !isLockedError(error) && !hasCode(error, 'missing_file'))
          this.onFailure(error);
      })
      .finally(() => {
        this.looking = undefined;
      });
  }

  /** For a run that has caught up with all that its first refresh saw. */
  async finish(): Promise<void> {
    if (this.firstMetadata) await this.look(this.firstMetadata, true);
  }

  private async look(metadata: TopicMetadata, isReached: boolean): Promise<void> {
    const { table } = this;
    // A process may have ended between a batch and this.
    if (table.snapshot && table.config.write.mode === 'upsert') await repayMovedValues(table);
    const earlier = this.logEnds;
    const logEnds = new Map<string, readonly bigint[]>();
    for (const ended of await endedSnapshots(
      table,
      metadata.topics.map(({ name }) => name),
    )) {
      const { topic, snapshotEnd } = ended;
      const partitions = metadata.topics.filter(({ name }) => name === topic).flatMap(partitionsOf);
      const id = `${partitionName({ topic, partition: snapshotEnd.partition })} ${snapshotEnd.offset}`;
      const ends = earlier.get(id) ?? (await this.cluster.listOffsets(partitions, 'high-watermark'));
      logEnds.set(id, ends);
      const { txns } = table.snapshot!;
      const isPassed = partitions.every(
        (at, index) => (nextOffsetOf(txns, table.config.name, at) ?? 0n) >= (ends[index] ?? 0n),
      );
      if (isPassed || (isReached && sawEnd(metadata, ended))) await settleSnapshot(table, ended);
    }
    this.logEnds = logEnds;
  }
}

function sawEnd(
  { watermarks }: TopicMetadata,
  { topic, snapshotEnd: { partition, offset } }: EndedSnapshot,
): boolean {
  return (watermarks.highWatermarks.get(partitionName({ topic, partition })) ?? 0n) > BigInt(offset);
}
