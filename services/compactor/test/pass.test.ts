import { outboxKey, topicEntry } from '@weir/ledger';
import { keyOfPath, LOCK_PROPERTIES } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { all, DAY_MS } from '../../../libs/maintenance/test/lake.ts';
import { compactOnce } from '../src/compactor.ts';
import { Estate, HOUR_MS, MARCH_1, MINUTE_MS, NO_RETENTION } from './estate.ts';

/** Three files in 28 February and two in 1 March, an hour into 1 March. */
async function twoDays(shape = {}) {
  const estate = await Estate.create(shape);
  await estate.fill(MARCH_1 - 1, 1, 2, 3);
  await estate.fill(MARCH_1, 4, 5);
  estate.lake.nowMs += HOUR_MS;
  return estate;
}

describe('sealing and OPTIMIZE', () => {
  it('leaves an unsealed partition untouched, and commits nothing when there is nothing to do', async () => {
    const estate = await twoDays();
    await estate.completeThrough(estate.lake.nowMs - 1);
    const { version } = await estate.lake.snapshot();
    expect((await estate.pass()).after).toMatchObject({ version, partitions: { open: 2 }, smallFiles: 5 });
    expect(await estate.markers()).toEqual([]);

    await estate.completeThrough();
    const report = await estate.pass();
    expect(report.before!.partitions).toEqual({ open: 1, sealed: 1, compacted: 0 });
    expect(report.after!.partitions).toEqual({ open: 1, sealed: 0, compacted: 1 });
    expect(await estate.filesByPartition()).toEqual({ '2026-02-28': 1, '2026-03-01': 2 });
    expect(await estate.markers()).toEqual(['day=2026-02-28/_SUCCESS']);
    expect(await estate.lake.ids()).toEqual([1, 2, 3, 4, 5]);

    const again = await estate.pass();
    expect(new Set(again.runs.map(({ result }) => result))).toEqual(new Set(['nothing-to-do']));
    expect((await estate.lake.snapshot()).version).toBe(report.after!.version);
  });

  it('compacts a late row once its partition is idle again', async () => {
    const estate = await twoDays();
    await estate.completeThrough();
    await estate.pass();
    await estate.fill(MARCH_1 - 1, 6);
    estate.lake.nowMs += 10 * MINUTE_MS - 1;
    await estate.pass();
    expect(await estate.filesByPartition()).toMatchObject({ '2026-02-28': 2 });
    estate.lake.nowMs += 1;
    await estate.pass();
    expect(await estate.filesByPartition()).toMatchObject({ '2026-02-28': 1 });
    expect(await estate.lake.ids()).toEqual([1, 2, 3, 4, 5, 6]);
  });

  it('waits for every pipeline of a table, names the one that holds it back, and maintains it once', async () => {
    const estate = await twoDays();
    await estate.completeThrough(estate.lake.nowMs - 1, 'p1');
    estate.lake.nowMs += HOUR_MS;
    await estate.completeThrough();
    const held = await compactOnce(estate.tables({}, {}), estate.env);
    expect(held).toMatchObject([{ pipelines: ['p0', 'p1'], after: { files: 5 } }]);
    expect(held[0]!.warnings[0]!.hint).toContain('weir offsets retire -p p1 --topic events');

    await estate.setTxns({ [topicEntry('p1', 'events', 'retired')]: 1 });
    expect(await estate.pass()).toMatchObject({ after: { files: 3 }, warnings: [] });
  });

  it('seals by idleness where there is no time', async () => {
    const estate = await Estate.create({ columns: { id: 'int', site: 'string' }, partitionBy: ['site'] });
    await estate.fill('a/b', 1, 2);
    expect(await estate.pass()).toMatchObject({ after: { files: 2 }, warnings: [] });
    estate.lake.nowMs += 10 * MINUTE_MS;
    expect(await estate.pass()).toMatchObject({ after: { files: 1 }, warnings: [] });
    expect(await estate.markers()).toEqual(['site=a%2Fb/_SUCCESS']);
  });

  it('only marks partitions when compaction is off', async () => {
    const estate = await twoDays();
    await estate.completeThrough();
    expect((await estate.pass({ compaction: false })).after!.files).toBe(5);
    expect(await estate.markers()).toHaveLength(1);
  });

  it('fails only the partition of a corrupt file, and goes on to VACUUM', async () => {
    const estate = await Estate.create({ properties: NO_RETENTION });
    const [bad] = await estate.fill(MARCH_1 - 3, 1, 2);
    await estate.fill(MARCH_1 - 2, 3, 4);
    const key = keyOfPath(estate.lake.store, bad!.path);
    await estate.lake.store.put(key, new Uint8Array(bad!.size));
    await estate.completeThrough();
    const report = await estate.pass({ compaction: { idleFor: '0s' } });
    expect(report.errors.map(({ message }) => message)).toEqual([expect.stringContaining(key)]);
    expect(report.stop).toBeUndefined();
    expect(report.runs).toContainEqual(expect.objectContaining({ chore: 'vacuum', filesRemoved: 2 }));
    expect(await estate.filesByPartition()).toEqual({ '2026-02-26': 2, '2026-02-27': 1 });
  });

  it('changes nothing in a dry run, or under a lock', async () => {
    const estate = await twoDays({ properties: NO_RETENTION });
    await estate.completeThrough();
    await estate.lake.store.put('orphan.parquet', new Uint8Array(1));
    const objects = () => all(estate.lake.store.list(''));
    const untouched = await objects();
    const { runs } = await estate.pass({}, { dryRun: true });
    expect(runs.slice(0, 3)).toMatchObject([{ filesAdded: 1 }, { filesRemoved: 3 }, { filesRemoved: 1 }]);
    expect(await objects()).toEqual(untouched);

    const { metadata } = await estate.lake.snapshot();
    const configuration = { [LOCK_PROPERTIES.owner]: 'ops', [LOCK_PROPERTIES.reason]: 'migration' };
    await estate.lake.commit({ operation: 'SET TBLPROPERTIES', metadata: { ...metadata, configuration } });
    await estate.lake.table.idle();
    const locked = await objects();
    expect(await estate.pass()).toMatchObject({
      skipped: expect.stringMatching(/ops: migration/),
      errors: [],
    });
    expect(await objects()).toEqual(locked);
  });
});

describe('VACUUM and log clean-up', () => {
  it.each([
    [true, undefined, false],
    [true, false, true],
    [false, undefined, true],
    [false, {}, false],
  ])('with a table of ours: %s and vacuum: %j, an orphan stays: %s', async (isOurs, vacuum, stays) => {
    const estate = await Estate.create({ isOurs, properties: NO_RETENTION });
    await estate.lake.store.put('orphan.parquet', new Uint8Array(1));
    await estate.pass({ vacuum });
    expect((await estate.lake.keys()).includes('orphan.parquet')).toBe(stays);
  });

  it('spares staged dead letters until their table has taken them', async () => {
    const estate = await Estate.create({ properties: NO_RETENTION });
    const slot = 'weir:p0:events:0:outbox';
    for (const id of [7n, 8n]) await estate.lake.store.put(outboxKey(id), new Uint8Array(1));
    await estate.setTxns({ [slot]: 1, [`${slot}-file`]: 7 });
    await estate.pass();
    expect(await estate.lake.keys()).toEqual([outboxKey(7n)]);
    await estate.setTxns({ [slot]: 1 }, await estate.createDeadLetters());
    await estate.pass();
    expect(await estate.lake.store.head(outboxKey(7n))).toBeUndefined();
  });

  it('keeps every offset through a clean-up after the table has idled past the retention', async () => {
    const estate = await Estate.create();
    for (let version = 2; version <= 24; version++)
      await estate.setTxns({ [`weir:p0:events:${version}`]: version });
    await estate.lake.table.idle();
    const { txns } = await estate.lake.snapshot();
    estate.lake.nowMs += 40 * DAY_MS;
    expect((await estate.pass()).runs).toContainEqual(
      expect.objectContaining({ chore: 'clean-log', result: 'done' }),
    );
    expect(await estate.lake.store.head(`_delta_log/${'19'.padStart(20, '0')}.json`)).toBeUndefined();
    expect((await estate.lake.open().load())!.txns).toEqual(txns);
  });
});

describe('dead letters', () => {
  it('are compacted, expire in whole files, and are vacuumed', async () => {
    const estate = await Estate.create({ properties: NO_RETENTION });
    const deadLetters = await estate.createDeadLetters();
    const settings = { deadLetters: { retention: '30d' } };
    for (const id of [1, 2]) await deadLetters.append([id]);
    estate.lake.nowMs += 20 * DAY_MS;
    for (const id of [3, 4]) await deadLetters.append([id]);
    estate.lake.nowMs += HOUR_MS;
    await estate.pass(settings);
    expect(await deadLetters.keys()).toHaveLength(2);
    expect(await deadLetters.ids()).toEqual([1, 2, 3, 4]);

    estate.lake.nowMs += 10 * DAY_MS;
    await compactOnce(estate.tables(settings, { deadLetters: { retention: '60d' } }), estate.env);
    expect(await deadLetters.ids(), 'the longer retention holds').toEqual([1, 2, 3, 4]);
    await estate.pass(settings);
    expect(await deadLetters.ids()).toEqual([3, 4]);
    expect(await deadLetters.keys()).toHaveLength(1);
  });

  it('are compacted under a trickle that never lets them go idle', async () => {
    const estate = await Estate.create();
    const deadLetters = await estate.createDeadLetters();
    for (let id = 1; id < 100; id++) await deadLetters.append([id]);
    await estate.pass();
    expect(await deadLetters.files()).toHaveLength(99);
    await deadLetters.append([100]);
    await estate.pass();
    expect(await deadLetters.files()).toHaveLength(1);
  });
});
