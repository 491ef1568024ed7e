import { type Admin, Kafka, logLevel, type Message, Partitioners } from 'kafkajs';
import { waitFor } from './wait.ts';

export function kafkaClient(brokers: string): Kafka {
  return new Kafka({
    brokers: [brokers],
    logLevel: logLevel.NOTHING,
    retry: { initialRetryTime: 50, retries: 10 },
  });
}

/** Connects for one action only, because an idle kafkajs connection keeps a timer spinning. */
export async function withAdmin<T>(brokers: string, action: (admin: Admin) => Promise<T>): Promise<T> {
  const admin = kafkaClient(brokers).admin();
  await admin.connect();
  try {
    return await action(admin);
  } finally {
    await admin.disconnect();
  }
}

/** Returns once every partition answers. */
export async function createTopic(
  brokers: string,
  topic: string,
  partitions: number,
  config: Readonly<Record<string, string | number>> = {},
): Promise<void> {
  const configEntries = Object.entries(config).map(([name, value]) => ({ name, value: String(value) }));
  await withAdmin(brokers, (admin) =>
    // A topic of the same name may still be on its way out.
    waitFor(`the creation of ${topic}`, () =>
      admin.createTopics({
        topics: [{ topic, numPartitions: partitions, configEntries }],
        waitForLeaders: false,
      }),
    ),
  );
  await waitForPartitions(brokers, topic, partitions);
}

export async function waitForPartitions(brokers: string, topic: string, partitions: number): Promise<void> {
  await waitFor(`${partitions} partitions of ${topic}`, () =>
    withAdmin(brokers, async (admin) => (await admin.fetchTopicOffsets(topic)).length >= partitions).catch(
      () => false,
    ),
  );
}

export interface Position {
  readonly partition: number;
  readonly offset: number;
}

export type PlacedMessage = Message & { readonly partition: number };

/** Well under the broker's default limit for one batch. */
const MAX_REQUEST_BYTES = 512 * 1024;

/** Sends the messages in order, uncompressed, and returns where each one went. */
export async function sendMessages(
  brokers: string,
  topic: string,
  messages: readonly PlacedMessage[],
): Promise<Position[]> {
  const producer = kafkaClient(brokers).producer({
    allowAutoTopicCreation: false,
    createPartitioner: Partitioners.DefaultPartitioner,
  });
  await producer.connect();
  try {
    const positions: Position[] = [];
    for (const request of splitIntoRequests(messages)) {
      const replies = await producer.send({ topic, messages: request });
      const nextOffsets = new Map(replies.map((reply) => [reply.partition, Number(reply.baseOffset)]));
      for (const { partition } of request) {
        const offset = nextOffsets.get(partition)!;
        positions.push({ partition, offset });
        nextOffsets.set(partition, offset + 1);
      }
    }
    return positions;
  } finally {
    await producer.disconnect();
  }
}

function* splitIntoRequests(messages: readonly PlacedMessage[]): Generator<PlacedMessage[]> {
  let request: PlacedMessage[] = [];
  let bytes = 0;
  for (const message of messages) {
    const size = Buffer.byteLength(message.key ?? '') + Buffer.byteLength(message.value ?? '') + 100;
    if (request.length > 0 && bytes + size > MAX_REQUEST_BYTES) {
      yield request;
      request = [];
      bytes = 0;
    }
    request.push(message);
    bytes += size;
  }
  if (request.length > 0) yield request;
}
