/** Three independent Kafka clients behind one record shape. All return where each record went, in order. */
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Child } from '../../tools/stack/child.ts';
import { installKafka } from '../../tools/stack/install.ts';
import { SMALL_JVM } from '../../tools/stack/kafka.ts';
import { type Position, sendMessages } from '../../tools/stack/topics.ts';
import { cleanUpLater } from './clean-up.ts';
import { pythonPath } from './needs.ts';
import { uniqueName } from './scratch.ts';
import type { Topic } from './topic.ts';

export interface TestRecord {
  /** Text and bytes go as they are, null is a tombstone, and any other object goes as JSON. */
  readonly value: string | Uint8Array | object | null;
  readonly key?: string | Uint8Array | null;
  /** By default, records are dealt to the partitions in turn. */
  readonly partition?: number;
  readonly timestampMs?: number;
  readonly headers?: Readonly<Record<string, string | Uint8Array>>;
}

export const CODECS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const;
export type Codec = (typeof CODECS)[number];

export interface ProducerOptions {
  readonly codec?: Codec;
  /** The client's own settings, such as `linger.ms`. */
  readonly config?: Readonly<Record<string, string | number | boolean>>;
}

interface WireRecord {
  readonly partition: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly timestamp: string;
  readonly headers: Record<string, Buffer>;
}

function toWire(topic: Topic, records: readonly TestRecord[]): WireRecord[] {
  return records.map((record, index) => ({
    partition: record.partition ?? index % topic.partitions,
    key: toBytes(record.key ?? null),
    value: toBytes(record.value),
    timestamp: String(record.timestampMs ?? Date.now()),
    headers: Object.fromEntries(
      Object.entries(record.headers ?? {}).map(([name, value]) => [name, toBytes(value)!]),
    ),
  }));
}

function toBytes(value: TestRecord['value']): Buffer | null {
  if (value === null) return null;
  if (value instanceof Uint8Array) return Buffer.from(value);
  return Buffer.from(typeof value === 'string' ? value : JSON.stringify(value));
}

/** The quick way: in this process, uncompressed. */
export function produce(topic: Topic, records: readonly TestRecord[]): Promise<Position[]> {
  return sendMessages(topic.brokers, topic.name, toWire(topic, records));
}

/**
 * Drives a producer in another process. A record is the line `send PARTITION TIMESTAMP KEY VALUE
 * [HEADER VALUE]...` in base64, with `-` for null. Any other line is a command, answered by one line.
 */
export class Producer {
  private readonly replies: AsyncIterator<string>;

  constructor(
    private readonly topic: Topic,
    private readonly child: Child,
  ) {
    this.replies = createInterface({ input: child.process.stdout })[Symbol.asyncIterator]();
    cleanUpLater(() => this.kill());
  }

  /** Resolves when the broker has the records, inside a transaction too. */
  async send(records: readonly TestRecord[]): Promise<Position[]> {
    const wire = toWire(this.topic, records);
    for (const { partition, timestamp, key, value, headers } of wire) {
      const headerFields = Object.entries(headers).flatMap(([name, bytes]) => [Buffer.from(name), bytes]);
      const fields = [key, value, ...headerFields].map((bytes) => bytes?.toString('base64') ?? '-');
      this.child.process.stdin.write(`send ${partition} ${timestamp} ${fields.join(' ')}\n`);
    }
    const offsets: number[] = JSON.parse(await this.command('flush'));
    return wire.map(({ partition }, index) => ({ partition, offset: offsets[index]! }));
  }

  async begin(): Promise<void> {
    await this.command('begin');
  }

  async commit(): Promise<void> {
    await this.command('commit');
  }

  async abort(): Promise<void> {
    await this.command('abort');
  }

  /** Leaves an open transaction open, as a crash would. */
  async kill(): Promise<void> {
    await this.child.stop('SIGKILL');
  }

  private async command(name: string): Promise<string> {
    this.child.process.stdin.write(`${name}\n`);
    const reply = await this.replies.next();
    if (reply.done) throw new Error(`The producer failed at "${name}":\n${(await this.child.exited).stderr}`);
    return reply.value;
  }
}

export type Client = 'librdkafka' | 'java';

/** librdkafka needs the `python` part. With `transactional`, call `begin` before `send`. */
export async function startProducer(
  client: Client,
  topic: Topic,
  options: ProducerOptions & { readonly transactional?: boolean } = {},
): Promise<Producer> {
  const config = {
    'bootstrap.servers': topic.brokers,
    'compression.type': options.codec ?? 'none',
    'enable.idempotence': true,
    'linger.ms': 50,
    ...(options.transactional ? { 'transactional.id': uniqueName('producer') } : {}),
    ...options.config,
  };
  const args = [topic.name, ...Object.entries(config).map(([name, value]) => `${name}=${value}`)];
  if (client === 'librdkafka')
    return new Producer(topic, new Child(pythonPath(), [program('produce.py'), ...args]));
  const { java, classPath } = await installKafka();
  const jvm = [...SMALL_JVM, '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn', '-cp', classPath];
  return new Producer(topic, new Child(java, [...jvm, program('Produce.java'), ...args]));
}

export async function produceWith(
  client: Client,
  topic: Topic,
  records: readonly TestRecord[],
  options: ProducerOptions = {},
): Promise<Position[]> {
  const producer = await startProducer(client, topic, options);
  const positions = await producer.send(records);
  await producer.kill();
  return positions;
}

function program(name: string): string {
  return fileURLToPath(new URL(`programs/${name}`, import.meta.url));
}
