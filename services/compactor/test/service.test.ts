import { WeirError } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { Lake } from '../../../libs/maintenance/test/lake.ts';
import { runCompactor } from '../src/compactor.ts';
import { waitFor } from '../src/wait.ts';
import { Estate, HOUR_MS, MARCH_1, MINUTE_MS } from './estate.ts';

/** Runs the service, moving the clock at each sleep, until `afterSleep` returns false. */
async function serve(estate: Estate, tables, afterSleep: (sleeps: number) => unknown, findTables?) {
  const stop = new AbortController();
  const reports = [];
  let sleeps = 0;
  estate.lake.clock.sleep = async (delayMs) => {
    estate.lake.nowMs += delayMs;
    if ((await afterSleep(++sleeps)) === false) stop.abort();
  };
  await runCompactor(tables, estate.env, {
    signal: stop.signal,
    findTables,
    observer: { onPass: (report) => reports.push(report) },
  });
  return reports;
}

describe('the service', () => {
  it('runs each chore on its own schedule, and warns once an hour', async () => {
    const estate = await Estate.create();
    await estate.fill(MARCH_1 - 2, 1);
    await estate.completeThrough(0);
    const reports = await serve(estate, estate.tables({ vacuum: { every: '30m' } }), (sleeps) => sleeps < 13);
    const runsOf = (name) => reports.flatMap(({ runs }) => runs).filter(({ chore }) => chore === name).length;
    expect(['optimize', 'vacuum', 'clean-log'].map(runsOf)).toEqual([13, 3, 2]);
    expect(estate.logs).toEqual([
      expect.stringMatching(/is held back/),
      expect.stringMatching(/is held back/),
    ]);
  });

  it('waits for a table that does not exist yet', async () => {
    const estate = new Estate(new Lake());
    const reports = await serve(estate, estate.tables(), async (sleeps) => {
      if (sleeps === 2) await Lake.create({ store: estate.lake.store });
      return sleeps < 3;
    });
    expect(reports.map(({ after }) => after?.version)).toEqual([undefined, undefined, 0]);
    expect(reports[0]).toMatchObject({ skipped: expect.stringMatching(/no table/), errors: [] });
  });

  it('starts with no table, and takes up each that appears, once', async () => {
    const estate = await Estate.create();
    let looks = 0;
    const findTables = async () => {
      if (++looks === 1) throw new WeirError('transient', 'store_unavailable', 'no reply');
      return estate.tables();
    };
    const reports = await serve(estate, [], () => looks < 4, findTables);
    expect(reports).toHaveLength(1);
    expect(estate.logs).toEqual([expect.stringMatching(/new tables: no reply/)]);
  });

  it('outlasts an outage of the store', async () => {
    const estate = await Estate.create();
    const { store } = estate.lake;
    store.list = () => {
      throw new WeirError('transient', 'store_unavailable', 'no reply');
    };
    const reports = await serve(estate, estate.tables({ commit: { retries: 1 } }), (sleeps) => {
      if (sleeps === 4) delete store.list;
      return sleeps < 5;
    });
    expect(reports.map(({ errors }) => errors.length)).toEqual([1, 1, 0]);
  });

  it('leaves the other tables running when one stops, and ends when all have', async () => {
    const estate = await Estate.create();
    const other = await Lake.create({ store: estate.lake.store.child('_other') });
    await other.store.put(
      `_delta_log/${'1'.padStart(20, '0')}.json`,
      Buffer.from(
        '{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["fromTheFuture"]}}\n',
      ),
    );
    const unsupported = { table: { location: other.store.location } };
    const reports = await serve(estate, estate.tables(unsupported, {}), (sleeps) => sleeps < 20);
    expect(reports.filter(({ stop }) => stop)).toHaveLength(1);
    expect(reports.filter(({ after }) => after)).toHaveLength(20);
    await expect(serve(estate, estate.tables(unsupported), () => true)).rejects.toMatchObject({
      kind: 'stop',
    });
  });
});

describe('waiting', () => {
  const wait = (estate: Estate, goal, timeoutMs = 0) =>
    waitFor(goal, estate.tables()[0]!, estate.env, { deadlineMs: estate.lake.nowMs + timeoutMs });

  it('ends when a partition is sealed, although it has no rows', async () => {
    const estate = await Estate.create();
    const goal = { partition: { day: '2026-02-28' } };
    const sealsAtMs = estate.lake.nowMs + HOUR_MS;
    await estate.completeThrough(sealsAtMs - 1);
    expect(await wait(estate, goal)).toMatchObject({ isReached: false, neededMs: sealsAtMs });
    estate.lake.clock.sleep = async () => void (await estate.completeThrough(sealsAtMs));
    expect(await wait(estate, goal, HOUR_MS)).toMatchObject({ isReached: true });
    expect(await wait(estate, { throughMs: sealsAtMs })).toMatchObject({ isReached: true });
    expect(await wait(estate, { throughMs: sealsAtMs + 1 })).toMatchObject({ isReached: false });
  });

  it('goes by idleness in a table with no time column', async () => {
    const estate = await Estate.create({ columns: { id: 'int', site: 'string' }, partitionBy: ['site'] });
    await estate.fill('a', 1);
    estate.lake.nowMs += 10 * MINUTE_MS;
    await estate.fill('b', 2);
    expect(await wait(estate, { partition: { site: 'a' } })).toMatchObject({ isReached: true });
    expect(await wait(estate, { partition: { site: 'b' } })).toMatchObject({ isReached: false });
  });

  it.each([{ dya: '2026-02-28' }, { day: '2026-02-30' }, { day: null }])('refuses %j', async (partition) => {
    await expect(wait(await Estate.create(), { partition })).rejects.toMatchObject({ kind: 'usage' });
  });
});
