import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { openStore } from '@weir/store';
import { beforeEach, expect, it } from 'vitest';
import { Lake } from '../../libs/maintenance/test/lake.ts';
import {
  describeWith,
  readTable,
  runWeir,
  s3Endpoint,
  s3Location,
  tempFolder,
  writeConfig,
} from '../support/index.ts';

async function report(...args: string[]) {
  const { code, stdout, stderr } = await runWeir(['table', ...args, '--json']);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

describeWith(['python', 'minio'], 'weir table', () => {
  let location: string;

  beforeEach(async () => {
    location = tempFolder();
    const shape = { columns: { id: 'long', note: 'string', day: 'date' }, partitionBy: ['day'] };
    const lake = await Lake.create({ ...shape, store: openStore(location) });
    await lake.append([9007199254740993n, 'a\u001b[2J\nb', 20_513], [2n, null, 20_514]);
    await lake.append([3n, 'c', 20_513], [4n, 'd', 20_514]);
  });

  it('shows a table, its rows and its history', async () => {
    expect(await report('show', location)).toMatchObject({
      version: 2,
      files: 4,
      rows: 4,
      partitionColumns: ['day'],
    });
    expect((await runWeir(['table', 'show', location])).stdout).toMatch(
      /^Rows +4$[\s\S]*^id +(long|bigint)$/m,
    );
    expect(await report('head', location, '-n', '3', '--columns', 'DAY')).toEqual(
      Array(3).fill({ day: expect.stringMatching(/^2026-03-0[12]$/) }),
    );
    expect((await runWeir(['table', 'head', location, '--json'])).stdout).toContain('"id":9007199254740993,');
    const text = (await runWeir(['table', 'head', location])).stdout;
    expect([text.split('\n').length, text.includes('\u001b')]).toEqual([6, false]);
    expect(await report('history', location, '-n', '2')).toMatchObject([
      { version: 2, operation: 'WRITE' },
      { version: 1 },
    ]);
  });

  it("finds a pipeline's table on S3, and counts rows that have no statistics", async () => {
    const onS3 = s3Location();
    const lake = await Lake.create({ store: openStore(onS3, { s3: { endpoint: s3Endpoint() } }) });
    const { adds } = await lake.stage([[1], [2], [3]]);
    await lake.commit({ operation: 'WRITE', adds: adds.map((add) => ({ ...add, stats: undefined })) });
    const config = writeConfig({
      pipelines: [
        { name: 'a', table: { location } },
        { name: 'b', table: { location: onS3 } },
      ],
    });
    expect(await report('show', '-c', config, '-p', 'b')).toMatchObject({ location: onS3, rows: 3 });
    expect(await runWeir(['table', 'show', '-c', config])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('-p PIPELINE'),
    });
  });

  it('compacts the chosen partitions, and vacuums only when forced', async () => {
    expect(await report('optimize', location, '--dry-run')).toMatchObject({ filesRemoved: 4, version: 2 });
    expect(await report('optimize', location, '--where', "day < '2026-03-02'")).toMatchObject({
      partitions: [{ values: { day: '2026-03-01' }, filesRemoved: 2, filesAdded: 1 }],
    });
    expect(await runWeir(['table', 'vacuum', location, '--retain', '0s'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--force'),
    });
    expect(await report('vacuum', location, '--retain', '0s', '--force', '--dry-run')).toMatchObject({
      filesDeleted: 2,
      version: null,
    });
    expect((await runWeir(['table', 'vacuum', location, '--retain', '0s', '--force'])).stdout).toMatch(
      /^Deleted 2 files/,
    );
    expect(await readTable(location, 'delta-rs', 'select count(*) n from t')).toEqual([{ n: 4 }]);
  });

  it('spares a staged dead-letter file until the dead-letter table has taken it', async () => {
    const lake = new Lake(openStore(location));
    const slot = 'weir:a:topic:0:outbox';
    await lake.store.put('_weir/outbox/0000000000000007.parquet', new Uint8Array(1));
    await lake.commit({
      operation: 'WRITE',
      txns: new Map([
        [slot, 1n],
        [`${slot}-file`, 7n],
      ]),
    });
    const vacuum = () => report('vacuum', location, '--retain', '0s', '--force');
    expect(await vacuum()).toMatchObject({ filesDeleted: 0 });
    const deadLetters = await Lake.create({ store: lake.store.child('_dead_letters') });
    await deadLetters.commit({ operation: 'WRITE', txns: new Map([[slot, 1n]]) });
    expect(await vacuum()).toMatchObject({ filesDeleted: 1 });
  });

  it('names a missing file, and compacts the other partitions', async () => {
    const folder = join(location, 'day=2026-03-01');
    const [name] = readdirSync(folder);
    rmSync(join(folder, name!));
    const result = await runWeir(['table', 'optimize', location]);
    expect(result).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Compacted 2 files'),
      stderr: expect.stringContaining(name!),
    });
  });

  it.each([
    [['show', '/no/such/table'], 1, 'There is no Delta table at /no/such/table'],
    [['head', '.', '--columns', 'nope'], 2, 'no column nope'],
    [['head', '.', '-n', '0'], 2, 'whole number'],
    [['optimize', '.', '--where', 'id > 1'], 2, 'id is not a partition column'],
    [['optimize', '.', '--where', 'day >'], 2, 'day >'],
    [['optimize', '.', '--target-file-size', 'big'], 2, 'such as 256MiB'],
    [['vacuum', '.', '--retain', '7'], 2, 'such as 7d'],
  ])('explains %j', async (args, code, words) => {
    const result = await runWeir(['table', ...args], { cwd: location });
    expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringContaining(words) });
    expect(result.stderr).not.toMatch(/\bat .*:\d+:\d+/);
  });
});
