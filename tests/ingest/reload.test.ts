import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import {
  describeWith,
  freePort,
  kafkaBrokers,
  s3Location,
  startS3Proxy,
  startWeir,
  tempFolder,
  writeConfig,
} from '../support/index.ts';
import { catchUp, pipelineOf, weir } from './pipelines.ts';
import { commits, idsIn, logs, mountedFolder } from './services.ts';

const QUICK = { flush: { interval: '100ms' } };

describeWith(['kafka', 'minio', 'python'], 'a service', () => {
  it('restarts on SIGHUP only what changed, and keeps its config through each kind of mistake', async () => {
    const table = { columns: { id: 'long' } };
    const [kept, changed, added] = await Promise.all(
      [1, 2, 3].map(() => pipelineOf([{ id: 1 }], { ...QUICK, table })),
    );
    const folder = tempFolder();
    const save = (...pipelines) => writeConfig({ pipelines }, folder);
    const path = save(kept.config, changed.config);
    const child = startWeir(['ingest', '-c', path]);
    await Promise.all([commits(child, kept, 1), commits(child, changed, 1)]);

    const retyped = { ...changed.config.table, columns: { id: 'string' } };
    const mistakes = [
      [() => writeFileSync(path, 'pipelines: ['), 'invalid_config'],
      [() => save(kept.config, { ...changed.config, filter: 'id >' }), 'bad_expression'],
      [() => save(kept.config, { ...changed.config, table: retyped }), 'column_type_mismatch'],
      [() => save(kept.config, { ...changed.config, name: 'renamed' }), 'pipeline_renamed'],
    ];
    for (const [index, [make, cause]] of mistakes.entries()) {
      make();
      child.signal('SIGHUP');
      expect(await logs(child, 'reload_refused', index + 1)).toMatchObject({ cause });
    }

    // The first keyed pipeline changes how memory is shared, and the others move to other lines.
    const keyed = { ...added.config, write: { mode: 'upsert', key: ['id'] } };
    save(keyed, { ...changed.config, filter: 'id <> 2' }, kept.config);
    child.signal('SIGHUP');
    expect(await logs(child, 'Reloaded')).toMatchObject({
      restarted: changed.config.name,
      added: added.config.name,
      unchanged: 1,
    });
    for (const { send } of [kept, changed]) await send([{ id: 2 }, { id: 3 }]);
    await Promise.all([commits(child, kept, 3), commits(child, changed, 2), commits(child, added, 1)]);

    writeConfig({ memoryLimit: '900MiB', pipelines: [kept.config] }, folder);
    child.signal('SIGHUP');
    expect(await logs(child, 'Reloaded', 2)).toMatchObject({ restarted: kept.config.name, unchanged: 0 });
    for (const { send } of [kept, changed]) await send([{ id: 4 }]);
    await commits(child, kept, 4);
    expect((await child.stop()).code).toBe(0);
    expect([await idsIn(kept), await idsIn(changed)]).toEqual([
      [1, 2, 3, 4],
      [1, 3],
    ]);
  });

  it('follows a ConfigMap, as ingester and as compactor', async () => {
    const [first, second] = await Promise.all([1, 2].map(() => pipelineOf([{ id: 1 }], QUICK)));
    const { folder, put } = mountedFolder();
    const kafka = { brokers: kafkaBrokers() };
    put({ 'weir.yaml': stringify({ kafka, pipelines: [first.config] }) });
    const listen = `127.0.0.1:${await freePort()}`;
    const ingester = startWeir(['ingest', '--watch-config'], { cwd: folder });
    const compactor = startWeir(['compact', '--watch-config', '--listen', listen], { cwd: folder });
    await Promise.all([commits(ingester, first, 1), logs(compactor, 'Maintaining')]);

    put({ 'weir.yaml': stringify({ kafka, pipelines: [second.config] }) });
    await commits(ingester, second, 1);
    expect(await logs(compactor, 'Reloaded')).toMatchObject({
      added: second.location,
      removed: first.location,
    });
    const { tables } = await (await fetch(`http://${listen}/status.json`)).json();
    expect(tables.map(({ table }) => table)).toEqual([second.location]);
    expect([(await ingester.stop()).code, (await compactor.stop()).code]).toEqual([0, 0]);
  });

  it('takes up a changed secret by itself, and no edit with it', async () => {
    const pipeline = await pipelineOf([{ id: 1 }], { ...QUICK, table: { location: s3Location() } });
    const [before, after] = [await startS3Proxy(), await startS3Proxy()];
    const { folder, put } = mountedFolder();
    put({ endpoint: before.endpoint });
    const storage = { s3: { endpoint: `\${file:${join(folder, 'endpoint')}}` } };
    const path = writeConfig({ storage, pipelines: [pipeline.config] });
    const child = startWeir(['ingest', '-c', path]);
    await commits(child, pipeline, 1);

    writeFileSync(path, `${readFileSync(path, 'utf8')}    filter: id < 0\n`);
    put({ endpoint: after.endpoint });
    await logs(child, 'Reloaded');
    await pipeline.send([{ id: 2 }]);
    await commits(child, pipeline, 2);
    expect(after.requests.some(({ method }) => method === 'PUT')).toBe(true);
  });

  it('resumes a stopped pipeline once the operator has acted', async () => {
    const strict = { ...QUICK, onBadRecord: 'stop', table: { columns: { id: 'long' } } };
    const [stopped, other] = [
      await pipelineOf([{ id: 1 }, 'bad', { id: 3 }], strict),
      await pipelineOf([{ id: 1 }]),
    ];
    const path = writeConfig({ pipelines: [stopped.config, other.config] });
    const child = startWeir(['ingest', '-c', path]);
    expect(await logs(child, 'Pipeline stopped')).toMatchObject({ code: 'bad_record' });
    await weir(['offsets', 'reset', '-c', path, '-p', stopped.config.name, '--to', '0=2', '--execute']);
    await logs(child, 'Pipeline resumed');
    await commits(child, stopped, 2);
    expect((await child.stop()).code).toBe(0);
    expect(await idsIn(stopped)).toEqual([1, 3]);
  });

  it('stops at a commit on SIGTERM, however many batches it holds', async () => {
    const values = Array.from({ length: 20_000 }, (_, id) => ({ id }));
    const pipeline = await pipelineOf(values, { flush: { maxRecords: 1 } });
    const child = startWeir(['ingest', '-c', writeConfig({ pipelines: [pipeline.config] })]);
    await logs(child, 'Committed');
    expect((await child.stop()).code).toBe(0);
    await catchUp([{ config: { ...pipeline.config, flush: {} } }]);
    expect(await idsIn(pipeline)).toEqual(values.map(({ id }) => id));

    const head = ['table', 'head', pipeline.location, '--columns', '_kafka_offset', '--json', '--where'];
    expect(JSON.parse((await weir([...head, 'ID = 19998'])).stdout)).toEqual([{ _kafka_offset: 19998 }]);
    expect((await weir([...head, 'nothing = 1'], 2)).stderr).toMatch(/nothing/);
  });
});
