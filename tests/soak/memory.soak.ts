import { expect, it } from 'vitest';
import {
  createTopic,
  describeWith,
  produce,
  readTable,
  runPython,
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

function startIngester(topic, table, pipeline = {}, settings = {}) {
  const pipelines = [{ name: uniqueName(), source: { topic: topic.name }, table, ...pipeline }];
  const weir = startWeir([
    'ingest',
    '-c',
    writeConfig({ ...settings, kafka: { brokers: topic.brokers, sessionTimeout: '30s' }, pipelines }),
  ]);
  const committedRows = () =>
    [...weir.stderr.matchAll(/"rows":(\d+)/g)].reduce((sum, [, rows]) => sum + Number(rows), 0);
  return { weir, pid: weir.process.pid, committedRows };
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
