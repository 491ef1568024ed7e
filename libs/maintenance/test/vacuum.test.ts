import { GENERATION, OLDEST_SPARED_VERSION } from '@weir/ledger';
import { commitKey } from '@weir/store';
import { describe, expect, it } from 'vitest';
import { DAY_MS, Lake } from './lake.ts';

const BYTES = new Uint8Array(3);
const keysIn = ({ deleted }: { deleted: readonly { key: string }[] }) => deleted.map(({ key }) => key).sort();

async function lakeWithOrphan(shape = {}) {
  const lake = await Lake.create(shape);
  await lake.append([1]);
  await lake.store.put('orphan.parquet', BYTES);
  return lake;
}

describe('VACUUM', () => {
  it('deletes what has outlived the retention, and records the oldest whole version', async () => {
    const lake = await lakeWithOrphan();
    const [first, second] = [await lake.append([2]), await lake.append([3])];
    await lake.remove(first);
    lake.nowMs += 6 * DAY_MS;
    await lake.remove(second);
    await lake.store.put('young.parquet', BYTES);
    expect(await lake.vacuum({ retainMs: undefined })).toMatchObject({ version: undefined, deleted: [] });

    lake.nowMs += 2 * DAY_MS;
    const expected = ['orphan.parquet', first[0]!.path];
    expect(keysIn(await lake.vacuum({ retainMs: undefined, dryRun: true }))).toEqual(expected);
    expect([(await lake.snapshot()).version, (await lake.keys()).length]).toEqual([5, 5]);
    expect(keysIn(await lake.vacuum({ retainMs: undefined }))).toEqual(expected);
    expect((await lake.snapshot()).txns).toEqual(
      new Map([
        [GENERATION, 1n],
        [OLDEST_SPARED_VERSION, 4n],
      ]),
    );
    expect(await lake.ids(4)).toEqual([1, 3]);
    await expect(lake.ids(3)).rejects.toMatchObject({ code: 'missing_file' });
  });

  it('never lowers the oldest spared version', async () => {
    const lake = await Lake.create();
    await lake.remove(await lake.append([1]));
    await lake.vacuum();
    await lake.store.put('orphan.parquet', BYTES);
    await lake.vacuum();
    expect((await lake.snapshot()).txns).toEqual(
      new Map([
        [GENERATION, 2n],
        [OLDEST_SPARED_VERSION, 2n],
      ]),
    );
  });

  it("refuses a retention below the table's unless forced", async () => {
    const lake = await lakeWithOrphan({
      properties: { 'delta.deletedFileRetentionDuration': 'interval 2 days' },
    });
    await expect(lake.vacuum({ retainMs: DAY_MS, force: false })).rejects.toThrow(
      "24h is below the table's 48h",
    );
    expect(await lake.vacuum({ retainMs: 2 * DAY_MS, force: false })).toMatchObject({ deleted: [] });
  });

  it('fences a writer that uploaded before it and commits after it', async () => {
    const lake = await Lake.create();
    const paused = await lake.stage([[1]]);
    expect((await lake.vacuum()).deleted).toHaveLength(1);
    expect(await paused.commit()).toMatchObject({ kind: 'fenced' });
    await lake.append([1]);
    expect(await lake.ids()).toEqual([1]);
  });

  it('spares a file that is committed between its listing and its own commit', async () => {
    const lake = await lakeWithOrphan();
    const paused = await lake.stage([[2]]);
    expect(keysIn(await lake.vacuum({}, lake.pausedBeforeCommit(paused.commit)))).toEqual(['orphan.parquet']);
    expect(await lake.ids()).toEqual([1, 2]);
  });

  it('spares such a file for time travel even if a slow clock has removed it again', async () => {
    const lake = await Lake.create();
    const paused = await lake.stage([[2]]);
    await lake.vacuum(
      {},
      lake.pausedBeforeCommit(() => paused.commit().then(() => lake.remove(paused.adds, 1))),
    );
    expect((await lake.snapshot()).txns.get(OLDEST_SPARED_VERSION)).toBe(0n);
    expect(await lake.ids(1)).toEqual([2]);
  });

  it('lists again when another VACUUM gets in first', async () => {
    const lake = await lakeWithOrphan();
    const report = await lake.vacuum(
      {},
      lake.pausedBeforeCommit(() => lake.vacuum()),
    );
    expect(report).toMatchObject({ version: undefined, deleted: [] });
    expect((await lake.snapshot()).txns.get(GENERATION)).toBe(1n);
  });

  it('deletes nothing on an unknown outcome until a new listing has been committed', async () => {
    const lake = await lakeWithOrphan();
    const paused = await lake.stage([[2]]);
    const table = lake.open();
    const commit = table.commit.bind(table);
    table.commit = async (snapshot) => {
      table.commit = commit;
      await paused.commit();
      return { kind: 'unknown', snapshot: snapshot! };
    };
    expect(keysIn(await lake.vacuum({}, table))).toEqual(['orphan.parquet']);
  });

  it('sweeps the outbox only when told what is pending, as of its own commit', async () => {
    const lake = await Lake.create();
    for (const id of [1, 2, 3]) await lake.store.put(`_weir/outbox/${id}.parquet`, BYTES);
    expect((await lake.vacuum()).deleted).toEqual([]);
    const name = (id: bigint) => lake.commit({ operation: 'WRITE', txns: new Map([[`slot${id}`, id]]) });
    const spare = async ({ txns }) =>
      new Set(
        [...txns].flatMap(([slot, id]) => (slot.startsWith('slot') ? `_weir/outbox/${id}.parquet` : [])),
      );
    await name(1n);
    await lake.vacuum(
      { spare },
      lake.pausedBeforeCommit(() => name(2n)),
    );
    expect(await lake.keys()).toEqual(['_weir/outbox/1.parquet', '_weir/outbox/2.parquet']);
  });

  it('keeps markers, dead letters, a nested table, and live files under other spellings', async () => {
    const lake = await lakeWithOrphan();
    const [add] = await lake.files();
    const paths = [
      `${lake.store.location.replace('s3:', 's3a:')}/absolute.parquet`,
      'a%20b/%65scaped.parquet',
    ];
    await lake.commit({ operation: 'WRITE', adds: paths.map((path) => ({ ...add!, path })) });
    const kept = [
      'absolute.parquet',
      'a b/escaped.parquet',
      'p=1/_SUCCESS',
      '_dead_letters/x.parquet',
      'in/_delta_log/0.json',
      'in/x.parquet',
    ];
    for (const key of kept) await lake.store.put(key, BYTES);
    await lake.vacuum();
    expect(await lake.keys()).toEqual([...kept, add!.path].sort());
  });

  it.each(['gs://elsewhere/a.parquet', '../a.parquet', 'bad%zz.parquet'])(
    'aborts on the path %s',
    async (path) => {
      const lake = await lakeWithOrphan();
      await lake.commit({ operation: 'WRITE', adds: [{ ...(await lake.files())[0]!, path }] });
      await expect(lake.vacuum()).rejects.toThrow(path);
      expect(await lake.keys()).toContain('orphan.parquet');
    },
  );

  it('counts the keys that the store refuses to delete', async () => {
    const lake = await lakeWithOrphan();
    await lake.store.put('locked.parquet', BYTES);
    lake.store.delete = async () => [{ key: 'locked.parquet', reason: 'AccessDenied' }];
    const report = await lake.vacuum();
    expect([keysIn(report), report.failures]).toEqual([
      ['orphan.parquet'],
      [{ key: 'locked.parquet', reason: 'AccessDenied' }],
    ]);
  });
});

it('does not vouch for a version on the word of an entry that a stale writer put under a freed name', async () => {
  const lake = await Lake.create({ properties: { 'delta.checkpointInterval': '3' } });
  await lake.remove(await lake.append([1]));
  await lake.append([2]);
  await lake.table.idle();
  lake.nowMs += 40 * DAY_MS;
  await lake.table.cleanUpLog();
  expect(await lake.store.get(commitKey(2))).toBeUndefined();
  await lake.store.put(commitKey(2), Buffer.from('{"commitInfo":{"operation":"WRITE"}}\n'));

  expect((await lake.vacuum()).deleted).toHaveLength(1);
  expect((await lake.snapshot()).txns.get('weir:oldest-spared-version')).toBe(2n);
});
