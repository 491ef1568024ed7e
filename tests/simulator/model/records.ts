/** What a commit has read from Kafka, and what its writer's settings should make of each record. */
import type { PipelineConfig } from '@weir/config';
import type { ProducedRecord, Producer } from '../world/producer.ts';
import { nextOffsetAt } from './entries.ts';
import type { ObservedCommit } from './table-model.ts';

/** A `change` is merged into the table by its key. */
export type Place = 'row' | 'change' | 'dead letter' | 'filtered' | 'tombstone';

export function isBatch({ operation }: ObservedCommit): boolean {
  return operation === 'STREAMING UPDATE' || operation === 'MERGE';
}

/** Partition by partition, which is the order in which a batch applies them. */
export function recordsPassed({ before, after }: ObservedCommit, producer: Producer): ProducedRecord[] {
  return producer.records.flatMap((records, partition) => {
    const [from = 0, to = 0] = [nextOffsetAt(before, partition), nextOffsetAt(after, partition)];
    return records.filter(({ offset, state }) => from <= offset && offset < to && state === 'committed');
  });
}

/** As `partition@offset`: the dead letters that a replay says it has resolved, in its order. */
export function replayedBy({ notes }: ObservedCommit): string[] {
  return Array.from(
    notes.offsets!.matchAll(/(\d+) (\d+)-/g),
    ([, partition, offset]) => `${partition}@${offset}`,
  );
}

export function placeOf({ kind }: ProducedRecord, { filter, checks, write }: PipelineConfig): Place {
  if (kind === 'truncate') return 'tombstone';
  if (kind === 'tombstone') return write.mode === 'upsert' ? 'change' : 'tombstone';
  if (kind === 'heartbeat' && filter !== undefined) return 'filtered';
  if (kind === 'malformed' || (kind === 'refund' && checks.length > 0)) return 'dead letter';
  return write.mode === 'append' ? 'row' : 'change';
}

export function isExpiry({ operation, writer }: ObservedCommit): boolean {
  return operation === 'DELETE' && writer.config.table.expire !== undefined;
}
