import { type Broker, type BrokerOptions, startKafka } from '../../tools/stack/kafka.ts';
import { createTopic as createOnBroker, waitForPartitions, withAdmin } from '../../tools/stack/topics.ts';
import { waitFor } from '../../tools/stack/wait.ts';
import { cleanUpLater } from './clean-up.ts';
import { eventually } from './eventually.ts';
import { kafkaBrokers } from './needs.ts';
import { tempFolder, uniqueName } from './scratch.ts';

export interface TopicOptions {
  /** Unique by default. */
  readonly name?: string;
  /** 1 by default. */
  readonly partitions?: number;
  /** Such as `{ 'cleanup.policy': 'compact' }`. */
  readonly config?: Readonly<Record<string, string | number>>;
  /** The shared broker by default. */
  readonly brokers?: string;
}

/** Each method returns once its change can be seen. Offsets come as lists indexed by partition. */
export class Topic {
  constructor(
    readonly brokers: string,
    readonly name: string,
    public partitions: number,
  ) {}

  async addPartitions(added: number): Promise<void> {
    const count = this.partitions + added;
    await withAdmin(this.brokers, (admin) =>
      admin.createPartitions({ topicPartitions: [{ topic: this.name, count }] }),
    );
    await waitForPartitions(this.brokers, this.name, count);
    this.partitions = count;
  }

  /** Moves the log start, as retention does. */
  async deleteRecords(partition: number, beforeOffset: number): Promise<void> {
    const partitions = [{ partition, offset: String(beforeOffset) }];
    await withAdmin(this.brokers, async (admin) => {
      // kafkajs looks for the leaders before it has loaded the topic's metadata.
      await admin.fetchTopicMetadata({ topics: [this.name] });
      await admin.deleteTopicRecords({ topic: this.name, partitions });
    });
  }

  async delete(): Promise<void> {
    await withAdmin(this.brokers, async (admin) => {
      await admin.deleteTopics({ topics: [this.name] });
      await eventually(async () => !(await admin.listTopics()).includes(this.name));
    });
  }

  /** Each partition's log start, and its last stable offset (the offset after its last settled record). */
  async offsets(): Promise<{ start: number; end: number }[]> {
    const offsets = await withAdmin(this.brokers, (admin) => admin.fetchTopicOffsets(this.name));
    return offsets.sort(byPartition).map(({ low, high }) => ({ start: Number(low), end: Number(high) }));
  }

  /** The offsets that a consumer group has committed; -1 for none. */
  async groupOffsets(groupId: string): Promise<number[]> {
    const [topic] = await waitFor('the group coordinator', () =>
      withAdmin(this.brokers, (admin) => admin.fetchOffsets({ groupId, topics: [this.name] })).catch(
        (error) => {
          // A new broker sets up its coordinator only when the first group asks for it.
          if (!/COORDINATOR|LOAD_IN_PROGRESS/.test(error.type)) throw error;
          return undefined;
        },
      ),
    );
    return topic!.partitions.sort(byPartition).map(({ offset }) => Number(offset));
  }
}

const byPartition = (a: { partition: number }, b: { partition: number }): number => a.partition - b.partition;

export async function createTopic(options: TopicOptions = {}): Promise<Topic> {
  const { name = uniqueName('topic'), partitions = 1, brokers = kafkaBrokers() } = options;
  await createOnBroker(brokers, name, partitions, options.config);
  // A stack that is left running would otherwise gather topics. The test may have deleted this one.
  if (brokers === kafkaBrokers()) {
    cleanUpLater(() =>
      withAdmin(brokers, async (admin) => {
        if ((await admin.listTopics()).includes(name)) await admin.deleteTopics({ topics: [name] });
      }),
    );
  }
  return new Topic(brokers, name, partitions);
}

/** A group's state (`Stable`, `PreparingRebalance`, `Empty`, `Dead`...) and how many members it has. */
export async function describeGroup(
  groupId: string,
  brokers: string = kafkaBrokers(),
): Promise<{ state: string; members: number }> {
  const { groups } = await withAdmin(brokers, (admin) => admin.describeGroups([groupId]));
  return { state: groups[0]!.state, members: groups[0]!.members.length };
}

/** A broker that this test alone uses, and may stop and restart. It takes seconds to start. */
export async function startPrivateBroker(options: BrokerOptions = {}): Promise<Broker> {
  const broker = await startKafka(tempFolder(), options);
  cleanUpLater(() => broker.stop());
  return broker;
}
