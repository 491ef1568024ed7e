import { vacuumTable } from '@weir/maintenance';
import { MERGE_STATE_FOLDER } from '@weir/merge';
import { systemClock, systemRandom } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { soon } from '../../../services/ingester/test/world.ts';
import { DEBEZIUM, event, Replica, tombstone } from './replica.ts';

const BY_VERSION = { orderBy: 'version', deleteWhen: "v = 'gone'" };
const put = (id, version, v = `v${version}`) => ({ id, value: { id, version, v } });
const gone = (id, version) => put(id, version, 'gone');

/** The rows after these records, which must be the same wherever batches end. */
async function rowsAfter(settings, records) {
  const [whole, single] = [new Replica(settings), new Replica(settings)];
  await whole.send(records);
  for (const record of records) await single.send([record]);
  expect(await single.rows()).toEqual(await whole.rows());
  expect([await whole.deadOffsets(), await single.deadOffsets()]).toEqual([[], []]);
  return whole.rows();
}

describe('an ordered delete', () => {
  it.each([
    ['keeps an older update out', [put(1, 5), gone(1, 7), put(1, 6)], []],
    ['lets a newer one in', [put(1, 5), gone(1, 7), put(1, 6), put(1, 8)], ['1=v8']],
    ['counts even if it comes first', [put(2, 1), gone(1, 7), gone(1, 3), put(1, 6)], ['2=v1']],
    ['lets a key start afresh after a tombstone', [put(1, 5), gone(1, 7), tombstone(1), put(1, 1)], ['1=v1']],
    [
      'holds when its key and its order are widened',
      [put(1, 5), gone(1, 7), put(2 ** 64, 0.5), put(1, 6)],
      [`${2n ** 64n + 384n}=v0.5`],
    ],
  ])('%s', async (_, records, rows) => {
    expect(await rowsAfter({ write: BY_VERSION }, records)).toEqual(rows);
  });

  it('outlasts OPTIMIZE and VACUUM, goes back with a restore, and is counted', async () => {
    const table = new Replica({ write: BY_VERSION });
    await table.send([put('secret-key', 5), put('other', 1)]);
    const before = await table.version();
    await table.send([gone('secret-key', 7)]);
    const after = await table.version();
    await table.send([gone('other', 2)]);
    await table.restore(after);
    expect((await table.state()).runs).toMatchObject([{ rows: 1 }]);
    await table.restore(before);
    expect((await table.state()).runs).toEqual([]);

    await table.send([]);
    await table.optimize('main');
    await table.vacuum('main');
    await table.send([put('secret-key', 6)]);
    expect(await table.rows()).toEqual([]);
    expect((await table.state()).suppressed).toBe(1);
    await table.vacuum('main');
    const keys = await table.keys(MERGE_STATE_FOLDER);
    expect(keys).toHaveLength(2);
    for (const key of keys) expect(Buffer.from(await table.store.get(key)).includes('secret')).toBe(false);
  });

  it('is spared by VACUUM for the versions that it retains, also when a restore replaced it', async () => {
    const table = new Replica({ write: BY_VERSION });
    await table.send([put(2, 1)]);
    const before = await table.version();
    await table.send([gone(1, 7)]);
    const after = await table.version();
    const cutoffMs = Date.now();
    await soon(() => expect(Date.now()).toBeGreaterThan(cutoffMs));
    await table.restore(before);
    const clock = Object.assign(Object.create(systemClock), { nowMs: () => cutoffMs });
    const retry = { retries: 0, minWaitMs: 1, maxWaitMs: 1 };
    await vacuumTable(table.tables.main, { clock, random: systemRandom, retry, retainMs: 0, force: true });
    await table.restore(after);
    expect((await table.state()).runs).toMatchObject([{ rows: 1 }]);

    await table.send([gone(3, 7)]);
    await table.vacuum('main');
    await expect(table.restore(after)).rejects.toMatchObject({ code: 'version_not_spared' });
  });

  it('is forgotten after rememberDeletesFor', async () => {
    const table = new Replica({ write: { ...BY_VERSION, rememberDeletesFor: '1ms' } });
    await table.send([put(1, 5), gone(1, 7)]);
    await table.send([put(1, 6)]);
    expect([await table.rows(), (await table.state()).runs]).toEqual([['1=v6'], []]);
  });

  it('stays in few files', async () => {
    const table = new Replica({ write: BY_VERSION });
    await table.send([put(0, 1)]);
    for (let id = 1; id <= 20; id++) await table.send([gone(id, id)]);
    await table.send(Array.from({ length: 20 }, (_, i) => put(i + 1, 19)));
    expect((await table.state()).runs.length).toBeLessThan(5);
    expect(await table.rows()).toHaveLength(20);
  });
});

describe('a dead letter', () => {
  const refused = async (write, records) => {
    const table = new Replica({ write, checks: { ok: "v <> 'bad'" } });
    await table.send(records);
    return { table, replay: (options) => table.replay({ ...table.settings, checks: undefined }, options) };
  };

  it.each([
    ['does not undo a later tombstone', {}, [put(1, 1), put(1, 2, 'bad'), tombstone(1)], []],
    ['inserts its key after an earlier one', {}, [put(1, 1), tombstone(1), put(1, 2, 'bad')], ['1=bad']],
    ['does not replace a key made afresh', BY_VERSION, [put(1, 9, 'bad'), tombstone(1), put(1, 1)], ['1=v1']],
    [
      'gives way to a newer delete only',
      BY_VERSION,
      [put(3, 1), put(1, 5, 'bad'), put(2, 9, 'bad'), gone(1, 7), gone(2, 7)],
      ['2=bad', '3=v1'],
    ],
    [
      'starts afresh after a delete and its tombstone',
      BY_VERSION,
      [put(2, 1), gone(1, 7), tombstone(1), put(1, 1, 'bad')],
      ['1=bad', '2=v1'],
    ],
    [
      'is judged alone',
      BY_VERSION,
      [put(2, 1), put(1, 9, 'bad'), tombstone(1), put(1, 1, 'bad')],
      ['1=bad', '2=v1'],
    ],
  ])('%s', async (_, write, records, rows) => {
    const { table, replay } = await refused(write, records);
    await replay();
    expect([await table.rows(), await table.deadOffsets()]).toEqual([rows, []]);
  });

  it('that is older than the memory inserts its key only if told to', async () => {
    const { table, replay } = await refused({ rememberDeletesFor: '1ms' }, [
      put(2, 1),
      put(1, 1, 'bad'),
      put(2, 2, 'bad'),
      tombstone(1),
    ]);
    await table.send([put(3, 1)]);
    expect(await replay()).toMatchObject({ recovered: 1, maybeDeleted: 1 });
    expect([await table.rows(), await table.deadOffsets()]).toEqual([['2=bad', '3=v1'], [1]]);
    await replay({ insertsOld: true });
    expect(await table.rows()).toContain('1=bad');
  });
});

describe("Debezium's events", () => {
  const life = [event('c', 1, 'a', 10), event('d', 1, null, 20), tombstone(1)];
  const reborn = [...life, event('c', 1, 'b', 30)];
  const mysql = (id, v, file, ts_ms, server_id, gtid) =>
    event('u', id, v, undefined, { file: `bin.${file}`, pos: 4, ts_ms, server_id, gtid });

  it.each([
    ['a repeated insert brings no row back', [...life, life[0]], []],
    ['a repeated delete and its tombstone take no row', [...reborn, ...life], ['1=b']],
    ['a tombstone with no event deletes', [event('c', 2, 'a', 5), life[0], tombstone(1)], ['2=a']],
    ['a new cluster applies', [event('c', 1, 'a', 900), event('u', 1, 'b', 5, { ts_ms: 1000 })], ['1=b']],
    ['a new cluster inserts a deleted key', [...life, event('c', 1, 'b', 5, { ts_ms: 1000 })], ['1=b']],
    [
      'a clock that steps back loses nothing',
      [event('c', 1, 'a', 10), event('u', 1, 'b', 20, { ts_ms: 1 })],
      ['1=b'],
    ],
    ...['0-1-', '3e11fa47-71ca-11e1-9e33-c80aa9429562:'].flatMap((stream) => [
      [
        `the old primary's change ${stream}10 applies from the replica's log`,
        [mysql(1, 'a', 9, 1000, 1, `${stream}9`), mysql(1, 'b', 1, 1000, 1, `${stream}10`)],
        ['1=b'],
      ],
      [
        `its repeat of ${stream}9 does not`,
        [mysql(1, 'b', 1, 1000, 1, `${stream}10`), mysql(1, 'a', 9, 1000, 1, `${stream}9`)],
        ['1=b'],
      ],
    ]),
    [
      'a transaction that is split over two logs applies in turn',
      [mysql(1, 'a', 9, 1000, 1, '0-1-9'), mysql(1, 'b', 1, 1000, 1, '0-1-9')],
      ['1=b'],
    ],
    [
      "a new primary's change applies though its clock is behind",
      [mysql(1, 'a', 9, 5000, 1, '0-1-9'), mysql(1, 'b', 1, 1000, 2, '0-2-10')],
      ['1=b'],
    ],
    [
      "a change from the second of a snapshot applies from the replica's log",
      [
        event('r', 1, 'a', undefined, { file: 'bin.9', pos: 4, ts_ms: 1000 }),
        mysql(1, 'b', 1, 1000, 1, '0-1-9'),
      ],
      ['1=b'],
    ],
    ['a failover within a second applies', [mysql(1, 'a', 9, 1000, 1), mysql(1, 'b', 1, 1000, 2)], ['1=b']],
    [
      'a repeat after a failover does not',
      [
        mysql(1, 'a', 9, 1000, 1),
        mysql(1, 'b', 1, 2000, 2),
        mysql(1, 'c', 2, 2000, 2),
        mysql(1, 'b', 1, 2000, 2),
      ],
      ['1=c'],
    ],
  ])('%s', async (_, records, rows) => {
    expect(await rowsAfter(DEBEZIUM, records)).toEqual(rows);
  });

  it("another source table's tombstone deletes nothing", async () => {
    const ofPets = event('d', 1, null, 20, { table: 'pets' });
    const settings = { ...DEBEZIUM, filter: "$value.source.table = 'events'" };
    expect(await rowsAfter(settings, [life[0], ofPets, tombstone(1), tombstone(1)])).toEqual(['1=a']);
  });
});
