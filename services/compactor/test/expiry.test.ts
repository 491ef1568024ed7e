import { describe, expect, it } from 'vitest';
import { DAY_MS } from '../../../libs/maintenance/test/lake.ts';
import { compactOnce } from '../src/compactor.ts';
import { Estate, HOUR_MS, MARCH_1, MINUTE_MS, NO_RETENTION } from './estate.ts';

const expiring = (by, after = '10d', more = {}) => ({ table: { expire: { by, after }, ...more } });
const stamped = (type = 'timestamp', properties = {}) =>
  Estate.create({ columns: { id: 'int', 'seen-`at`': type }, partitionBy: [], properties });
const BY_TIME = expiring('seen-`at`');
const micros = (timeMs) => BigInt(timeMs) * 1000n;
const expiryOf = ({ runs }) => runs.find(({ chore }) => chore === 'expire');

describe('table.expire', () => {
  it('drops a day once all of it is past, with no rewrite, and VACUUM erases it', async () => {
    const estate = await Estate.create({ properties: NO_RETENTION });
    await estate.fill(MARCH_1 - 11, 1, 2);
    const kept = [...(await estate.fill(MARCH_1 - 10, 3)), ...(await estate.fill(null, 4))];
    estate.lake.nowMs += DAY_MS - 1;
    expect(expiryOf(await estate.pass(expiring('DAY'), { dryRun: true }))).toMatchObject({ rowsRemoved: 2 });
    expect(await estate.lake.ids()).toEqual([1, 2, 3, 4]);
    await estate.pass({ ...expiring('DAY'), compaction: false });
    expect((await estate.lake.keys()).filter((key) => key.endsWith('.parquet'))).toEqual(
      kept.map(({ path }) => path),
    );

    await estate.pass(expiring('day', '10d', { timeZone: 'America/New_York' }));
    expect(await estate.lake.ids()).toEqual([3, 4]);
    await estate.pass(expiring('day', '10d', { timeZone: 'Europe/Paris' }));
    expect(await estate.lake.ids()).toEqual([4]);
  });

  it.each([
    ['timestamp', {}],
    ['timestamp', { 'delta.enableDeletionVectors': 'true' }],
    ['timestamp_ntz', {}],
  ])(
    'cuts a file by its %s exactly, and then no more than once a step, with %j',
    async (type, properties) => {
      const estate = await stamped(type, properties);
      const cutoff = micros(estate.lake.nowMs - 10 * DAY_MS);
      await estate.lake.append([1, cutoff - 1n], [2, cutoff], [3, null], [4, cutoff + micros(2 * DAY_MS)]);
      await estate.pass(BY_TIME);
      expect(await estate.lake.ids()).toEqual([2, 3, 4]);

      estate.lake.nowMs += DAY_MS - 1;
      await estate.lake.append([5, cutoff - 1n]);
      await estate.pass(BY_TIME);
      expect(await estate.lake.ids(), 'a late row goes at once').toEqual([2, 3, 4]);
      estate.lake.nowMs += 1;
      await estate.pass(BY_TIME);
      expect(await estate.lake.ids()).toEqual([3, 4]);
    },
  );

  it('keeps days of arrival in files of their own, so that they expire whole', async () => {
    const estate = await stamped();
    let id = 0;
    for (let day = 0; day < 3; day++, estate.lake.nowMs += DAY_MS - 12 * MINUTE_MS) {
      for (let file = 0; file < 12; file++, estate.lake.nowMs += MINUTE_MS)
        await estate.lake.append([id++, micros(estate.lake.nowMs)]);
    }
    expect((await estate.pass(BY_TIME)).after.files).toBe(3);
    const [, ...kept] = (await estate.lake.files()).sort(
      (a, b) => a.tags['weir.dataTime'] - b.tags['weir.dataTime'],
    );
    estate.lake.nowMs += 7 * DAY_MS + HOUR_MS;
    expect(expiryOf(await estate.pass(BY_TIME))).toMatchObject({ filesRemoved: 1, rowsRemoved: 12 });
    expect(new Set(await estate.lake.files())).toEqual(new Set(kept));
  });

  it('takes the longest time of the pipelines that share a table, and drops nothing unless all agree', async () => {
    const estate = await Estate.create();
    await estate.fill(MARCH_1 - 30, 1);
    await estate.fill(MARCH_1 - 15, 2);
    const [report] = await compactOnce(estate.tables(expiring('day'), {}), estate.env);
    expect(report.warnings).toMatchObject([{ code: 'expiry_not_agreed' }]);
    expect(await estate.lake.ids()).toEqual([1, 2]);
    await compactOnce(estate.tables(expiring('day'), expiring('day', '20d')), estate.env);
    expect(await estate.lake.ids()).toEqual([2]);
  });

  it.each([
    ['id', /its type is int/],
    ['dya', /no such column/],
  ])('refuses %s, once the table has rows', async (by, message) => {
    const estate = await Estate.create();
    expect((await estate.pass(expiring(by))).errors).toEqual([]);
    await estate.fill(MARCH_1 - 30, 1);
    expect((await estate.pass(expiring(by))).stop).toMatchObject({
      code: 'bad_expiry',
      message: expect.stringMatching(message),
    });
    expect(await estate.lake.ids()).toEqual([1]);
  });
});
