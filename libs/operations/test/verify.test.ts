import {
  CORRECTION_SLOT,
  emptyLedgerChange,
  hashAsEntryValue,
  partitionEntry,
  recordOperatorRange,
} from '@weir/ledger';
import { describe, expect, it } from 'vitest';
import { gate, memoryWorld, span } from '../../../services/ingester/test/world.ts';
import { pipelineStatus } from '../src/status.ts';
import { absenceRules } from '../src/verify/rules.ts';
import { verifyPipeline } from '../src/verify/verify.ts';

const FIVE_TO_A_FILE = { flush: { maxRecords: 5 } };

function verify(world, settings = {}, nowMs = Date.now()) {
  const config = world.config(settings);
  return verifyPipeline({
    pipeline: 'main',
    tables: world.tables,
    cluster: world.kafka,
    rulesFor: (snapshot) => absenceRules({ config }, snapshot, nowMs),
    retry: (request) => request(),
  });
}

const finding = (kind, first, last = first) => ({ kind, ranges: [[BigInt(first), BigInt(last)]] });

async function ingested(settings = FIVE_TO_A_FILE) {
  const world = memoryWorld();
  world.append(span(0, 14));
  await world.catchUp(settings);
  return world;
}

/** Commits what `changeFor` makes of the file that starts at an offset. */
async function tamper(table, offset, changeFor) {
  const snapshot = await table.load();
  for await (const add of snapshot.liveFiles()) {
    if ((JSON.parse(add.stats).minValues?._kafka_offset ?? offset) !== offset) continue;
    return table.commitActions(snapshot, { operation: 'WRITE', ...(await changeFor(add, table.store)) });
  }
}
const removal = ({ path }) => ({ removes: [{ path, dataChange: true, deletionTimestamp: 0 }] });
const repetition = async (add, store) => {
  await store.put('copy.parquet', await store.get(add.path));
  return { adds: [{ ...add, path: 'copy.parquet' }] };
};

describe('verify', () => {
  it('accounts for rows, dead letters, tombstones, filtered and aborted records', async () => {
    const world = memoryWorld(2);
    const filter = { filter: 'id > 1' };
    world.append([0, 1, 2, 3]);
    world.log().append([{ value: null }, { value: 'not JSON' }]);
    world.append([9], 1, 7n);
    world.log(1).endTransaction(7n, 'abort');
    await world.catchUp(filter);
    world.append([4]);
    const counts = { records: 6, rows: 2, deadLetters: 1, tombstones: 1, filtered: 2 };
    expect(await verify(world, filter)).toMatchObject({
      result: 'ok',
      ...counts,
      faults: [],
      notChecked: [],
    });
  });

  it.each([
    ['missing', removal],
    ['repeated', repetition],
  ])('names %s rows, and dead letters', async (kind, change) => {
    const world = await ingested();
    world.log().append([{ value: '{' }]);
    await world.catchUp();
    await tamper(world.tables.main, 5, change);
    await tamper(world.tables.deadLetters, 15, change);
    const ranges = [
      [5n, 9n],
      [15n, 15n],
    ];
    expect(await verify(world)).toMatchObject({ result: 'faults', faults: [{ kind, count: 6n, ranges }] });
  });

  it("names rows beyond the table's offsets", async () => {
    const world = await ingested();
    await tamper(world.tables.main, 0, () => ({ txns: new Map([['weir:main:events:0', 12n]]) }));
    expect((await verify(world)).faults).toMatchObject([finding('unexpected', 13, 14)]);
  });

  it('counts dead letters that are committed and not yet published', async () => {
    const world = memoryWorld();
    world.log().append([{ value: '{' }]);
    const publishing = gate();
    world.start({}, { deadLetterStore: { create: publishing.pass } });
    await publishing.reached;
    expect(await verify(world)).toMatchObject({ result: 'ok', deadLetters: 1 });
  });

  it('states what has expired or been compacted, and is unchecked when that is everything', async () => {
    const world = await ingested();
    world.log().deleteBefore(4n);
    world.log().compact((offset) => offset !== 8n);
    const notChecked = [finding('expired', 0, 3), finding('compacted', 8)];
    expect(await verify(world)).toMatchObject({ result: 'ok', records: 10, notChecked });
    world.log().deleteBefore(15n);
    expect(await verify(world)).toMatchObject({
      result: 'unchecked',
      notChecked: [finding('expired', 0, 14)],
    });
    await tamper(world.tables.main, 5, repetition);
    expect((await verify(world)).faults).toMatchObject([finding('repeated', 5, 9)]);
  });

  it('does not compare the table with a topic that took the same name', async () => {
    const world = await ingested();
    world.kafka.createTopic('events', 1);
    world.append(span(0, 14));
    expect(await verify(world)).toMatchObject({
      result: 'unchecked',
      notChecked: [finding('topic-gone', 0, 14)],
    });
  });

  it("does not take an earlier filter's skips for losses, nor later losses for its skips", async () => {
    const world = await ingested({ filter: 'id > 2' });
    const changed = { filter: 'id < 100' };
    const earlier = { notChecked: [finding('earlier-filter', 0, 2)] };
    expect(await verify(world, changed)).toMatchObject({ result: 'ok', ...earlier });
    world.append([15, 16]);
    await world.catchUp(changed);
    await tamper(world.tables.main, 15, removal);
    expect(await verify(world, changed)).toMatchObject({ faults: [finding('missing', 15, 16)], ...earlier });
  });

  describe('a filter that reads a computed column', () => {
    const ranked = (from) => ({
      filter: 'kept',
      table: {
        columns: {
          id: 'long',
          rank: { type: 'long', from },
          kept: { type: 'boolean', from: 'rank > 2' },
        },
      },
    });
    const earlier = { notChecked: [finding('earlier-filter', 0, 2)] };
    /** As the first release leaves the ledger. */
    const asReleased = async ({ tables: { main } }) => {
      const entry = (name) => partitionEntry('main', { topic: 'events', partition: 0 }, name);
      const txns = new Map([[entry('filter'), hashAsEntryValue('kept')]]);
      await main.commit(await main.load(), { operation: 'WRITE', txns });
    };

    it.each([
      ['hash', async () => {}],
      ['hash of its text alone', asReleased],
    ])('changes with that column, where the table has the %s', async (_, prepare) => {
      const world = await ingested(ranked('id'));
      await prepare(world);
      expect(await verify(world, ranked('id + 100'))).toMatchObject({ result: 'ok', ...earlier });
      world.append([15, 16]);
      await world.catchUp(ranked('id + 100'));
      await tamper(world.tables.main, 15, removal);
      expect(await verify(world, ranked('id + 100'))).toMatchObject({
        faults: [finding('missing', 15, 16)],
        ...earlier,
      });
    });

    it('is the same filter under the hash of its text alone, so a loss still shows', async () => {
      const settings = { ...ranked('id'), ...FIVE_TO_A_FILE };
      const world = await ingested(settings);
      await asReleased(world);
      await tamper(world.tables.main, 5, removal);
      const verdict = { faults: [finding('missing', 5, 9)], notChecked: [], filtered: 3 };
      expect(await verify(world, settings)).toMatchObject(verdict);
      world.append([15]);
      await world.catchUp(settings);
      expect(await verify(world, settings)).toMatchObject(verdict);
    });
  });

  it('excuses only the range that an operator skipped', async () => {
    const world = await ingested();
    const skip = emptyLedgerChange();
    const range = { topic: 'events', partition: 0, firstOffset: 5n, lastOffset: 8n };
    recordOperatorRange(skip, new Map(), 'main', range, 'skip');
    await tamper(world.tables.main, 5, (add) => ({ ...removal(add), ...skip }));
    expect(await verify(world)).toMatchObject({
      faults: [finding('missing', 9)],
      notChecked: [finding('skipped-by-operator', 5, 8)],
    });
  });

  it('excuses a dead letter past its retention, but neither a younger one nor a row as old', async () => {
    const world = await ingested();
    world.log().append([{ value: '{"id":"x"}' }]);
    await world.catchUp();
    await tamper(world.tables.deadLetters, 15, removal);
    const settings = { deadLetters: { retention: '1h' } };
    expect((await verify(world, settings)).faults).toMatchObject([finding('missing', 15)]);
    await tamper(world.tables.main, 5, removal);
    expect(await verify(world, settings, Date.now() + 7_200_000)).toMatchObject({
      faults: [finding('missing', 5, 9)],
      notChecked: [finding('dead-letter-expired', 15)],
    });
  });

  it('gives no verdict while a replay has reached only one of the tables', async () => {
    const world = await ingested();
    await tamper(world.tables.main, 0, () => ({ txns: new Map([[CORRECTION_SLOT, 1n]]) }));
    const reason = expect.stringContaining('not yet reached');
    expect(await verify(world)).toMatchObject({ result: 'unverifiable', reason });
  });

  it('cannot verify a table that does not exist', async () => {
    expect(await verify(memoryWorld())).toMatchObject({ result: 'unverifiable' });
  });
});

describe('status', () => {
  const status = (world) =>
    pipelineStatus({
      pipeline: 'main',
      source: world.config().source,
      tables: world.tables,
      cluster: world.kafka,
    });

  it('counts the lag of partitions that the table has not seen', async () => {
    const world = await ingested();
    world.append([15]);
    world.kafka.growTopic('events', 2);
    world.append([16, 17], 1);
    const partitions = [
      { nextOffset: 15n, lag: 1n },
      { nextOffset: null, lag: 2n },
    ];
    expect(await status(world)).toMatchObject({ rows: 15, files: 3, lag: 3n, partitions, warnings: [] });
  });

  it('warns of lost records and of a replaced topic', async () => {
    const world = await ingested();
    world.append([15, 16, 17]);
    world.log().deleteBefore(17n);
    expect((await status(world)).warnings).toEqual(['Kafka no longer has events-0 offsets 15-16']);
    world.kafka.createTopic('events', 1);
    expect(await status(world)).toMatchObject({
      lag: null,
      warnings: [expect.stringContaining('created again')],
    });
  });
});
