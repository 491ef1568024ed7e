import { systemClock } from '@weir/runtime';
import { describe } from 'vitest';
import { clusterContract } from './cluster-contract.ts';
import { MemoryKafka } from './memory/memory-kafka.ts';

function createTopic(kafka, partitions) {
  const name = 'events';
  const log = (partition) => kafka.partition({ topic: name, partition });
  let producers = 0n;
  kafka.createTopic(name, partitions);
  return {
    name,
    append: (partition, records) => log(partition).append(records),
    transactor: () => {
      const id = producers++;
      return {
        send: (records) => log(0).append(records, id),
        end: (outcome) => log(0).endTransaction(id, outcome),
      };
    },
    deleteBefore: (partition, offset) => log(partition).deleteBefore(BigInt(offset)),
    grow: (count) => kafka.growTopic(name, count),
    replace: () => kafka.createTopic(name, partitions),
    groupOffsets: (groupId) => [...kafka.group(groupId).offsets.values()].map(Number),
  };
}

describe('MemoryKafka', () => {
  clusterContract(() => {
    const cluster = new MemoryKafka(systemClock);
    return { cluster, hasTopicIds: true, createTopic: (partitions) => createTopic(cluster, partitions) };
  });
});
