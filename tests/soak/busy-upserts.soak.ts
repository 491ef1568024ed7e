/**
 * An hour of upserts with only `weir ingest` and `weir compact` running. The flush, the seal and the compactor's period
 * are shortened, so that the hour holds five hours' commits and sixty unsealed spans.
 */
import { setTimeout as delay } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { freePort } from '../../tools/stack/ports.ts';
import { weir } from '../ingest/pipelines.ts';
import { Dice } from '../simulator/world/dice.ts';
import {
  createTopic,
  describeWith,
  eventually,
  produce,
  readTable,
  s3Location,
  startWeir,
  uniqueName,
  writeConfig,
} from '../support/index.ts';
import { cpuSeconds, residentMiB } from './process-usage.ts';

const WINDOWS = 12;
const WINDOW_MS = 5 * 60_000;
const FIRST_KEYS = 100_000;
/** Each second: one in five is a new key, and the others update any key. */
const RECORDS = 100;

async function reading(port, name) {
  const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  const lines = text.split('\n').filter((line) => new RegExp(`^${name}[{ ]`).test(line));
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

describeWith(['kafka', 'minio', 'python'], 'a busy upsert table', () => {
  it('takes as long for a batch after an hour as at the start', {
    timeout: 2 * WINDOWS * WINDOW_MS,
  }, async () => {
    const topic = await createTopic({ partitions: 1 });
    const location = s3Location();
    const config = writeConfig({
      kafka: { sessionTimeout: '30s' },
      pipelines: [
        {
          name: uniqueName(),
          source: { topic: topic.name },
          table: { location, columns: { id: 'long', version: 'long', note: 'string' }, sealAfter: '1m' },
          write: { mode: 'upsert', key: ['id'] },
          flush: { interval: '2s' },
          compaction: { every: '20s' },
        },
      ],
    });
    const dice = new Dice(1);
    const versions = [];
    const recordOf = (id) => {
      versions[id] = (versions[id] ?? 0) + 1;
      return { value: { id, version: versions[id], note: `n${dice.between(0, 1e9)}` } };
    };
    const send = (ids) => produce(topic, ids.map(recordOf));
    for (let first = 0; first < FIRST_KEYS; first += 5000)
      await send(Array.from({ length: 5000 }, (_, row) => first + row));

    const ports = [await freePort(), await freePort()];
    const [ingester, compactor] = ['ingest', 'compact'].map((command, index) =>
      startWeir([command, '-c', config, '--listen', `127.0.0.1:${ports[index]}`]),
    );
    await eventually(async () => (await reading(ports[0], 'weir_rows_total').catch(() => 0)) >= FIRST_KEYS);
    const totals = async () => ({
      batches: await reading(ports[0], 'messaging_process_duration\\w*_count'),
      seconds: await reading(ports[0], 'messaging_process_duration\\w*_sum'),
      cpu: cpuSeconds(ingester.process.pid),
    });

    const windows = [];
    for (let before = await totals(); windows.length < WINDOWS; ) {
      for (const endMs = Date.now() + WINDOW_MS; Date.now() < endMs; ) {
        const keys = versions.length;
        const ids = Array.from({ length: RECORDS }, (_, row) =>
          row % 5 ? dice.between(0, keys - 1) : keys + row / 5,
        );
        await Promise.all([send(ids), delay(1000)]);
      }
      const after = await totals();
      const batches = after.batches - before.batches;
      windows.push({
        batches,
        batchMs: Math.round(((after.seconds - before.seconds) * 1000) / batches),
        cpuMs: Math.round(((after.cpu - before.cpu) * 1000) / batches),
        files: await reading(ports[1], 'weir_table_files'),
        ingesterMiB: Math.round(residentMiB(ingester.process.pid)),
        compactorMiB: Math.round(residentMiB(compactor.process.pid)),
      });
      console.log(windows.length, JSON.stringify(windows.at(-1)));
      before = after;
    }

    for (const service of [ingester, compactor])
      expect(await service.stop('SIGTERM')).toMatchObject({ code: 0 });
    await weir(['ingest', '--until-caught-up', '-c', config]);
    const [found] = await readTable(
      location,
      'delta-rs',
      'select count(*) as n, count(distinct id) as keys, sum(version) as versions from t',
    );
    expect(found).toEqual({
      n: versions.length,
      keys: versions.length,
      versions: versions.reduce((a, b) => a + b),
    });
    expect(Math.max(...windows.map(({ files }) => files))).toBeLessThan(100);
    const mean = (some, name) => some.reduce((sum, window) => sum + window[name], 0) / some.length;
    for (const name of ['batchMs', 'cpuMs'])
      expect(mean(windows.slice(-3), name)).toBeLessThan(2 * mean(windows.slice(0, 3), name));
  });
});
