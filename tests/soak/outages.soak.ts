import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import {
  createTopic,
  describeWith,
  eventually,
  freePort,
  produce,
  readTable,
  s3Endpoint,
  s3Location,
  startPrivateBroker,
  startTcpProxy,
  startWeir,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { cpuSeconds } from './process-usage.ts';

const OUTAGE_SECONDS = 120;
const IDLE_SECONDS = 120;

const records = (firstId) => Array.from({ length: 100 }, (_, index) => ({ value: { id: firstId + index } }));

/** With default timings, and one batch committed. */
async function startService(topic, endpoint = s3Endpoint()) {
  const location = s3Location();
  const listen = `127.0.0.1:${await freePort()}`;
  const config = writeConfig({
    kafka: { brokers: topic.brokers, sessionTimeout: '30s' },
    storage: { s3: { endpoint } },
    pipelines: [
      { name: uniqueName(), source: { topic: topic.name }, table: { location, columns: { id: 'long' } } },
    ],
  });
  await produce(topic, records(0));
  const weir = startWeir(['ingest', '-c', config, '--listen', listen]);
  await weir.waitForLine('"rows":100');
  const get = (path) => fetch(`http://${listen}${path}`);
  const state = async () =>
    /^weir_pipeline_state\{.*state="(\w+)".*\} 1/m.exec(await (await get('/metrics')).text())?.[1];
  return { weir, location, get, state };
}

async function sitOutOutage({ get, state }) {
  for (let second = 0; second < OUTAGE_SECONDS; second += 5) {
    await sleep(5000);
    expect((await get('/healthz')).status).toBe(200);
  }
  expect(await state()).toBe('waiting');
}

async function expectRecovery({ weir, location, state }) {
  const patience = { timeoutMs: 180_000 };
  await weir.waitUntil(
    'the second batch',
    () => weir.stderr.split('"rows":100').length > 2,
    patience.timeoutMs,
  );
  await eventually(async () => (await state()) === 'running', patience);
  expect(await readTable(location, 'delta-rs', 'select count(*) n, count(distinct id) ids from t')).toEqual([
    { n: 200, ids: 200 },
  ]);
  expect(await weir.stop()).toMatchObject({ code: 0 });
}

describeWith(['kafka', 'minio', 'python'], 'a service', () => {
  it.concurrent('says that it waits, stays healthy and recovers when S3 is silent for two minutes', async () => {
    const network = await startTcpProxy(s3Endpoint());
    const topic = await createTopic();
    const service = await startService(topic, `http://${network.address}`);
    network.swallow();
    await produce(topic, records(100));
    await sitOutOutage(service);
    network.heal();
    await expectRecovery(service);
  });

  it.concurrent('does the same when Kafka is down for two minutes', async () => {
    const broker = await startPrivateBroker();
    const topic = await createTopic({ brokers: broker.brokers });
    const service = await startService(topic);
    await broker.stop();
    await sitOutOutage(service);
    await broker.start();
    await eventually(() => topic.offsets());
    await produce(topic, records(100));
    await expectRecovery(service);
  });

  it.concurrent.runIf(process.platform === 'linux')('uses under 1% of a core while idle', async () => {
    const { weir } = await startService(await createTopic({ partitions: 8 }));
    await sleep(20_000);
    const before = cpuSeconds(weir.process.pid);
    await sleep(IDLE_SECONDS * 1000);
    const share = (cpuSeconds(weir.process.pid) - before) / IDLE_SECONDS;
    console.log(`Idle: ${(share * 100).toFixed(2)}% of a core`);
    expect(share).toBeLessThan(0.01);
  });
});
