import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startValkey } from '../../tools/stack/weak-stores.ts';
import { pipelineOf, weir } from '../ingest/pipelines.ts';
import { commits, idsIn, logged, logs, mountedFolder } from '../ingest/services.ts';
import { urlOf } from '../store/servers.ts';
import {
  cleanUpLater,
  createTopic,
  DUMMY_AWS_ENV,
  describeWith,
  eventually,
  freePort,
  produce,
  readTable,
  s3Location,
  startWeir,
  tempFolder,
  writeConfig,
} from '../support/index.ts';
import { peakMiB } from './process-usage.ts';

const QUICK = { flush: { interval: '100ms' } };

describeWith(['kafka', 'minio', 'python'], 'a service that is left running', () => {
  it("outlasts a registry's password that is changed before its file", async () => {
    let password = 'first';
    const schema = JSON.stringify({ type: 'record', name: 'R', fields: [{ name: 'id', type: 'long' }] });
    const registry = createServer((request, response) => {
      const isKnown = request.headers.authorization === `Basic ${btoa(`weir:${password}`)}`;
      response.writeHead(isKnown ? 200 : 401).end(JSON.stringify(isKnown ? { schema } : {}));
    }).listen(0, '127.0.0.1');
    cleanUpLater(() => registry.close());
    await once(registry, 'listening');
    // Each has a schema id of its own, which must be looked up.
    const record = (id) => Uint8Array.of(0, 0, 0, 0, id, 2 * id);
    const pipeline = await pipelineOf([record(1)], { ...QUICK, source: { format: 'avro' } });
    const { folder, put } = mountedFolder();
    put({ password });
    const schemaRegistry = {
      url: `http://127.0.0.1:${registry.address().port}`,
      username: 'weir',
      password: `\${file:${join(folder, 'password')}}`,
    };
    const child = startWeir(['ingest', '-c', writeConfig({ schemaRegistry, pipelines: [pipeline.config] })]);
    await commits(child, pipeline, 1);

    password = 'second';
    await pipeline.send([record(2)]);
    await logs(child, 'registry_refused');
    put({ password });
    await commits(child, pipeline, 2);
    expect((await child.stop()).code).toBe(0);
    expect(await idsIn(pipeline)).toEqual([1, 2]);
  });

  it("follows Redis's URL, and keeps AWS credentials that work until the new ones do", async () => {
    const [folder, port] = [tempFolder(), String(await freePort())];
    const first = await startValkey(folder, { port, requirepass: 'first' });
    cleanUpLater(() => first.stop());
    const secrets = mountedFolder();
    const files = (password, secret) => ({
      url: `redis://:${password}@127.0.0.1:${port}`,
      aws: `[default]\naws_access_key_id=${DUMMY_AWS_ENV.AWS_ACCESS_KEY_ID}\naws_secret_access_key=${secret}\n`,
    });
    secrets.put(files('first', DUMMY_AWS_ENV.AWS_SECRET_ACCESS_KEY));
    const pipeline = await pipelineOf([{ id: 1 }], { ...QUICK, table: { location: s3Location() } });
    const storage = { logStore: { type: 'redis', url: `\${file:${join(secrets.folder, 'url')}}` } };
    const env = {
      AWS_ACCESS_KEY_ID: '',
      AWS_SECRET_ACCESS_KEY: '',
      AWS_SHARED_CREDENTIALS_FILE: join(secrets.folder, 'aws'),
    };
    const child = startWeir(['ingest', '-c', writeConfig({ storage, pipelines: [pipeline.config] })], {
      env,
    });
    await commits(child, pipeline, 1);

    secrets.put(files('first', 'not-yet-valid'));
    await logs(child, 'Reloaded');
    await pipeline.send([{ id: 2 }]);
    await commits(child, pipeline, 2);

    await first.stop();
    await urlOf(startValkey(folder, { port, requirepass: 'second' }));
    secrets.put(files('second', DUMMY_AWS_ENV.AWS_SECRET_ACCESS_KEY));
    await pipeline.send([{ id: 3 }]);
    await commits(child, pipeline, 3);
    expect((await child.stop()).code).toBe(0);
    expect(child.stderr).not.toMatch(/:second@|not-yet-valid/);
    expect(await idsIn(pipeline)).toEqual([1, 2, 3]);
  });

  it('holds a stop about a replaced topic through a reload, until a reset', async () => {
    const [replaced, other] = [await pipelineOf([{ id: 1 }], QUICK), await pipelineOf([{ id: 1 }])];
    const folder = tempFolder();
    const path = writeConfig({ pipelines: [replaced.config, other.config] }, folder);
    const child = startWeir(['ingest', '-c', path]);
    await commits(child, replaced, 1);
    await replaced.topic.delete();
    await produce(await createTopic({ name: replaced.topic.name }), [
      { value: { id: 2 } },
      { value: { id: 3 } },
    ]);
    await logs(child, 'topic_replaced');
    writeConfig({ pipelines: [{ ...replaced.config, filter: 'true' }, other.config] }, folder);
    child.signal('SIGHUP');
    await logs(child, 'Reloaded');
    await weir(['offsets', 'reset', '-c', path, '-p', replaced.config.name, '--to', 'earliest', '--execute']);
    await commits(child, replaced, 3);
    await logs(child, 'Pipeline resumed');
    expect(logged(child, 'Pipeline stopped')).toHaveLength(1);
  });
});

describeWith(['kafka', 'python'], 'a large rebuild', () => {
  it.each([
    ['append', { mode: 'append' }, 600_000],
    ['upsert', { mode: 'upsert', key: ['id'] }, 150_000],
  ])('runs under %s beside an ingester and a compactor', async (mode, write, count) => {
    const topic = await createTopic({ partitions: 2 });
    const padding = 'x'.repeat(600);
    const send = (ids, round) =>
      produce(
        topic,
        ids.map((id) => ({ partition: id % 2, value: { id, round, wrong: 'w', right: 'r', padding } })),
      );
    const ids = (first, length) => Array.from({ length }, (_, index) => first + index);
    const from = new Date().toISOString();
    for (let first = 0; first < count; first += 1000) await send(ids(first, 1000), 0);
    const to = new Date(Date.now() + 1).toISOString();
    const location = join(tempFolder(), 'table');
    const configOf = (source) => {
      const columns = { id: 'long', round: 'int', site: { type: 'string', from: source } };
      const table = { location, columns, unknownFields: 'add', sealAfter: '1s' };
      const more = { write, flush: { interval: '2s' }, compaction: { every: '3s', idleFor: '1s' } };
      const pipeline = { name: topic.name, source: { topic: topic.name }, table, ...more };
      return writeConfig({ memoryLimit: '512MiB', pipelines: [pipeline] });
    };
    await weir(['ingest', '--until-caught-up', '-c', configOf('wrong')]);

    const fixed = configOf('right');
    const services = ['ingest', 'compact'].map((name) => startWeir([name, '-c', fixed]));
    const startMs = Date.now();
    const rebuild = startWeir(['rebuild', '-c', fixed, '--from', from, '--to', to]);
    let [peak, rounds] = [0, 0];
    await eventually(
      async () => {
        if (rebuild.process.exitCode !== null) return true;
        peak = peakMiB(rebuild.process.pid);
        await send(ids(mode === 'append' ? count + 10 * rounds : 10 * rounds, 10), ++rounds);
        return false;
      },
      { timeoutMs: 240_000 },
    );
    console.log(
      `${(await rebuild.succeeded()).stdout}${Date.now() - startMs} ms, peak ${Math.round(peak)} MiB`,
    );
    for (const service of services) expect((await service.stop()).code).toBe(0);
    await weir(['ingest', '--until-caught-up', '-c', fixed]);

    const sql = `select count(*) as n, count(distinct id) as ids, count(case when site = 'r' then 1 end) as mended,
      count(case when round > 0 then 1 end) as newer from t`;
    const n = mode === 'append' ? count + 10 * rounds : count;
    expect(await readTable(location, 'delta-rs', sql)).toEqual([
      { n, ids: n, mended: n, newer: 10 * rounds },
    ]);
    expect(peak).toBeLessThan(512);
    await weir(['verify', '-c', fixed]);
  });
});
