import { describe, expect, it } from 'vitest';
import { soon } from '../../../services/ingester/test/world.ts';
import { DEBEZIUM, event, Replica } from './replica.ts';

const truncate = (lsn, source) => event('t', undefined, null, lsn, source);

describe('a truncate', () => {
  it('removes the rows from before it, in partitions that are ahead and behind', async () => {
    const table = new Replica(DEBEZIUM, 3);
    await table.send([event('r', 0, 'old', 5), event('c', 1, 'old', 10), event('c', 2, 'new', 60)], 1);
    await table.send([event('c', 3, 'old', 20), truncate(50), event('c', 4, 'new', 70)]);
    expect(await table.rows()).toEqual(['2=new', '4=new']);
    await table.send([event('r', 7, 'old', 5), event('c', 5, 'old', 30), event('c', 6, 'new', 80)], 2);
    await table.send([event('c', 3, 'old', 20), truncate(50)]);
    expect(await table.rows()).toEqual(['2=new', '4=new', '6=new']);
  });

  it('goes by the clock across a restore into a new cluster', async () => {
    const table = new Replica(DEBEZIUM);
    await table.send([
      event('c', 1, 'old', 900),
      truncate(5, { ts_ms: 1000 }),
      event('c', 2, 'new', 6, { ts_ms: 1000 }),
    ]);
    expect(await table.rows()).toEqual(['2=new']);
    await table.send([event('c', 3, 'newer', 1, { ts_ms: 2000 })]);
    expect(await table.rows()).toEqual(['2=new', '3=newer']);
  });

  it('stops a table that another source table feeds too, until its hint is followed', async () => {
    const table = new Replica(DEBEZIUM);
    await table.send([event('c', 1, 'a', 10), event('c', 2, 'b', 20, { table: 'pets' })]);
    const error = await table.send([truncate(50)]).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: 'source_truncated',
      message: expect.stringContaining('shop.public.pets'),
    });
    await table.catchUp({ ...table.settings, filter: error.hint.split('`')[1] });
    expect([await table.rows(), await table.nextOffset()]).toEqual([['1=a', '2=b'], 3]);
  });

  it('removes a row of an earlier log that has its very position', async () => {
    const table = new Replica(DEBEZIUM);
    await table.send([event('c', 1, 'old', 900), truncate(900, { ts_ms: 1000 })]);
    expect(await table.rows()).toEqual([]);
  });

  it('stops when a second source table is truncated, though neither has had a row', async () => {
    const table = new Replica(DEBEZIUM);
    await table.send([truncate(10)]);
    await expect(table.send([truncate(20, { table: 'pets' })])).rejects.toMatchObject({
      code: 'source_truncated',
    });
  });

  it('stops a table that is ordered by a version, which may start again', async () => {
    const table = new Replica({ ...DEBEZIUM, write: { orderBy: ['v'] } });
    const sent = table.send([event('c', 1, 9, 10), truncate(20), event('c', 1, 1, 30)]);
    await expect(sent).rejects.toMatchObject({
      code: 'source_truncated',
      message: expect.stringContaining('orderBy'),
    });
  });

  it('of a source table that the filter leaves out does nothing', async () => {
    const table = new Replica({ ...DEBEZIUM, filter: "$value.source.table = 'events'" });
    await table.send([
      event('c', 1, 'a', 10),
      event('c', 2, 'b', 20, { table: 'pets' }),
      truncate(30, { table: 'pets' }),
    ]);
    expect(await table.rows()).toEqual(['1=a']);
    await table.send([truncate(40)]);
    expect(await table.rows()).toEqual([]);
  });
});

describe('a second snapshot', () => {
  const read = (id, lsn, snapshot = 'true') => event('r', id, `at${lsn}`, lsn, { snapshot, txId: lsn });

  /** Rows 1 to 3 from a snapshot and row 4 from the stream. The next snapshot has 1 and 2, in two partitions. */
  async function snapshotAgain(write = {}) {
    const table = new Replica({ ...DEBEZIUM, write });
    table.produce([read(2, 10)], 1);
    await table.send([read(1, 10, 'first'), read(3, 10, 'last'), event('c', 4, 'streamed', 20)]);
    table.produce([read(2, 90, 'first')], 1);
    table.produce([read(1, 90, 'last')]);
    return table;
  }

  it('stops with the count of the rows that it did not send, until the config chooses', async () => {
    const table = await snapshotAgain();
    for (const _ of [1, 2])
      await expect(table.send([])).rejects.toMatchObject({
        code: 'rows_not_in_snapshot',
        message: expect.stringContaining('2 older rows'),
      });
    table.settings.write.afterSnapshot = 'keep';
    await table.send([]);
    table.settings.write.afterSnapshot = 'stop';
    await table.send([]);
    expect(await table.rows()).toEqual(['1=at90', '2=at90', '3=at10', '4=streamed']);
  });

  it('removes them, but no row of a transaction that was open meanwhile', async () => {
    const table = await snapshotAgain({ afterSnapshot: 'remove' });
    await table.send([event('c', 5, 'open', 80, { ts_ms: 95 })], 1);
    expect(await table.rows()).toEqual(['1=at90', '2=at90', '5=open']);
  });

  it('waits for a partition that is behind', async () => {
    const table = await snapshotAgain();
    table.produce([read(3, 90), read(4, 90)], 1);
    const faults = { isBehind: true, looks: 0 };
    const cluster = {
      fetch: async (real, positions, limits) => {
        const offered = positions.filter(({ partition }) => partition === 0 || !faults.isBehind);
        return offered.length > 0
          ? real(offered, limits)
          : new Promise((resolve) => setTimeout(resolve, 5, []));
      },
      listOffsets: (real, ...args) => {
        faults.looks++;
        return real(...args);
      },
    };
    const run = table.start(table.settings, { cluster });
    await table.reaches(4);
    const looks = faults.looks;
    await soon(() => expect(faults.looks).toBeGreaterThan(looks + 4));
    faults.isBehind = false;
    await soon(async () => expect((await table.state()).sources[0].snapshotEnd).toBeUndefined());
    await run.stop();
    expect(await table.rows()).toEqual(['1=at90', '2=at90', '3=at90', '4=at90']);
  });

  it('decides nothing if it is interrupted or incremental', async () => {
    const table = new Replica({ ...DEBEZIUM, write: { afterSnapshot: 'remove' } });
    await table.send([
      read(1, 10, 'first'),
      read(2, 10, 'last'),
      read(1, 20, 'first'),
      read(1, 30, 'incremental'),
    ]);
    expect(await table.rows()).toEqual(['1=at30', '2=at10']);
  });

  it('finds the rows that only an interrupted first one sent', async () => {
    const table = new Replica({ ...DEBEZIUM, write: { afterSnapshot: 'remove' } });
    await table.send([read(1, 10, 'first'), read(2, 10), read(2, 20, 'last')]);
    expect(await table.rows()).toEqual(['2=at20']);
  });
});
