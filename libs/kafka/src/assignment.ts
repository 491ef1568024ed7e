import type { TopicPartition } from './cluster.ts';

/** A member's topics, each with the number of partitions that it has seen. */
export type Subscription = ReadonlyMap<string, number>;

/** Gives each partition to the least loaded member that reads its topic. Members' topics differ during a roll-out. */
export function assignPartitions(members: ReadonlyMap<string, Subscription>): Map<string, TopicPartition[]> {
  const memberIds = [...members.keys()].sort();
  const assigned = new Map(memberIds.map((id): [string, TopicPartition[]] => [id, []]));
  const topics = new Set([...members.values()].flatMap((subscription) => [...subscription.keys()]));
  for (const topic of [...topics].sort()) {
    const readers = memberIds.filter((id) => members.get(id)!.has(topic));
    const shares = readers.map((id) => assigned.get(id)!);
    const partitionCount = Math.max(...readers.map((id) => members.get(id)!.get(topic)!));
    for (let partition = 0; partition < partitionCount; partition++) {
      shares
        .reduce((least, share) => (share.length < least.length ? share : least))
        .push({ topic, partition });
    }
  }
  return assigned;
}
