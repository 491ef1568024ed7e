import { completeThroughMs, leaderRunOf } from '@weir/ledger';
import { describe, expect, it } from 'vitest';
import { divergingOffset } from '../../../libs/kafka/src/leader-runs.ts';
import { WatermarkHistory } from '../src/complete-through.ts';
import { FetchBuffer } from '../src/fetch-buffer.ts';
import { memoryWorld, soon, span } from './world.ts';

const EVENTS = { topic: 'events', partition: 0 };
const partsAt = (offset) => ({
  kind: 'stop',
  code: 'kafka_log_truncated',
  message: expect.stringContaining(`events-0 at offset ${offset}:`),
  hint: expect.stringContaining(`--to 0=${offset} `),
});

describe('a change of leader', () => {
  it('loses nothing if the new one has every record', async () => {
    const world = memoryWorld();
    const run = world.start();
    for (const first of [0, 10, 20]) {
      world.append(span(first, first + 9));
      await world.reaches(first + 10);
      world.log().electLeader();
    }
    const electedMs = Date.now();
    await run.stop();
    await world.catchUp();
    const { txns } = await world.open().load();
    expect(await world.ids()).toEqual(span(0, 29));
    expect(leaderRunOf(txns, 'main', EVENTS)).toEqual({
      leaderEpoch: 2,
      firstOffset: 20n,
      lastOffset: 29n,
      before: [
        { leaderEpoch: 1, firstOffset: 10n },
        { leaderEpoch: 0, firstOffset: 0n },
      ],
    });
    expect(completeThroughMs(txns)).toBeGreaterThanOrEqual(electedMs);
  });

  it.each([0, 50, 100, 150])(
    'stops at the diverging offset if it lacks 100 records and has %i new ones',
    async (count) => {
      for (const isElectedBetween of [false, true]) {
        const world = memoryWorld();
        world.append(span(0, 99));
        if (isElectedBetween) world.log().electLeader();
        world.append(span(100, 199));
        await world.catchUp();
        world.log().electLeader(100n);
        if (count > 0) world.append(span(1000, 999 + count));
        await expect(world.catchUp()).rejects.toMatchObject(partsAt(100));
        expect(await world.ids()).toEqual(span(0, 199));
      }
    },
  );

  it.each([true, false])(
    'parts at the first epoch that it lacks, whatever it has in its place (one commit for each: %s)',
    async (commitsEach) => {
      const world = memoryWorld();
      world.append(span(0, 4));
      await world.catchUp();
      for (const first of [5, 10, 15, 20]) {
        world.append(span(first, first + 4));
        if (commitsEach) await world.catchUp();
        world.log().electLeader();
      }
      await world.catchUp();
      const run = leaderRunOf((await world.open().load()).txns, 'main', EVENTS);
      // The first leader returns, with records that it alone had when it failed.
      expect(divergingOffset(run, { leaderEpoch: 0, endOffset: 13n })).toBe(10n);
      expect(divergingOffset(run, { leaderEpoch: 1, endOffset: 30n })).toBe(15n);
      expect(divergingOffset(run, { leaderEpoch: 0, endOffset: 7n })).toBe(7n);
    },
  );

  it('goes on if it lacks only records that were never read', async () => {
    const world = memoryWorld();
    world.append(span(0, 9));
    await world.catchUp();
    world.append([-1]);
    world.log().electLeader(10n);
    world.append([10, 11]);
    await world.catchUp();
    expect(await world.ids()).toEqual(span(0, 11));
  });

  it('commits what was read from the old leader, claims no time for it, and reads no further', async () => {
    const world = memoryWorld();
    world.append(span(0, 9));
    await world.catchUp();
    const run = world.start({ flush: { interval: '1h' } });
    world.append(span(10, 19));
    await soon(() => expect(run.ingester.statuses[0].heldBytes).toBeGreaterThan(0));
    const electedMs = Date.now();
    world.log().electLeader(10n);
    world.append(span(100, 129));
    await expect(run.ended).rejects.toMatchObject(partsAt(10));
    expect(await world.ids()).toEqual(span(0, 19));
    expect(completeThroughMs((await world.open().load()).txns)).toBeLessThanOrEqual(electedMs);
  });
});

describe("a mark of a later leader's log", () => {
  const mark = (timeMs, highWatermark, leaderEpoch, checkedOffset) => ({
    timeMs,
    epoch: undefined,
    highWatermarks: new Map([['events-0', highWatermark]]),
    leaders: new Map([['events-0', { leaderEpoch, checkedOffset }]]),
  });

  it.each([
    ['is not reached by more of the old records', mark(2, 15n, 1, 10n), 1],
    ['nor by as many', mark(2, 20n, 1, 10n), 1],
    ['unless that leader was seen to have them', mark(2, 20n, 1, 20n), 2],
  ])('%s', (_, later, timeMs) => {
    const marks = new WatermarkHistory();
    for (const each of [mark(1, 10n, 0, 10n), later]) marks.add(each);
    const lastRun = { leaderEpoch: 0, firstOffset: 0n, lastOffset: 19n };
    expect(marks.timeReached({ ...EVENTS, nextOffset: 20n, lastRun }, undefined)).toBe(timeMs);
  });
});

it("drops buffered records that follow another leader's than the table's do", () => {
  const runOf = (leaderEpoch, firstOffset, lastOffset) => ({ leaderEpoch, firstOffset, lastOffset });
  for (const [tableEpoch, nextOffset] of [
    [2, 20n],
    [0, 10n],
  ]) {
    const buffer = new FetchBuffer({ maxSizeBytes: 1 << 20, maxRecords: 10 });
    buffer.seek(EVENTS, 0n);
    for (const firstOffset of [0n, 10n]) {
      const run = runOf(2, firstOffset, firstOffset + 9n);
      buffer.accept({ ...EVENTS, ...run, leaderRuns: [run], recordCount: 10, batches: new Uint8Array() }, 0);
    }
    buffer.cut();
    buffer.seek(EVENTS, 10n, runOf(tableEpoch, 0n, 9n));
    expect(buffer.positionOf(EVENTS).nextOffset).toBe(nextOffset);
  }
});
