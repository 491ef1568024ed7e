import { expect, it } from 'vitest';
import {
  createTopic,
  describeWith,
  produce,
  readTable,
  runPython,
  runWeir,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { peakMiB, residentMiB } from './process-usage.ts';

const LIMIT_MIB = 384;
const RECORD_BYTES = 1000;
const BACKLOG_RECORDS = Math.ceil((10 * LIMIT_MIB * 2 ** 20) / RECORD_BYTES);
const DAYS = 4000;
const COMMITS = 5000;
const LONG_WAIT_MS = 1_800_000;

// Most records arrive in the order of their days. The last 2% are scattered, so that one batch holds every day.
const PRODUCE_BACKLOG = `
  import datetime, random
  from confluent_kafka import Producer
  count, size = input['count'], input['size']
  days = [str(datetime.date(2010, 1, 1) + datetime.timedelta(n)) for n in range(input['days'])]
  noise = random.Random(1).randbytes(1 << 20).hex()
  producer = Producer({'bootstrap.servers': input['brokers'], 'linger.ms': 50, 'enable.idempotence': True})
  for id in range(count):
      day = days[id * len(days) // count if id < count * 0.98 else id % len(days)]
      head = '{"id":%d,"day":"%s","text":"' % (id, day)
      at = id * 7919 % (len(noise) - size)
      producer.produce(input['topic'], head + noise[at:at + size - len(head) - 2] + '"}')
      if id % 50000 == 0: producer.flush()
  result = producer.flush()
`;

const MIB = 2 ** 20;
const SWELLING_LIMIT_MIB = 512;
/** Small in Kafka, or few, and large in memory. `value` is Python, for the record numbered `id`. */
const SWELLING_INPUTS = [
  {
    name: 'a zstd backlog of log lines with one stack trace',
    value: `'{"id":%d,"trace":"%s"}' % (id, 'at com.example.Service.call(Service.java:42) ' * 81)`,
    count: 270_000,
    codec: 'zstd',
  },
  {
    name: 'one record batch that expands to 200 MiB',
    value: `'{"id":%d,"text":"%s"}' % (id, 'x' * 4096)`,
    count: 51_000,
    codec: 'zstd',
    batchBytes: 256 * MIB,
  },
  {
    name: 'one message of 15 MiB of zeros',
    value: `'{"id":%d,"zeros":[%s0]}' % (id, '0,' * (15 << 19))`,
    count: 1,
    deadLetters: 1,
  },
  {
    name: 'twenty messages of 15 MiB',
    value: `'{"id":%d,"text":"%s"}' % (id, random.randbytes(15 << 19).hex())`,
    count: 20,
  },
];

const PRODUCE_SWELLING = `
  import random
  from confluent_kafka import Producer
  random.seed(1)
  producer = Producer({
      'bootstrap.servers': input['brokers'], 'compression.type': input.get('codec', 'none'), 'linger.ms': 20000,
      'batch.size': input.get('batchBytes', 1000000), 'batch.num.messages': 1000000, 'message.max.bytes': 10 ** 9,
      'queue.buffering.max.messages': 1000000, 'queue.buffering.max.kbytes': 2000000})
  value = eval('lambda id: ' + input['value'], {'random': random})
  for id in range(input['count']): producer.produce(input['topic'], value(id))
  result = producer.flush()
`;

function startIngester(topic, table, pipeline = {}, settings = {}) {
  const pipelines = [{ name: uniqueName(), source: { topic: topic.name }, table, ...pipeline }];
  const kafka = { brokers: topic.brokers, sessionTimeout: '30s' };
  const configWith = (more) => writeConfig({ ...settings, ...more, kafka, pipelines });
  const weir = startWeir(['ingest', '-c', configWith({})]);
  const committedRows = () =>
    [...weir.stderr.matchAll(/"rows":(\d+)/g)].reduce((sum, [, rows]) => sum + Number(rows), 0);
  return { weir, pid: weir.process.pid, committedRows, configWith };
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

describeWith(['kafka', 'python'], "an ingester's memory", () => {
  it.runIf(process.platform === 'linux')(
    `stays under its limit with a backlog of ten times that over ${DAYS} partitions`,
    async () => {
      const topic = await createTopic({ partitions: 4 });
      const backlog = {
        brokers: topic.brokers,
        topic: topic.name,
        count: BACKLOG_RECORDS,
        size: RECORD_BYTES,
        days: DAYS,
      };
      expect(await runPython(PRODUCE_BACKLOG, backlog)).toBe(0);
      const table = {
        location: tempFolder(),
        columns: { id: 'long', day: 'date', text: 'string' },
        partitionBy: ['day'],
      };
      const { weir, pid, committedRows } = startIngester(
        topic,
        table,
        {},
        { memoryLimit: `${LIMIT_MIB}MiB` },
      );

      await weir.waitUntil('the backlog', () => committedRows() >= BACKLOG_RECORDS, LONG_WAIT_MS);
      const peak = peakMiB(pid);
      console.log(
        `Peak ${Math.round(peak)} MiB of ${LIMIT_MIB}, for ${BACKLOG_RECORDS} records of ${RECORD_BYTES} bytes`,
      );
      await weir.stop();
      const counts = 'select count(*) n, count(distinct id) ids, count(distinct day) days from t';
      expect(await readTable(table.location, 'delta-rs', counts)).toEqual([
        { n: BACKLOG_RECORDS, ids: BACKLOG_RECORDS, days: DAYS },
      ]);
      expect(peak).toBeLessThan(LIMIT_MIB);
    },
  );

  it.runIf(process.platform === 'linux').each(SWELLING_INPUTS)(
    `stays under ${SWELLING_LIMIT_MIB} MiB with $name`,
    async ({ deadLetters = 0, ...input }) => {
      const topic = await createTopic({ config: { 'max.message.bytes': String(32 * MIB) } });
      expect(await runPython(PRODUCE_SWELLING, { ...input, brokers: topic.brokers, topic: topic.name })).toBe(
        0,
      );
      const location = tempFolder();
      const settings = { memoryLimit: `${SWELLING_LIMIT_MIB}MiB` };
      const { weir, pid, committedRows, configWith } = startIngester(
        topic,
        { location },
        { flush: { interval: '1s' } },
        settings,
      );
      const succeeds = async (args, more = {}) =>
        expect(await runWeir([...args, '-c', configWith(more)])).toMatchObject({ code: 0 });

      const isDone = () => weir.stderr.includes('"rows":') && committedRows() >= input.count - deadLetters;
      await weir.waitUntil('every record', isDone, LONG_WAIT_MS);
      const peak = peakMiB(pid);
      console.log(`Peak ${Math.round(peak)} MiB of ${SWELLING_LIMIT_MIB}, for ${input.name}`);
      await weir.stop();
      await succeeds(['verify']);
      const holds = async (n) =>
        expect(
          await readTable(
            location,
            'delta-rs',
            'select count(distinct _kafka_offset) ids, count(*) n from t',
          ),
        ).toEqual([{ ids: n, n }]);
      await holds(input.count - deadLetters);
      expect(peak).toBeLessThan(SWELLING_LIMIT_MIB);
      if (deadLetters === 0) return;
      await succeeds(['dead-letters', 'replay'], { memoryLimit: '2GiB' });
      await holds(input.count);
      await succeeds(['verify']);
    },
  );

  it.runIf(process.platform === 'linux')(`is flat over ${COMMITS} commits`, async () => {
    const topic = await createTopic();
    await produce(
      topic,
      Array.from({ length: COMMITS }, (_, id) => ({ value: { id } })),
    );
    const table = { location: tempFolder(), columns: { id: 'long' } };
    const { weir, pid, committedRows } = startIngester(topic, table, { flush: { maxRecords: 1 } });

    const fifths = Array.from({ length: 6 }, () => []);
    const sample = () => {
      const commits = committedRows();
      fifths[Math.floor((5 * commits) / COMMITS)].push(residentMiB(pid));
      return commits >= COMMITS;
    };
    await weir.waitUntil('every commit', sample, LONG_WAIT_MS);
    const medians = fifths.slice(0, 5).map((samples) => Math.round(median(samples)));
    console.log(`Median resident MiB in each fifth of ${COMMITS} commits: ${medians.join(', ')}`);
    // The first fifth is warm-up.
    expect(medians[4]).toBeLessThan(medians[1] * 1.15);
  });
});
