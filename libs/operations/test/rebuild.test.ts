import { silentLogger } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { rebuildRange } from '../src/rebuild/rebuild.ts';
import { DEBEZIUM, event, Replica, tombstone } from './replica.ts';
import { holdCommit, once, refusing, span, Workshop } from './workshop.ts';

const access = { retry: { retries: 50, minWaitMs: 1, maxWaitMs: 5 }, logger: silentLogger };

function rebuild(world, settings = {}, { hook = undefined, ...options } = {}) {
  const range = { fromMs: 0, toMs: Date.now() + 1000, addsMissing: false, maxBatchBytes: 1 << 20 };
  const request = { config: world.config(settings), access, cluster: world.kafka, retry: once };
  return rebuildRange(world.env(hook), { ...request, ...range, ...options });
}

async function ingested(settings = {}) {
  const world = new Workshop();
  world.append(span(0, 5));
  await world.catchUp(settings);
  return world;
}

describe('a rebuild that is overtaken before its commit', () => {
  it.each([
    ['a replay', refusing(3), {}, (world) => world.replay()],
    ['a rebuild of the dead letters', refusing(3), {}, (world) => rebuild(world)],
    ['a rebuild of the rows', {}, {}, (world) => rebuild(world)],
    [
      'a rebuild that adds the same',
      { filter: 'id > 2' },
      { addsMissing: true },
      (world) => rebuild(world, {}, { addsMissing: true }),
    ],
    [
      'OPTIMIZE and VACUUM',
      refusing(3),
      {},
      (world) => world.optimize('main').then(() => world.vacuum('main')),
    ],
  ])('by %s leaves each record once', async (_, before, options, rival) => {
    const world = await ingested(before);
    const held = holdCommit('main');
    const done = rebuild(world, {}, { ...options, hook: held.hook, maxBatchBytes: 16 });
    await held.reached;
    await rival(world);
    held.open();
    await done;
    await world.expectToHold(span(0, 5));
  });

  it('by a reset leaves the offsets that are now repeated', async () => {
    const world = await ingested();
    const held = holdCommit('main');
    const done = rebuild(world, { filter: 'id < 0' }, { hook: held.hook });
    await held.reached;
    await world.reset({ offsets: new Map([[0, 4n]]) }, { allowDuplicates: true });
    held.open();
    expect(await done).toMatchObject({ left: { repeated: 2 } });
    expect(await world.ids()).toEqual([4, 5]);
  });
});

describe('a rebuild of a keyed table', () => {
  const shouted = (settings) => ({
    ...settings,
    table: { columns: { id: 'long', v: { type: 'string', from: 'upper(v)' } } },
  });

  it("keeps a replica's newer rows, its deletes, and values that an event did not send", async () => {
    const world = new Replica({ ...DEBEZIUM, table: { columns: { id: 'long', v: 'string' } } }, 1);
    await world.send([
      event('c', 1, 'a', 1),
      event('c', 2, 'b', 2),
      event('c', 3, 'c', 3),
      event('u', 1, 'd', 4),
    ]);
    await world.send([event('d', 2, 'b', 5), tombstone(2), event('u', 3, '__debezium_unavailable_value', 6)]);
    const settings = shouted(world.settings);
    expect(await rebuild(world, settings)).toMatchObject({ before: { rows: 1 }, left: { keptValue: 1 } });
    expect(await world.rows()).toEqual(['1=D', '3=c']);
    await expect(rebuild(world, settings, { addsMissing: true })).rejects.toMatchObject({
      code: 'cannot_rebuild',
    });
  });

  it('keeps the first row under dedupe', async () => {
    const table = { columns: { id: 'long', v: 'string' } };
    const world = new Replica({ table, write: { mode: 'dedupe', key: ['id'] } }, 1);
    await world.send(['a', 'b'].map((v) => ({ id: 1, value: { id: 1, v } })));
    await rebuild(world, shouted(world.settings), { addsMissing: true });
    expect(await world.rows()).toEqual(['1=A']);
  });

  it("leaves a record whose key's row came from another partition, with nothing to order them", async () => {
    const table = { columns: { id: 'long', v: 'string' } };
    const world = new Replica({ table, write: { key: ['id'] }, checks: { new: "v <> 'old'" } });
    await world.send([{ id: 1, value: { id: 1, v: 'old' } }], 0);
    await world.send([{ id: 1, value: { id: 1, v: 'new' } }], 1);
    expect(await rebuild(world, { ...world.settings, checks: {} })).toMatchObject({
      left: { maybeOutdated: 1 },
    });
    expect([await world.rows(), await world.deadOffsets()]).toEqual([['1=new'], [0]]);
  });
});

it('refuses a table in which two pipelines have written one topic', async () => {
  const world = await ingested();
  await world.commit({ txns: new Map([['weir:other:events:0', 5n]]) });
  await expect(rebuild(world)).rejects.toMatchObject({ code: 'cannot_rebuild' });
});

it('adds the columns that any of its batches needs, and keeps values of another type', async () => {
  const table = { columns: { id: 'long' }, unknownFields: 'ignore' };
  const world = new Replica({ table, write: { mode: 'append' } }, 1);
  await world.send(
    [{ a: 1 }, { b: 'x' }, { a: 1.5 }, { a: 'text' }].map((more, id) => ({ value: { id, ...more } })),
  );
  await rebuild(world, { table: { ...table, unknownFields: 'add' } }, { maxBatchBytes: 1 });
  expect(await world.rows(['id', 'a', 'b', '_rescued'])).toEqual([
    '0=1=null=null',
    '1=null=x=null',
    '2=null=null={"a":1.5}',
    '3=null=null={"a":"text"}',
  ]);
});
