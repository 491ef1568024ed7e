import { systemClock, systemRandom } from '@weir/clock';
import { KafkaClient } from '@weir/kafka';
import { describe } from 'vitest';
import { clusterContract } from '../../libs/kafka/test/cluster-contract.ts';
import { createTopic, describeWith, kafkaBrokers, produce, startProducer } from '../support/index.ts';

async function transactor(topic) {
  const producer = await startProducer('librdkafka', topic, { transactional: true });
  let isOpen = false;
  return {
    send: async (records) => {
      if (!isOpen) await producer.begin();
      isOpen = true;
      await producer.send(records);
    },
    end: async (outcome) => {
      await producer[outcome]();
      isOpen = false;
    },
  };
}

async function realTopic(partitions) {
  const topic = await createTopic({ partitions });
  return {
    name: topic.name,
    append: (partition, records) =>
      produce(
        topic,
        records.map((record) => ({ ...record, partition })),
      ),
    transactor: () => transactor(topic),
    deleteBefore: (partition, offset) => topic.deleteRecords(partition, offset),
    grow: (count) => topic.addPartitions(count - topic.partitions),
    replace: async () => {
      await topic.delete();
      await createTopic({ name: topic.name, partitions });
    },
    groupOffsets: (groupId) => topic.groupOffsets(groupId),
  };
}

describeWith(['kafka', 'python'], 'KafkaClient', () => {
  describe.each([
    ['with topic ids', true],
    ['in the versions from before topic ids', false],
  ])('%s', (_, hasTopicIds) => {
    clusterContract(() => ({
      cluster: new KafkaClient({
        brokers: [kafkaBrokers()],
        clock: systemClock,
        random: systemRandom,
        withoutTopicIds: !hasTopicIds,
      }),
      hasTopicIds,
      createTopic: realTopic,
    }));
  });
});
