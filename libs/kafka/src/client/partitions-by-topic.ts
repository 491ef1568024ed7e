import type { TopicPartition } from '../cluster.ts';

/** The nesting that Kafka's requests use. */
export function partitionsByTopic<Partition extends TopicPartition, Entry>(
  partitions: Iterable<Partition>,
  entryOf: (partition: Partition) => Entry,
): { topic: string; partitions: Entry[] }[] {
  const topics = new Map<string, Entry[]>();
  for (const partition of partitions) {
    if (!topics.has(partition.topic)) topics.set(partition.topic, []);
    topics.get(partition.topic)!.push(entryOf(partition));
  }
  return [...topics].map(([topic, entries]) => ({ topic, partitions: entries }));
}
