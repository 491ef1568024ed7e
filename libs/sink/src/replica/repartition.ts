/**
 * A Kafka key holds its schema, so a key column with a new name or type sends each row's later events to another
 * partition. An update that leaves out a large value must not overtake the event that has it.
 */
import type { TopicPartition } from '@weir/kafka';
import { type BadRecord, type EncodedBatch, isBefore, isSameSchema, type RowPlan } from '@weir/rows';

/** Whether a batch has ended at a change of columns that does more than add some. */
export function mayRepartition({ sourceHistory }: RowPlan, { change }: BadRecord): boolean {
  const latest = sourceHistory?.tables.find(({ source }) => source === change?.source)?.versions.at(-1);
  if (!change || !latest) return false;
  const { names, types } = change.schema;
  return latest.names.some((name, index) => types[names.indexOf(name)] !== latest.types[index]);
}

/** `next` is a batch of each partition's next record. One with no position may have an earlier event behind it. */
export function partitionsBehind(next: EncodedBatch, { stamp, change, key }: BadRecord): TopicPartition[] {
  const { partitions = [], stamps = [] } = next.records.changes?.origins ?? {};
  const isPast = ({ topic, partition }: TopicPartition): boolean =>
    !key && isBefore(stamp, stamps[partitions.indexOf(`${topic}:${partition}`)]);
  const other = next.stoppedAt;
  const isEarlierChange =
    other?.change &&
    (!change || (isBefore(other.stamp, stamp) && !isSameSchema(other.change.schema, change.schema)));
  return [...next.ranges.filter((range) => !isPast(range)), ...(isEarlierChange ? [other] : [])];
}
