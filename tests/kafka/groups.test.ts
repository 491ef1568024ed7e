import { KafkaClient } from '@weir/kafka';
import { systemClock, systemRandom } from '@weir/runtime';
import kafkajs from 'kafkajs';
import { expect, it, onTestFinished } from 'vitest';
import { createTopic, describeWith, eventually, kafkaBrokers } from '../support/index.ts';

const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;

function join(topic, table) {
  const client = new KafkaClient({ brokers: [kafkaBrokers()], clock: systemClock, random: systemRandom });
  const seen = { partitions: undefined };
  const member = client.joinGroup({
    groupId: topic.name,
    sessionTimeoutMs: 6000,
    onAssignment: (assigned) => {
      seen.partitions = assigned.map((at) => `${at.topic === topic.name ? '' : at.topic}${at.partition}`);
    },
    onHealthy: () => {},
    onError: (error) => expect.soft(error).toMatchObject({ kind: 'transient' }),
  });
  onTestFinished(() => member.leave().then(() => client.close()));
  member.subscribe([{ name: topic.name, partitionCount: topic.partitions, table }]);
  const mirror = (nextOffset) => member.mirror([{ topic: topic.name, partition: 0, nextOffset }]);
  return { member, seen, mirror };
}

/** Speaks the group protocol of the first release, which deals each topic out among all who name it. */
async function joinAsFirstRelease(topic) {
  const assigner = () => ({
    name: 'weir',
    version: 0,
    protocol: ({ topics }) => ({
      name: 'weir',
      metadata: MemberMetadata.encode({ version: 0, topics, userData: Buffer.from(`[${topic.partitions}]`) }),
    }),
    assign: async ({ members }) => {
      const named = members.map(({ memberMetadata }) => MemberMetadata.decode(memberMetadata));
      return members.map(({ memberId }, index) => {
        const [name] = named[index].topics;
        const readers = named.filter(({ topics }) => topics[0] === name);
        const share = [...Array(JSON.parse(named[index].userData)[0]).keys()].filter(
          (partition) => readers[partition % readers.length] === named[index],
        );
        return {
          memberId,
          memberAssignment: MemberAssignment.encode({ version: 0, assignment: { [name]: share } }),
        };
      });
    },
  });
  const consumer = new kafkajs.Kafka({ brokers: [kafkaBrokers()], logLevel: 0 }).consumer({
    groupId: topic.name,
    partitionAssigners: [assigner],
    heartbeatInterval: 200,
    maxWaitTimeInMs: 200,
  });
  const seen = { partitions: undefined };
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    seen.partitions = payload.memberAssignment[topic.name];
  });
  onTestFinished(() => consumer.disconnect());
  await consumer.subscribe({ topic: topic.name });
  await consumer.run({ eachMessage: async () => {} });
  return seen;
}

describeWith(['kafka'], 'a group with several tables', () => {
  it('shows lag tools the slowest table, until that one leaves', async () => {
    const topic = await createTopic();
    const [slow, fast] = [join(topic, 'slow'), join(topic, 'fast')];
    const shows = (offset) =>
      eventually(async () => expect(await topic.groupOffsets(topic.name)).toEqual([offset]));
    await eventually(() => expect([slow.seen.partitions, fast.seen.partitions]).toEqual([['0'], ['0']]));
    fast.mirror(90n);
    await shows(90);
    slow.mirror(5n);
    await shows(5);
    slow.mirror(200n);
    await shows(90);
    await fast.member.leave();
    await shows(200);
  });

  it.each(['first', 'current'])(
    'starves no table when an instance of the %s release leads',
    async (leader) => {
      const topic = await createTopic({ partitions: 2 });
      const early = leader === 'first' ? await joinAsFirstRelease(topic) : undefined;
      const [a, b, other] = [join(topic, 'one'), join(topic, 'one'), join(topic, 'other')];
      await eventually(() => expect(other.seen.partitions).toBeDefined());
      const old = early ?? (await joinAsFirstRelease(topic));
      await eventually(() => {
        expect([a.seen.partitions, b.seen.partitions].sort()).toEqual([['0'], ['1']]);
        expect([other.seen.partitions, old.partitions]).toEqual([
          ['0', '1'],
          [0, 1],
        ]);
      });
    },
  );
});
