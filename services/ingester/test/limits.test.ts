import { gzipSync } from 'node:zlib';
import { WeirError } from '@weir/runtime';
import { LOCK_PROPERTIES } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { bodyOf, withBody } from '../../../libs/kafka/test/batches.ts';
import { STALL_AFTER_MS, Watchdog } from '../src/health.ts';
import { MemoryBudget, planMemory } from '../src/memory-budget.ts';
import { briskClock, gate, memoryWorld, soon, span } from './world.ts';

const MIB = 2 ** 20;
const never = () => new Promise(() => {});

/** A clock that a test can hurry, in steps too small to pass for a freeze. */
function hurriedClock() {
  let aheadMs = 0;
  const clock = { ...briskClock, nowMs: () => briskClock.nowMs() + aheadMs };
  const hurryUntil = async (isDone) => {
    for (const limitMs = aheadMs + 20 * STALL_AFTER_MS; !isDone(aheadMs); aheadMs += 10_000) {
      expect(aheadMs).toBeLessThan(limitMs);
      await briskClock.sleep(400);
    }
  };
  return { clock, hurryUntil };
}

describe('the memory budget', () => {
  const plan = { limitBytes: 1024 * MIB, workerCount: 2, maxBatchBytes: 4000, heldBytes: 8000 };

  it.each([384, 512, 1024, 4096])('plans to hold less than a limit of %i MiB', (limit) => {
    const { workerCount, heldBytes, maxBatchBytes } = planMemory(limit * MIB, 4);
    expect(workerCount).toBeGreaterThan(0);
    expect(heldBytes + workerCount * maxBatchBytes).toBeLessThan((limit - 200) * MIB);
  });

  it('stops a backlog from being fetched while the store is stuck, and then drains it', async () => {
    const world = memoryWorld();
    world.kafka.maxBatchesPerFetch = 1;
    for (let first = 0; first < 2000; first += 50) world.append(span(first, first + 49));
    const memory = new MemoryBudget(plan, () => 0);
    const stuck = gate();
    let peakBytes = 0;
    const fetch = (real, ...args) => {
      peakBytes = Math.max(peakBytes, memory.heldBytes);
      return real(...args);
    };
    const put = (real, ...args) => stuck.pass().then(() => real(...args));
    const ended = world.catchUp({}, { env: { memory }, cluster: { fetch }, store: { put } });
    await soon(() => expect(memory.heldBytes).toBeGreaterThanOrEqual(plan.heldBytes));
    stuck.open();
    await ended;
    expect(peakBytes).toBeLessThan(plan.heldBytes);
    expect([await world.ids(), memory.heldBytes]).toEqual([span(0, 1999), 0]);
  });

  it('ends a batch by what its records come to, however small they were in Kafka', async () => {
    const world = memoryWorld(2);
    for (const partition of [0, 1]) {
      const records = span(100 * partition, 100 * partition + 99).map((id) => ({
        value: `{"id":${id}}`.padEnd(1000),
      }));
      world.log(partition).append(records);
    }
    const fetch = async (real, ...args) =>
      (await real(...args)).map((each) => ({
        ...each,
        batches:
          each.batches.length > 0 ? withBody(each.batches, gzipSync(bodyOf(each.batches)), 1) : each.batches,
      }));
    const memory = new MemoryBudget({ ...plan, maxBatchBytes: 20_000, heldBytes: 80_000 }, () => 0);
    await world.catchUp({}, { env: { memory }, cluster: { fetch } });
    const sizes = [];
    for await (const add of (await world.open().load()).liveFiles())
      sizes.push(JSON.parse(add.stats).numRecords);
    expect([Math.max(...sizes), await world.ids()]).toEqual([24, span(0, 199)]);
  });

  it('flushes early when the budget is full, whatever the interval', async () => {
    const world = memoryWorld();
    world.append(span(0, 199));
    const memory = new MemoryBudget({ ...plan, maxBatchBytes: MIB, heldBytes: 1000 }, () => 0);
    world.start({ flush: { interval: '1h' } }, { env: { memory } });
    await world.reaches(200);
  });

  it('lets a small pipeline go on beside a stuck one, and tightens when the process is near its limit', () => {
    let residentBytes = 0;
    const memory = new MemoryBudget({ ...plan, heldBytes: 100 * MIB }, () => residentBytes);
    const [stuck, small] = [100 * MIB, 0].map((inFlightBytes) => ({
      inFlightBytes,
      bufferedBytes: 0,
      wake() {},
    }));
    for (const user of [stuck, small]) memory.join(user);
    expect([memory.mayFetch(stuck), memory.mayFetch(small)]).toEqual([false, true]);
    stuck.inFlightBytes = 20 * MIB;
    expect(memory.mayFetch(stuck)).toBe(true);
    residentBytes = plan.limitBytes;
    expect([memory.mayFetch(stuck), memory.mayFetch(small)]).toEqual([false, true]);
  });
});

describe('the watchdog', () => {
  it('does not count the time that the process was frozen', () => {
    let nowMs = 0;
    const watchdog = new Watchdog({ nowMs: () => nowMs, sleep: never });
    const lookAfter = (delayMs) => {
      nowMs += delayMs;
      return watchdog.stalled();
    };
    watchdog.expect('flush');
    const third = STALL_AFTER_MS / 3;
    expect([0, 10 * STALL_AFTER_MS, third, third, third].map(lookAfter)).toEqual(Array(5).fill(undefined));
    expect(lookAfter(1)).toBe('flush');
  });

  it('rebuilds a pipeline whose fetch never returns', async () => {
    const world = memoryWorld();
    const { clock, hurryUntil } = hurriedClock();
    world.append([0]);
    let fetches = 0;
    const fetch = (real, ...args) => (fetches++ === 0 ? never() : real(...args));
    const run = world.start({}, { env: { clock }, cluster: { fetch } });
    await hurryUntil(() => run.logs.join().includes('rebuilding'));
    await world.reaches(1);
  });

  it('repeats no row when the commit that it gave up on lands after all', async () => {
    const world = memoryWorld();
    await world.catchUp();
    const { clock, hurryUntil } = hurriedClock();
    world.append([0, 1]);
    const stuck = gate();
    let late = Promise.resolve('never began');
    const run = world.start({}, { env: { clock } });
    run.store.create = (real, ...args) => {
      if (!Buffer.from(args[1]).includes('"add"')) return real(...args);
      delete run.store.create;
      late = stuck.pass().then(() => real(...args));
      return late;
    };
    await stuck.reached;
    await hurryUntil(() => run.logs.join().includes('rebuilding'));
    await world.reaches(2);
    stuck.open();
    expect(await late).toBe('exists');
    world.append([2]);
    await world.reaches(3);
    expect(await world.ids()).toEqual([0, 1, 2]);
  });

  it('leaves alone a pipeline that waits out a known outage', async () => {
    const world = memoryWorld();
    const { clock, hurryUntil } = hurriedClock();
    const fetch = () => Promise.reject(new WeirError('transient', 'kafka_unreachable', 'no answer'));
    const run = world.start({}, { env: { clock }, cluster: { fetch } });
    await soon(() => expect(run.progress().state).toBe('waiting'));
    await hurryUntil((aheadMs) => aheadMs > 2 * STALL_AFTER_MS);
    expect([run.progress().state, run.logs.join().includes('rebuilding')]).toEqual(['waiting', false]);
  });

  it('leaves alone a long merge that keeps reading', async () => {
    const world = memoryWorld();
    const settings = { write: { mode: 'upsert', key: ['id'] } };
    world.append([0, 1]);
    await world.catchUp(settings);
    world.append([1]);
    const { clock, hurryUntil } = hurriedClock();
    let mergeMs = 0;
    const slowly = async (real, key, ...args) => {
      if (
        key.startsWith('deletion_vector_') ||
        (key.startsWith('part-') && !(args[0] instanceof Uint8Array))
      ) {
        mergeMs += 0.6 * STALL_AFTER_MS;
        await hurryUntil((aheadMs) => aheadMs >= mergeMs);
      }
      return real(key, ...args);
    };
    const run = world.start(settings, {
      untilCaughtUp: true,
      env: { clock },
      store: { get: slowly, put: slowly },
    });
    await run.ended;
    expect(mergeMs).toBeGreaterThan(STALL_AFTER_MS);
    expect([await world.ids(), run.logs.join().includes('rebuilding')]).toEqual([[0, 1], false]);
  });

  it('fails a run that must end when it stalls twice', async () => {
    const world = memoryWorld();
    const { clock, hurryUntil } = hurriedClock();
    world.append([0]);
    const run = world.start({}, { untilCaughtUp: true, env: { clock }, cluster: { fetch: never } });
    await hurryUntil(() => run.progress().state === 'stopped');
    await expect(run.ended).rejects.toMatchObject({ code: 'stalled' });
  });
});

describe('a maintenance lock', () => {
  async function lock(world, until) {
    const table = world.open();
    const snapshot = await table.load();
    const configuration = {
      [LOCK_PROPERTIES.owner]: 'ops',
      [LOCK_PROPERTIES.until]: new Date(until).toISOString(),
    };
    await table.commitActions(snapshot, {
      operation: 'LOCK',
      metadata: { ...snapshot.metadata, configuration },
    });
  }

  it('that arrives during a flush pauses the pipeline until it expires, and nothing is lost', async () => {
    const world = memoryWorld();
    const { clock, hurryUntil } = hurriedClock();
    const upload = gate();
    const put = (real, ...args) => upload.pass().then(() => real(...args));
    world.append([0, 1]);
    const run = world.start({}, { env: { clock }, store: { put } });
    await upload.reached;
    await lock(world, Date.now() + 3 * STALL_AFTER_MS);
    upload.open();
    await soon(() =>
      expect(run.progress()).toMatchObject({ state: 'paused', waitingOn: expect.stringContaining('ops') }),
    );
    world.append([2]);
    await hurryUntil((aheadMs) => aheadMs > 2 * STALL_AFTER_MS);
    expect(await world.ids()).toEqual([]);
    await hurryUntil(() => run.progress().state !== 'paused');
    await world.reaches(3);
    expect([await world.ids(), run.logs.join().includes('rebuilding')]).toEqual([[0, 1, 2], false]);
  });

  it('does not keep a service from stopping', async () => {
    const world = memoryWorld();
    await world.catchUp();
    await lock(world, Date.now() + 3_600_000);
    world.append([0]);
    const run = world.start();
    await soon(() => expect(run.progress().state).toBe('paused'));
    await run.stop();
    expect(await world.ids()).toEqual([]);
  });
});
