import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import { withFields } from '@weir/delta';
import { openStore, PART_BYTES } from '@weir/store';
import { keyOfPath } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { all, fieldsOf, Lake } from '../../libs/maintenance/test/lake.ts';
import {
  createBucket,
  describeWith,
  ENGINES,
  readTable,
  runPython,
  s3Client,
  s3Endpoint,
  s3Location,
  startS3Proxy,
  tempFolder,
} from '../support/index.ts';

const onS3 = (location: string, endpoint = s3Endpoint()) => openStore(location, { s3: { endpoint } });

/** Real stores stamp objects with the real time, so the lake's clock is put ahead of it. */
async function lakeOn(store, shape = {}) {
  const lake = await Lake.create({ ...shape, store });
  lake.nowMs = Date.now() + 600_000;
  return lake;
}

/** Incompressible rows that make a file of more than two parts. */
async function fillBeyondTwoParts(lake: Lake) {
  for (let file = 0; file < 4; file++) {
    await lake.append(...Array.from({ length: 6000 }, (_, row) => [file * 6000 + row, randomBytes(1000)]));
  }
}

describeWith(['minio', 'python'], 'maintenance, judged by other engines', () => {
  describe.each(['a folder', 'S3'])('in %s', (kind) => {
    const newRoot = () => (kind === 'S3' ? onS3(s3Location()) : openStore(join(tempFolder(), 'lake')));

    it('keeps awkward partition values, really deletes their old files, and leaves the neighbour alone', async () => {
      const root = newRoot();
      const neighbour = await lakeOn(root.child('meter_eu'));
      await neighbour.remove(await neighbour.append([1]));
      const lake = await lakeOn(root.child('meter'), {
        columns: { id: 'int', shift: 'string' },
        partitionBy: ['shift'],
      });
      const shifts = ['north dock', 'late night', 'a/b', '7%', 'x+y', 'p%20q', null, '', 'null'];
      const rows = [...shifts, ...shifts].map((shift, id) => [id, shift]);
      const adds = [...(await lake.append(...rows.slice(0, 9))), ...(await lake.append(...rows.slice(9)))];

      expect(await lake.optimize()).toMatchObject({ filesRemoved: 16, filesAdded: 8 });
      const tombstones = await all((await lake.snapshot()).tombstones());
      expect(tombstones.map(({ path }) => path).sort()).toEqual(adds.map(({ path }) => path).sort());
      expect(await lake.vacuum()).toMatchObject({ deleted: { length: 16 }, failures: [] });
      expect(await lake.keys()).toEqual(
        (await lake.files()).map(({ path }) => keyOfPath(lake.store, path)).sort(),
      );
      expect(await neighbour.keys()).toHaveLength(1);
      expect(await readTable(lake.store.location, 'delta-rs', 'select * from t order by id')).toEqual(
        rows.map(([id, shift]) => ({ id, shift: shift || null })),
      );
    });

    it('writes a large file in parts, as several row groups', async () => {
      const lake = await lakeOn(newRoot(), { columns: { id: 'int', blob: 'binary' } });
      await fillBeyondTwoParts(lake);
      const read = () =>
        readTable(lake.store.location, 'duckdb', 'select count(*) n, bit_xor(hash(id, blob)) h from t');
      const before = await read();
      await lake.optimize();
      expect((await lake.files()).map(({ size }) => size > 2 * PART_BYTES)).toEqual([true]);
      expect(await read()).toEqual(before);
    });
  });

  it('finishes a large file through lost replies, and leaves no parts behind a failure', async () => {
    const [proxy, Bucket] = [await startS3Proxy(), await createBucket()];
    const lake = await lakeOn(onS3(`s3://${Bucket}/t`, proxy.endpoint), {
      columns: { id: 'int', blob: 'binary' },
    });
    await fillBeyondTwoParts(lake);
    lake.nowMs++;
    const lost = await lake.append([-1, null]);
    await lake.store.delete([lost[0]!.path]);
    expect((await lake.optimize()).partitions[0]!.error).toMatchObject({ code: 'missing_file' });
    expect(proxy.requests.some(({ query }) => query.has('partNumber'))).toBe(true);
    expect((await s3Client().send(new ListMultipartUploadsCommand({ Bucket }))).Uploads ?? []).toEqual([]);

    await lake.remove(lost);
    const faults = [
      proxy.inject(({ query }) => query.get('partNumber') === '2', '500-after-saving'),
      proxy.inject(({ method, query }) => method === 'POST' && query.has('uploadId'), '500-after-saving'),
    ];
    expect(await lake.optimize()).toMatchObject({ commits: 1 });
    expect(faults.map(({ hits }) => hits)).toEqual([1, 1]);
    expect(
      await readTable(`s3://${Bucket}/t`, 'delta-rs', 'select count(distinct id) n, count(blob) b from t'),
    ).toEqual([{ n: 24_000, b: 24_000 }]);
  });

  it('leaves extreme values and an older schema identical in every engine', async () => {
    const columns = {
      id: 'long',
      ts: 'timestamp',
      day: 'date',
      amount: 'decimal(20,10)',
      x: 'double',
      ok: 'boolean',
      tags: 'array<string>',
      s: 'struct<a: int>',
    };
    const lake = await lakeOn(openStore(tempFolder()), { columns });
    await lake.append([9007199254740992n, -275_248_380_000_000n, -3186, 3n, 2.5, true, ['a', null], [1]]);
    await lake.append([
      9007199254740993n,
      253_402_300_799_999_999n,
      2_932_896,
      -(10n ** 20n) + 1n,
      Number.NaN,
      null,
      [],
      null,
    ]);
    const added = fieldsOf({ s: 'struct<b: string>', m: 'map<string, int>' });
    await lake.commit({ operation: 'ADD COLUMNS', ...withFields(await lake.snapshot(), added) });
    await lake.append(
      [3n, 1_772_345_228_009_750n, 0, 0n, Infinity, false, null, [null, 'new'], [['k', 1]]],
      [4n, null, null, null, null, null, null, null, null],
    );
    const script = `result = [read_table(input[0], engine, "select * from t order by id").to_pylist() for engine in input[1]]`;
    const read = () => runPython<unknown[][]>(script, [lake.store.location, ENGINES]);
    const before = await read();
    expect(before[0]![3]).toMatchObject({ id: 9007199254740993n, ts: '9999-12-31T23:59:59.999999Z' });
    expect(await lake.optimize()).toMatchObject({ filesRemoved: 3, filesAdded: 1 });
    await lake.vacuum();
    expect(await read()).toEqual(before);
  });

  it('plans again when delta-rs deletes from a source, and no row returns', async () => {
    const lake = await lakeOn(openStore(tempFolder()));
    await lake.append([1], [2]);
    await lake.append([3]);
    const deleteRow = () =>
      runPython(
        `import deltalake\nresult = deltalake.DeltaTable(input).delete("id = 2")`,
        lake.store.location,
      );
    expect(await lake.optimize({}, lake.pausedBeforeCommit(deleteRow))).toMatchObject({
      rows: 2,
      commits: 1,
    });
    expect(await readTable(lake.store.location, 'delta-rs', 'select id from t order by id')).toEqual([
      { id: 1 },
      { id: 3 },
    ]);
  });
});
