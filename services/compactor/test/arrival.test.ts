import { tierOf } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { deleteRows } from '../../../libs/maintenance/src/delete/delete-rows.ts';
import { Estate, HOUR_MS, MARCH_1, MINUTE_MS } from './estate.ts';

const NEVER_IDLE = { compaction: { idleFor: '1000d' } };
const KEYED = { write: { mode: 'upsert', key: ['id'] } };
const VECTORS = { 'delta.enableDeletionVectors': 'true' };
const span = (first, count) => Array.from({ length: count }, (_, index) => first + index);
const flat = (properties = {}) => Estate.create({ columns: { id: 'int' }, partitionBy: [], properties });
const paths = (files) => files.map(({ path }) => path).sort();

/** Ten files, and two more a minute later. The first ten seal an hour after they came. */
async function twelveFiles(estate, partition = null) {
  await estate.fill(partition, ...span(0, 10));
  const sealsAfterMs = estate.lake.nowMs + HOUR_MS;
  estate.lake.nowMs += MINUTE_MS;
  const newer = await estate.fill(partition, 10, 11);
  estate.lake.nowMs = sealsAfterMs + 1;
  return { newer, sealsAfterMs };
}

describe('sealing by arrival', () => {
  it.each([
    ['an unpartitioned table', flat, null, {}],
    ['a null day', () => Estate.create(), null, {}],
    ['an open day of a keyed table', () => Estate.create(), MARCH_1, KEYED],
  ])('merges the sealed files of %s, and no newer one', async (_, create, partition, settings) => {
    const estate = await create();
    const { newer, sealsAfterMs } = await twelveFiles(estate, partition);
    await estate.completeThrough(sealsAfterMs);
    expect((await estate.pass({ ...NEVER_IDLE, ...settings })).after.files).toBe(12);
    await estate.completeThrough();
    expect(await estate.pass({ ...NEVER_IDLE, ...settings })).toMatchObject({
      after: { files: 3 },
      warnings: [],
    });
    expect(paths(await estate.lake.files())).toEqual(expect.arrayContaining(paths(newer)));
    expect(await estate.lake.ids()).toEqual(span(0, 12));
    expect(await estate.markers()).toEqual([]);
  });

  it('leaves the open day of an append table', async () => {
    const estate = await Estate.create();
    await twelveFiles(estate, MARCH_1);
    await estate.completeThrough();
    expect((await estate.pass()).after.files).toBe(12);
  });

  it('merges the sealed files of a sealed day that late rows never leave idle', async () => {
    const estate = await Estate.create();
    const { newer } = await twelveFiles(estate, MARCH_1 - 400);
    await estate.completeThrough();
    expect((await estate.pass(NEVER_IDLE)).after.files).toBe(3);
    expect(paths(await estate.lake.files())).toEqual(expect.arrayContaining(paths(newer)));
    expect(await estate.lake.ids()).toEqual(span(0, 12));
  });

  it('goes by the clock where only loads write', async () => {
    const estate = await Estate.create();
    await twelveFiles(estate, MARCH_1);
    expect(await estate.pass()).toMatchObject({ after: { files: 3 }, warnings: [] });
  });

  it('warns when a partition that is behind keeps files from sealing', async () => {
    const estate = await flat();
    await estate.completeThrough();
    await twelveFiles(estate);
    expect((await estate.pass(NEVER_IDLE)).warnings).toEqual([]);
    estate.lake.nowMs += HOUR_MS;
    expect((await estate.pass(NEVER_IDLE)).warnings).toMatchObject([{ code: 'sealing_held_back' }]);
  });

  it('merges in tiers, and any ten small files', async () => {
    const estate = await flat();
    const tiersAfter = async (count) => {
      await estate.fill(null, ...span((await estate.lake.ids()).length, count));
      estate.lake.nowMs += 2 * HOUR_MS;
      await estate.pass(NEVER_IDLE);
      return (await estate.lake.files()).map(tierOf).sort().join('');
    };
    for (let merges = 1; merges < 10; merges++) expect(await tiersAfter(10)).toBe('1'.repeat(merges));
    expect(await tiersAfter(10)).toBe('2');
    expect(await tiersAfter(8)).toBe('000000002');
    expect(await tiersAfter(1)).toBe('12');
    expect(await estate.lake.ids()).toEqual(span(0, 109));
  });

  it('purges a file once a quarter of its rows are hidden', async () => {
    const estate = await flat(VECTORS);
    await estate.lake.append(...span(0, 100).map((id) => [id]));
    estate.lake.nowMs += 2 * HOUR_MS;
    const hiddenAfter = async (where) => {
      await deleteRows(estate.lake.open(), { ...estate.lake.context, where });
      await estate.pass(NEVER_IDLE);
      return (await estate.lake.files()).map(({ deletionVector }) => deletionVector?.cardinality);
    };
    expect(await hiddenAfter('id < 24')).toEqual([24]);
    expect(await hiddenAfter('id < 25')).toEqual([undefined]);
    expect(await estate.lake.ids()).toEqual(span(25, 75));
  });

  it('keeps a key in few files however many merges there have been, and comes to rest', async () => {
    const estate = await flat(VECTORS);
    const settings = { ...KEYED, compaction: { idleFor: '1000d', targetFileSize: '8KiB' } };
    const runs = 21;
    for (let run = 0; run < runs; run++) {
      for (const file of span(0, 10))
        await estate.lake.append(...span(0, 150).map((row) => [(row * 10 + file) * 7919 * runs + run]));
      estate.lake.nowMs += 2 * HOUR_MS;
      await estate.pass(settings);
    }
    for (let passes = 0; (await estate.pass(settings)).runs.some(({ filesAdded }) => filesAdded); passes++)
      expect(passes).toBeLessThan(10);
    const bounds = (await estate.lake.files()).map(({ stats }) => JSON.parse(stats));
    const holders = (id) =>
      bounds.filter(({ minValues, maxValues }) => minValues.id <= id && id <= maxValues.id);
    expect(bounds.length).toBeGreaterThan(12);
    expect(Math.max(...bounds.map(({ minValues }) => holders(minValues.id).length))).toBeLessThan(
      bounds.length / 2,
    );
    expect(new Set(await estate.lake.ids()).size).toBe(runs * 1500);
  });
});
