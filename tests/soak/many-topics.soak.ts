import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { kafkaClient } from '../../tools/stack/topics.ts';
import { weir } from '../ingest/pipelines.ts';
import {
  describeWith,
  eventually,
  s3Location,
  startPrivateBroker,
  startWeir,
  withAdmin,
  writeConfig,
} from '../support/index.ts';
import { cpuSeconds, peakMiB } from './process-usage.ts';

const TOPICS = 400;
const RECORDS = 50;
const IDLE_SECONDS = 30;

describeWith(['kafka', 'minio'], `${TOPICS} small topics`, () => {
  it.runIf(process.platform === 'linux')('go to as many tables in one process within 2 GiB', async () => {
    const { brokers } = await startPrivateBroker();
    const topics = Array.from({ length: TOPICS }, (_, index) => `app.${index}`);
    await withAdmin(brokers, (admin) =>
      admin.createTopics({
        topics: topics.map((topic) => ({ topic, numPartitions: 1 })),
        waitForLeaders: false,
      }),
    );
    await withAdmin(brokers, async (admin) => {
      for (const topic of topics) await eventually(() => admin.fetchTopicOffsets(topic));
    });
    // A retry would send every topic's records again.
    const producer = kafkaClient(brokers).producer({ retry: { retries: 0 } });
    await producer.connect();
    onTestFinished(() => producer.disconnect());
    const messages = Array.from({ length: RECORDS }, (_, id) => ({
      value: JSON.stringify({ id, page: `/${id}` }),
    }));
    await producer.sendBatch({ topicMessages: topics.map((topic) => ({ topic, messages })) });
    await producer.disconnect();

    const config = writeConfig({
      kafka: { brokers, sessionTimeout: '30s' },
      memoryLimit: '2GiB',
      pipelines: [
        { name: 'many', source: { pattern: 'app\\..*' }, table: { location: `${s3Location()}/{topic}` } },
      ],
    });
    const service = startWeir(['ingest', '-c', config]);
    const { pid } = service.process;
    await service.waitUntil(
      'every commit',
      () => service.stderr.split('"Committed"').length > TOPICS,
      600_000,
    );
    const busySeconds = cpuSeconds(pid);
    await sleep(IDLE_SECONDS * 1000);
    const idlePercent = ((cpuSeconds(pid) - busySeconds) / IDLE_SECONDS) * 100;
    console.log(
      `Peak ${Math.round(peakMiB(pid))} MiB; ${busySeconds} CPU s to catch up; then ${idlePercent.toFixed(1)}% of a core`,
    );
    expect(peakMiB(pid)).toBeLessThan(2048);
    expect(await service.stop()).toMatchObject({ code: 0 });

    const { pipelines } = JSON.parse((await weir(['verify', '--json', '-c', config])).stdout);
    expect(pipelines).toMatchObject(Array(TOPICS).fill({ result: 'ok', records: RECORDS, rows: RECORDS }));
  });
});
