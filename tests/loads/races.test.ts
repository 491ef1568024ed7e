import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import {
  COMMIT_PUT,
  describeWith,
  listS3,
  readTable,
  runWeir,
  s3Location,
  startS3Proxy,
  startWeir,
  tempFolder,
  writeConfig,
} from '../support/index.ts';
import { raceUpserts, WRITERS } from './racing-upserts.ts';

function setUp(storage = {}) {
  const folder = tempFolder();
  const location = s3Location();
  const pipelines = [{ name: 'ids', table: { location, columns: { id: 'long' } } }];
  const config = writeConfig({ storage, pipelines }, folder);
  const argsFor = (id, ...flags) => {
    writeFileSync(join(folder, `${id}.csv`), `id\n${id}\n`);
    return ['load', join(folder, `${id}.csv`), '-c', config, ...flags];
  };
  return { location, argsFor };
}

describeWith(['minio', 'python'], 'weir load on MinIO', () => {
  it('merges ten processes into ten partitions, and recomputes none', async () => {
    const { reports } = await raceUpserts({ isPartitioned: true, rowsEach: 200, rounds: 1, compacts: false });
    expect(reports.map(({ recomputes }) => recomputes)).toEqual(WRITERS.map(() => 0));
  });

  it('merges ten processes into the rows of one file, while a compactor runs', async () => {
    await raceUpserts({ isPartitioned: false, rowsEach: 200, rounds: 1, compacts: true });
  });

  it('has one winner among ten racing error-if-exists loads', async () => {
    const { location, argsFor } = setUp();
    const exits = await Promise.all(WRITERS.map((id) => runWeir(argsFor(id, '--mode', 'errorifexists'))));
    const losers = exits.filter(({ code, stderr }) => code === 1 && stderr.includes('already exists'));
    expect(losers).toHaveLength(9);
    expect(await readTable(location, 'duckdb', 'select id from t')).toEqual([
      { id: exits.findIndex(({ code }) => code === 0) },
    ]);
  });

  it('shows nothing of a killed load, and takes its file once when that commit arrives late', async () => {
    const proxy = await startS3Proxy();
    const { location, argsFor } = setUp({ s3: { endpoint: proxy.endpoint } });
    const commit = proxy.hold(COMMIT_PUT);
    const load = startWeir(argsFor(1, '--success-marker'));
    await commit.reached;
    await load.stop('SIGKILL');
    expect(await listS3(location)).toEqual([expect.stringMatching(/^part-/)]);

    await commit.release();
    expect(await runWeir(argsFor(1, '--success-marker'))).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('already loaded'),
    });
    expect(await listS3(location)).toContain('_SUCCESS');
    expect(await readTable(location, 'polars', 'select id from t')).toEqual([{ id: 1 }]);
  });
});
