/** The ingester, in this process, against what real producers and a real broker do. */

import { KafkaClient, loadCodecs, readSpan } from '@weir/kafka';
import { systemClock, systemRandom } from '@weir/runtime';
import { expect, it } from 'vitest';
import { batchHeaders } from '../../libs/kafka/src/records/batch-header.ts';
import { offsetsIn } from '../../libs/kafka/test/batches.ts';
import { gate, soon, span, World } from '../../services/ingester/test/world.ts';
import {
  CODECS,
  createTopic,
  describeGroup,
  describeWith,
  eventually,
  produce,
  produceWith,
  runPython,
  startProducer,
} from '../support/index.ts';

const connect = ({ brokers }) =>
  new KafkaClient({ brokers: [brokers], clock: systemClock, random: systemRandom });
const worldOf = (topic) => new World(topic.name, () => connect(topic));
const records = (ids, more = {}) => ids.map((id) => ({ value: { id }, ...more }));

async function slicesOf(topic) {
  await loadCodecs();
  const cluster = connect(topic);
  const start = { topic: topic.name, partition: 0, topicId: undefined, offset: 0n };
  const [end] = await cluster.listOffsets([start], 'last-stable');
  const slices = [];
  for await (const slice of readSpan(cluster, start, end, soon)) slices.push(slice);
  cluster.close();
  return slices;
}
const headersOf = async (topic) =>
  (await slicesOf(topic)).flatMap((slice) => [...batchHeaders(slice.batches)]);

describeWith(['kafka', 'python'], 'the ingester on Apache Kafka', () => {
  it.each(['java', 'librdkafka'])('decodes all five codecs in one partition, from %s', async (client) => {
    const topic = await createTopic();
    // Batches beyond 64 KiB span several blocks of snappy and lz4.
    const config = { 'batch.size': 500_000, 'linger.ms': 5000 };
    const padded = (id) => ({ value: { id, padding: 'weir '.repeat(200) } });
    for (const [index, codec] of CODECS.entries())
      await produceWith(client, topic, span(index * 100, index * 100 + 99).map(padded), { codec, config });
    expect(new Set((await headersOf(topic)).map(({ codec }) => codec)).size).toBe(5);
    const world = worldOf(topic);
    await world.catchUp();
    expect(await world.ids()).toEqual(span(0, 499));
  });

  it('takes one batch of 300,000 tiny records', async () => {
    const topic = await createTopic({ config: { 'max.message.bytes': 20_000_000 } });
    const large = {
      'batch.size': 2e7,
      'message.max.bytes': 2e7,
      'batch.num.messages': 1e6,
      'linger.ms': 60_000,
    };
    const config = { ...large, 'bootstrap.servers': topic.brokers, 'queue.buffering.max.messages': 1e6 };
    await runPython(
      `from confluent_kafka import Producer
producer = Producer(input["config"])
producer.list_topics(input["topic"])
for id in range(300_000):
    producer.produce(input["topic"], b'{"id":%d}' % id, partition=0)
producer.flush()`,
      { config, topic: topic.name },
    );
    expect((await headersOf(topic)).map(({ recordCount }) => recordCount)).toEqual([300_000]);
    const world = worldOf(topic);
    await world.catchUp();
    const ids = await world.ids();
    expect([ids.length, ids.every((id, index) => id === index)]).toEqual([300_000, true]);
  });

  it('takes only the commit between two aborts, and its lag reaches zero', async () => {
    const topic = await createTopic();
    const world = worldOf(topic);
    const run = world.start();
    const producer = await startProducer('librdkafka', topic, { transactional: true, codec: 'lz4' });
    for (const [ids, outcome] of [
      [[-1, -2, -3], 'abort'],
      [[1, 2], 'commit'],
      [[-4, -5, -6], 'abort'],
    ]) {
      await producer.begin();
      await producer.send(records(ids, { key: new Uint8Array(4) }));
      await producer[outcome]();
    }
    await world.reaches(11);
    await eventually(async () => expect(await topic.groupOffsets(topic.name)).toEqual([11]));
    await run.stop();
    expect(await world.ids()).toEqual([1, 2]);
  });

  it('takes exactly what the log cleaner has left', async () => {
    const eager = { 'cleanup.policy': 'compact', 'segment.ms': 100, 'min.cleanable.dirty.ratio': 0 };
    const topic = await createTopic({ config: eager });
    const hoursAgo = (hours) => Date.now() - hours * 3_600_000;
    const keyed = (ids, timestampMs) =>
      ids.map((id) => ({ key: String(id % 3), value: { id }, timestampMs }));
    await produce(topic, keyed(span(0, 9), hoursAgo(3)));
    await produce(topic, keyed(span(10, 19), hoursAgo(2)));
    await produce(topic, [{ key: 'last', value: { id: 20 }, timestampMs: hoursAgo(1) }]);
    const left = [17, 18, 19, 20];
    await eventually(async () => expect((await slicesOf(topic)).flatMap(offsetsIn)).toEqual(left));
    const world = worldOf(topic);
    await world.catchUp();
    expect([await world.ids(), await world.nextOffset()]).toEqual([left, 21]);
  });

  it('keeps its place through a flush longer than the session, and rebalances once for a newcomer', async () => {
    const topic = await createTopic({ partitions: 2 });
    await produce(topic, records([0, 1]));
    const world = worldOf(topic);
    const sessionTimeoutMs = 4000;
    const upload = gate();
    const put = async (real, key, bytes) => {
      await upload.pass();
      return real(key, bytes);
    };
    const first = world.start({}, { sessionTimeoutMs, store: { put } });
    await upload.reached;
    const second = world.start({}, { sessionTimeoutMs });
    const assignments = () =>
      [first, second].map(({ logs }) => logs.filter((line) => /^Assigned/.test(line)).length);
    await soon(() => expect(assignments()).toEqual([2, 1]));
    await systemClock.sleep(sessionTimeoutMs * 1.5);
    expect([await describeGroup(topic.name), assignments()]).toEqual([
      { state: 'Stable', members: 2 },
      [2, 1],
    ]);

    upload.open();
    await produce(topic, records([2, 3]));
    await Promise.all([world.reaches(2, 0), world.reaches(2, 1)]);
    await Promise.all([first.stop(), second.stop()]);
    expect(await world.ids()).toEqual([0, 1, 2, 3]);
  });
});
