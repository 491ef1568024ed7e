import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { beforeAll, expect, it } from 'vitest';
import {
  BUCKET,
  createTopic,
  describeWith,
  ENGINES,
  eventually,
  listS3,
  produce,
  produceWith,
  readTable,
  runPython,
  s3Client,
  s3Endpoint,
  s3Location,
  startProducer,
  startS3Proxy,
  startTcpProxy,
  tempFolder,
  uniqueName,
} from './index.ts';

describeWith(['kafka', 'python'], 'the producers', () => {
  const consume = (topic, count) =>
    runPython(
      `
      from confluent_kafka import Consumer, TopicPartition
      consumer = Consumer({'bootstrap.servers': input['brokers'], 'group.id': input['name']})
      consumer.assign([TopicPartition(input['name'], 0, 0)])
      result = [[m.offset(), m.key(), m.value(), m.headers(), m.timestamp()[1]] for m in consumer.consume(input['count'], 30)]
      `,
      { ...topic, count },
    );

  it('write the same records, and say where they went', async () => {
    const topic = await createTopic();
    const records = [
      { key: 'k', value: { a: 'é' }, headers: { h: '' }, timestampMs: 1000 },
      { value: null, timestampMs: 2000 },
    ];
    const positions = [
      ...(await produce(topic, records)),
      ...(await produceWith('librdkafka', topic, records, { codec: 'zstd' })),
      ...(await produceWith('java', topic, records, { codec: 'lz4' })),
    ];
    expect(positions.map(({ offset }) => offset)).toEqual([0, 1, 2, 3, 4, 5]);
    expect(await consume(topic, 6)).toEqual(
      [0, 2, 4].flatMap((offset) => [
        [offset, Buffer.from('k'), Buffer.from('{"a":"é"}'), [['h', Buffer.alloc(0)]], 1000],
        [offset + 1, null, null, null, 2000],
      ]),
    );
  });

  it('commit and abort transactions', async () => {
    const topic = await createTopic();
    const producer = await startProducer('librdkafka', topic, { transactional: true });
    await producer.begin();
    await producer.send([{ value: 'aborted' }]);
    await producer.abort();
    await producer.begin();
    await producer.send([{ value: 'committed', timestampMs: 1 }]);
    await producer.commit();
    expect(await consume(topic, 1)).toEqual([[2, null, Buffer.from('committed'), null, 1]]);
  });

  it('reach partitions that were added, in a topic whose start has moved', async () => {
    const topic = await createTopic();
    await topic.addPartitions(1);
    await produce(topic, [{ value: 'a' }, { value: 'b' }, { value: 'c' }]);
    await topic.deleteRecords(0, 1);
    expect(await topic.offsets()).toEqual([
      { start: 1, end: 2 },
      { start: 0, end: 1 },
    ]);
    expect(await topic.groupOffsets(uniqueName())).toEqual([-1, -1]);
    await topic.delete();
    expect(await (await createTopic({ name: topic.name })).offsets()).toEqual([{ start: 0, end: 0 }]);
  });
});

describeWith(['minio', 'python'], 'the table readers', () => {
  const locations = { local: '', MinIO: s3Location() };
  beforeAll(async () => {
    locations.local = join(tempFolder(), 'table');
    await runPython(
      `
      import datetime, decimal, deltalake, pyarrow as pa
      table = pa.table({
          'id': [input['id']], 'bytes': [input['bytes']], 'ratio': [float('nan')], 'price': [decimal.Decimal('1.50')],
          'at': [datetime.datetime(2026, 3, 1, 12, 0, 0, 1, datetime.UTC)], 'device': [{'os': 'linux'}],
          'tags': pa.array([[('a', 1)]], pa.map_(pa.string(), pa.int64())),
      })
      for location in input['locations']:
          for _ in range(2):
              deltalake.write_deltalake(location, table, mode='append', storage_options=storage_options(location))
      `,
      { id: 2n ** 63n - 1n, bytes: Buffer.from([0, 255]), locations: Object.values(locations) },
    );
  });
  const row = {
    id: 2n ** 63n - 1n,
    bytes: Buffer.from([0, 255]),
    ratio: Number.NaN,
    price: '1.50',
    at: '2026-03-01T12:00:00.000001Z',
    device: { os: 'linux' },
    tags: [['a', 1]],
  };

  it.each(ENGINES)('%s gives exact values from a folder and from MinIO', async (engine) => {
    expect(await readTable(locations.MinIO, engine)).toEqual([row, row]);
    expect(await readTable(locations.local, engine, 'select * from t', { version: 0 })).toEqual([row]);
  });
});

describeWith(['minio'], 'the proxies', () => {
  const put = async (endpoint, location) => {
    const client = new S3Client({ endpoint, forcePathStyle: true, maxAttempts: 1 });
    await client.send(new PutObjectCommand({ Bucket: BUCKET, Key: keyIn(location), Body: 'abcd' }));
  };
  const keyIn = (location) => `${location.split('/').at(-1)}/a=b c`;

  it.each([
    ['drop-reply', ['a=b c']],
    ['500-after-saving', ['a=b c']],
    ['drop-request', []],
    ['409', []],
    ['503', []],
  ] as const)('%s fails one request and stores %j', async (fault, stored) => {
    const proxy = await startS3Proxy();
    const location = s3Location();
    const injection = proxy.inject({ method: 'PUT' }, fault);
    await expect(put(proxy.endpoint, location)).rejects.toThrow();
    expect(await listS3(location)).toEqual(stored);
    await put(proxy.endpoint, location);
    expect(injection.hits).toBe(1);
  });

  it('hold a request until it is released, and stall a body half-way', async () => {
    const proxy = await startS3Proxy();
    const location = s3Location();
    const hold = proxy.hold({ path: /a=b c$/ });
    const putting = put(proxy.endpoint, location);
    await hold.reached;
    expect(await listS3(location)).toEqual([]);
    await hold.release();
    expect(await listS3(location)).toEqual(['a=b c']);
    await putting;

    proxy.inject({ method: 'GET' }, 'stall-body');
    const { Body } = await s3Client(proxy.endpoint).send(
      new GetObjectCommand({ Bucket: BUCKET, Key: keyIn(location) }),
    );
    const reader = Body!.transformToWebStream().getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe('ab');
    await reader.cancel();
  });

  it('swallow traffic, and reset the damaged connection on healing', async () => {
    const proxy = await startTcpProxy(s3Endpoint());
    const socket = connect(Number(proxy.address.split(':')[1]), '127.0.0.1').resume();
    await once(socket, 'connect');
    proxy.swallow();
    socket.write('GET /minio/health/live HTTP/1.1\r\nHost: minio\r\n\r\n');
    await eventually(() => proxy.swallowedBytes > 0);
    proxy.heal();
    await once(socket, 'close');
    expect(socket.bytesRead).toBe(0);
    await put(`http://${proxy.address}`, s3Location());
  });
});
