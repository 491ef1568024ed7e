import { KafkaClient } from '@weir/kafka';
import { systemClock, systemRandom } from '@weir/runtime';
import { describe, expect, it, onTestFinished } from 'vitest';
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
  it.each([
    [{ 'retention.ms': 60_000 }, 60_000],
    [{ 'retention.ms': -1 }, undefined],
    [{ 'retention.ms': 60_000, 'cleanup.policy': 'compact' }, undefined],
  ])('reads the retention of a topic with %o as %s', async (config, retentionMs) => {
    const cluster = new KafkaClient({ brokers: [kafkaBrokers()], clock: systemClock, random: systemRandom });
    onTestFinished(() => cluster.close());
    expect(await cluster.retentionMs((await createTopic({ config })).name)).toBe(retentionMs);
  });

  it('goes on serving other topics after the broker has refused one', async () => {
    const cluster = new KafkaClient({ brokers: [kafkaBrokers()], clock: systemClock, random: systemRandom });
    onTestFinished(() => cluster.close());
    await expect(cluster.describeTopics(['not a name'])).rejects.toMatchObject({ kind: 'usage' });
    const { name } = await createTopic();
    expect(await cluster.listOffsets([{ topic: name, partition: 0 }], 'earliest')).toEqual([0n]);
  });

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
