import { createHash } from 'node:crypto';
import { withFields } from '@weir/delta';
import { WeirError } from '@weir/runtime';
import { keyOfPath, parseStats } from '@weir/table';
import { parquetMetadata } from 'hyparquet';
import { describe, expect, it } from 'vitest';
import { dropFilesOlderThan } from '../src/delete/drop-files.ts';
import { all, DAY_MS, fieldsOf, Lake } from './lake.ts';

const noise = (seed: number) => createHash('sha256').update(String(seed)).digest('hex');
const range = (length: number, start = 0) => Array.from({ length }, (_, index) => start + index);

async function lakeOf(ids: number[], shape = {}) {
  const lake = await Lake.create(shape);
  for (const id of ids) await lake.append([id]);
  return lake;
}

async function partitionedLake() {
  const lake = await Lake.create({ columns: { id: 'int', p: 'string' }, partitionBy: ['p'] });
  await lake.append([1, 'a'], [2, 'b']);
  await lake.append([3, 'a'], [4, 'b']);
  return lake;
}

/** Each rewrite takes so long that it is committed alone. */
function slowly(lake) {
  return { clock: { ...lake.clock, nowMs: () => (lake.nowMs += 60_000) } };
}

describe('OPTIMIZE', () => {
  it('fills files to the target, changes no data, and then has nothing to do', async () => {
    const lake = await Lake.create({ columns: { id: 'int', pad: 'string' } });
    for (const file of range(60)) await lake.append(...range(100, file * 100).map((id) => [id, noise(id)]));
    const options = { targetFileSizeBytes: 20_000 };
    expect(await lake.optimize({ ...options, dryRun: true })).toMatchObject({
      filesRemoved: 60,
      version: 60,
    });

    expect((await lake.optimize(options)).commits).toBeGreaterThan(1);
    const files = await lake.files();
    expect(files.filter(({ size }) => size < 18_000).length).toBeLessThanOrEqual(2);
    expect(files.every(({ size, dataChange }) => size < 24_000 && !dataChange)).toBe(true);
    expect(await lake.ids()).toEqual(range(6000));
    const { version } = await lake.snapshot();
    expect(await lake.optimize(options)).toMatchObject({ version, commits: 0, partitions: [] });

    await lake.append([6000, 'late']);
    await lake.append([6001, 'late']);
    await lake.optimize(options);
    const full = files.filter(({ size }) => size > 10_000).map(({ path }) => path);
    expect((await lake.files()).map(({ path }) => path)).toEqual(expect.arrayContaining(full));
  });

  it('touches only the chosen partitions', async () => {
    const lake = await partitionedLake();
    await lake.optimize({ partitions: ({ p }, files) => p === 'b' && files.length === 2 });
    expect((await lake.files()).map(({ partitionValues }) => partitionValues.p).sort()).toEqual([
      'a',
      'a',
      'b',
    ]);
  });

  it('merges files of an older schema by name, with true statistics', async () => {
    const lake = await Lake.create({ columns: { id: 'int', s: 'struct<a: int>' } });
    await lake.append([5, [1]]);
    const added = fieldsOf({ s: 'struct<b: string>', more: 'long' });
    await lake.commit({ operation: 'ADD COLUMNS', ...withFields(await lake.snapshot(), added) });
    lake.nowMs++;
    await lake.append([-2, [2, 'x'], 9007199254740993n]);
    await lake.optimize();
    expect(await lake.rows()).toEqual([
      [5, [1, null], null],
      [-2, [2, 'x'], 9007199254740993n],
    ]);
    const stats = parseStats((await lake.files())[0]!)!;
    expect(stats.column(['id'])).toEqual({ min: '-2', max: '5', nullCount: 0 });
    expect(stats.column(['more'])).toEqual({
      min: '9007199254740993',
      max: '9007199254740993',
      nullCount: 1,
    });
  });

  it('does not conflict with an append', async () => {
    const lake = await lakeOf([1, 2]);
    const report = await lake.optimize(
      {},
      lake.pausedBeforeCommit(() => lake.append([3]), 5),
    );
    expect(report).toMatchObject({ filesRemoved: 2, commits: 1 });
    expect(await lake.ids()).toEqual([1, 2, 3]);
    expect(await lake.keys()).toHaveLength(4);
  });

  it('plans again when a source is replaced, and no row returns', async () => {
    const lake = await lakeOf([1, 2]);
    const deletable = await lake.append([3]);
    const report = await lake.optimize(
      {},
      lake.pausedBeforeCommit(() => lake.remove(deletable)),
    );
    expect(report).toMatchObject({ filesRemoved: 2, commits: 1 });
    expect(await lake.ids()).toEqual([1, 2]);
  });

  it('lets one of two compactors win', async () => {
    const lake = await lakeOf([1, 2]);
    expect(
      await lake.optimize(
        {},
        lake.pausedBeforeCommit(() => lake.optimize()),
      ),
    ).toMatchObject({ commits: 0 });
    expect(await lake.ids()).toEqual([1, 2]);
  });

  it('notices a change to a later partition that its own commit has passed', async () => {
    const lake = await partitionedLake();
    const other = () => lake.optimize({ partitions: ({ p }) => p === 'b' });
    await lake.optimize(slowly(lake), lake.pausedBeforeCommit(other));
    expect(await lake.ids()).toEqual([1, 2, 3, 4]);
  });

  it('commits small partitions together, in zstd unless told otherwise', async () => {
    for (const compression of [undefined, 'snappy']) {
      const lake = await partitionedLake();
      const progress = [];
      const report = await lake.optimize({ compression, onProgress: (text) => progress.push(text) });
      expect(report).toMatchObject({ commits: 1, filesRemoved: 4, filesAdded: 2 });
      expect(progress).toEqual(['Compacted 2 of 2 partitions']);
      const bytes = await lake.store.get(keyOfPath(lake.store, (await lake.files())[0].path));
      const [{ columns }] = parquetMetadata(new Uint8Array(bytes).buffer).row_groups;
      expect(columns[0].meta_data.codec).toBe(compression ? 'SNAPPY' : 'ZSTD');
    }
  });

  it("keeps one partition's rewrite when another's has lost a source, and no row returns", async () => {
    const lake = await partitionedLake();
    const deletable = await lake.append([5, 'b']);
    await lake.optimize(
      {},
      lake.pausedBeforeCommit(() => lake.remove(deletable)),
    );
    expect(await lake.ids()).toEqual([1, 2, 3, 4]);
    expect(await lake.files()).toHaveLength(2);
    expect((await lake.keys()).filter((key) => key.startsWith('p=a/'))).toHaveLength(3);
  });

  it('uploads under new names when a VACUUM has taken its files', async () => {
    const lake = await lakeOf([1, 2]);
    const vacuum = async () => expect((await lake.vacuum()).deleted).toHaveLength(1);
    expect(await lake.optimize({}, lake.pausedBeforeCommit(vacuum))).toMatchObject({ commits: 1 });
    expect(await lake.ids()).toEqual([1, 2]);
  });

  it('gives a partition up if it keeps losing', async () => {
    const lake = await lakeOf([1, 2]);
    const report = await lake.optimize(
      {},
      lake.pausedBeforeCommit(() => lake.vacuum(), Infinity),
    );
    expect(report.partitions[0]!.error).toMatchObject({ code: 'commit_contention' });
    expect(await lake.ids()).toEqual([1, 2]);
  });

  it.each(['missing', 'corrupt', 'garbled', 'miscounted'])(
    'fails only the partition of a %s file',
    async (damage) => {
      const lake = await partitionedLake();
      const [bad] = await lake.append([5, 'a']);
      const key = keyOfPath(lake.store, bad!.path);
      if (damage === 'missing') await lake.store.delete([key]);
      if (damage === 'corrupt') await lake.store.put(key, new Uint8Array(bad!.size));
      if (damage === 'garbled') await lake.store.put(key, (await lake.store.get(key))!.fill(0xff, 4, 12));
      if (damage === 'miscounted')
        await lake.commit({ operation: 'STATS', adds: [{ ...bad!, stats: '{"numRecords":2}' }] });
      const [a, b] = (await lake.optimize()).partitions;
      expect(a).toMatchObject({ commits: 0, error: { message: expect.stringContaining(key) } });
      expect(a!.error!.message.match(/\.parquet/g)).toHaveLength(1);
      expect(b).toMatchObject({ commits: 1, error: undefined });
      expect(await lake.files()).toHaveLength(4);
    },
  );

  it('outlasts passing faults, and reads a bounded way ahead', async () => {
    const lake = await lakeOf(range(50));
    const get = lake.store.get.bind(lake.store);
    let [calls, waiting, mostWaiting] = [0, 0, 0];
    lake.store.get = async (key, bytes) => {
      if (key.startsWith('_delta_log')) return get(key, bytes);
      if (++calls % 7 === 0) throw new WeirError('transient', 'store_unavailable', 'slow down');
      mostWaiting = Math.max(mostWaiting, ++waiting);
      await new Promise(setImmediate);
      waiting--;
      return get(key, bytes);
    };
    expect(await lake.optimize()).toMatchObject({ rows: 50 });
    expect(mostWaiting).toBeGreaterThan(8);
    expect(mostWaiting).toBeLessThanOrEqual(16);
  });

  it('stops between commits when told to', async () => {
    const lake = await partitionedLake();
    const stop = new AbortController();
    const report = await lake.optimize({
      signal: stop.signal,
      ...slowly(lake),
      onProgress: () => stop.abort(),
    });
    expect(report).toMatchObject({ commits: 1, interrupted: true });
  });

  it('keeps row ids through two rewrites, and refuses when there is nowhere to keep them', async () => {
    const lake = await Lake.create();
    const { metadata } = await lake.snapshot();
    const protocol = {
      minReaderVersion: 1,
      minWriterVersion: 7,
      writerFeatures: ['rowTracking', 'domainMetadata'],
    };
    const enable = (more = {}) => {
      const configuration = { 'delta.enableRowTracking': 'true', ...more };
      return lake.commit({
        operation: 'SET TBLPROPERTIES',
        protocol,
        metadata: { ...metadata, configuration },
      });
    };
    await enable();
    await lake.append([10], [11]);
    await lake.append([12]);
    await expect(lake.optimize()).rejects.toThrow('rowTracking');
    const names = {
      'delta.rowTracking.materializedRowIdColumnName': '_id',
      'delta.rowTracking.materializedRowCommitVersionColumnName': '_version',
    };
    await enable(names);
    await lake.optimize();
    await lake.append([13]);
    expect(await lake.optimize()).toMatchObject({ rows: 4 });
    const rows = await lake.rows({ columns: ['id', '_id', '_version'] });
    expect(rows.sort()).toEqual([
      [10, 0n, 2n],
      [11, 1n, 2n],
      [12, 2n, 3n],
      [13, 6n, 6n],
    ]);
  });
});

describe('OPTIMIZE with zOrderBy', () => {
  const shapes: [string, (id: number) => [bigint | null, string]][] = [
    ['independent', (id) => [BigInt(`0x${noise(id).slice(0, 8)}`), noise(-id).slice(0, 9)]],
    ['periodic', (id) => [BigInt(id % 64), `user-${Math.floor(id / 64) % 50}`]],
    ['skewed', (id) => [id % 9 === 0 ? null : 2n ** BigInt(id % 61), `${'ｚ🌲é'[id % 2 ? 0 : 3]}${id}`]],
  ];

  it.each(shapes)(
    'lets a point filter on either of two %s columns skip half the files',
    async (_, keysOf) => {
      const lake = await Lake.create({ columns: { id: 'int', x: 'long', y: 'string', pad: 'string' } });
      for (const file of range(8)) {
        await lake.append(
          ...range(5000, file * 5000).map((id) => [id, ...keysOf(id), noise(id).slice(9, 30)]),
        );
      }
      const sizeBytes = (await lake.files()).reduce((sum, { size }) => sum + size, 0);
      const options = { zOrderBy: ['X', 'y'], targetFileSizeBytes: Math.ceil(sizeBytes / 16) };
      await lake.optimize(options);
      expect(await lake.ids()).toEqual(range(40_000));

      const stats = (await lake.files()).map((file) => parseStats(file)!);
      expect(stats.length).toBeGreaterThanOrEqual(16);
      const before = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b)) <= 0;
      for (const [x, y] of range(200).map((step) => keysOf(step * 199))) {
        const withX = stats
          .map((each) => each.column(['x']))
          .filter(({ min, max }) => x && min && BigInt(min) <= x && x <= BigInt(max!));
        const withY = stats
          .map((each) => each.column(['y']))
          .filter(({ min, max }) => before(min!, y) && before(y, max!));
        expect(Math.max(withX.length, withY.length)).toBeLessThanOrEqual(stats.length / 2);
      }
      expect(await lake.optimize(options)).toMatchObject({ commits: 0 });
    },
  );

  it.each(['p', 'nope'])('refuses the column %s', async (name) => {
    const lake = await partitionedLake();
    await expect(lake.optimize({ zOrderBy: [name] })).rejects.toMatchObject({ kind: 'usage' });
  });
});

describe('dropping old files', () => {
  it('goes by when the rows arrived, not by when they were compacted', async () => {
    const lake = await lakeOf([1, 2]);
    lake.nowMs += 2 * DAY_MS;
    await lake.append([3]);
    await lake.optimize({ mergeWindowMs: DAY_MS });
    const drop = (options = {}) =>
      dropFilesOlderThan(lake.table, lake.nowMs - DAY_MS, { ...lake.context, ...options });
    expect(await drop({ dryRun: true })).toEqual({ files: 1, rows: 2 });
    expect(await drop()).toEqual({ files: 1, rows: 2 });
    expect(await drop()).toEqual({ files: 0, rows: 0 });
    expect(await lake.ids()).toEqual([3]);
    expect(
      (await all(lake.table.history())).map(({ commitInfo }) => commitInfo.operation).slice(0, 2),
    ).toEqual(['DELETE', 'OPTIMIZE']);
  });
});
