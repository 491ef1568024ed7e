import { valueAt } from '@weir/columns';
import { optimizeTable, vacuumTable } from '@weir/maintenance';
import { replayDeadLetters, restoreTable } from '@weir/operations';
import { silentLogger, systemClock, systemRandom } from '@weir/runtime';
import { readFileRows } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { flushWithin, planMemory } from '../src/memory-budget.ts';
import { COMMIT_KEY, gate, LOCATION, memoryWorld, span } from './world.ts';

const COLUMNS = { id: 'long', v: 'string', day: 'int', rank: 'int' };
const retry = { retries: 50, minWaitMs: 1, maxWaitMs: 5 };
const MAINTENANCE = { clock: systemClock, random: systemRandom, retry };
const COPY_ON_WRITE = { 'delta.enableDeletionVectors': 'false' };

/** Each pipeline reads a topic named after it, and all write one keyed table. */
function keyedWorld({ write = {}, table = {}, ...settings } = {}) {
  const world = memoryWorld();
  for (const topic of ['a', 'b']) world.kafka.createTopic(topic, 1);
  const settingsOf = (name = 'a', more = {}) => ({
    name,
    source: { topic: name, groupId: name, startFrom: 'earliest' },
    table: { columns: COLUMNS, ...table },
    write: { mode: 'upsert', key: ['id'], ...write },
    ...settings,
    ...more,
  });
  /** A bare number is a tombstone for that id. */
  const send = (rows, topic = 'a') =>
    world.kafka.partition({ topic, partition: 0 }).append(
      rows.map((row) => ({
        key: JSON.stringify({ id: row.id ?? row }),
        value: typeof row === 'number' ? null : JSON.stringify(row),
      })),
    );
  const ingest = async (rows, { topic = 'a', ...replacements } = {}) => {
    send(rows, topic);
    const run = world.start(settingsOf(topic), { untilCaughtUp: true, ...replacements });
    await run.ended;
    return run.progress();
  };
  const files = async () => {
    const found = [];
    for await (const file of (await world.open().load()).liveFiles()) found.push(file);
    return found;
  };
  /** As `id=v`, sorted. */
  const rows = async () => {
    const found = [];
    for (const file of await files()) {
      for await (const { columns, length } of readFileRows(world.store, await world.open().load(), file, [
        'id',
        'v',
      ]))
        for (let row = 0; row < length; row++)
          found.push(columns.map((column) => valueAt(column, row)).join('='));
    }
    return found.sort();
  };
  const lastMerge = async () => {
    for await (const commit of world.open().history())
      if (commit.commitInfo.operation === 'MERGE') return commit.commitInfo.operationMetrics;
  };
  /** Pipeline b has planned these rows and is about to commit them while `meanwhile` runs. */
  const overtaken = async (changes, meanwhile) => {
    await ingest([], { topic: 'b' });
    const point = gate();
    const create = async (real, key, bytes) => {
      if (COMMIT_KEY.test(key) && Buffer.from(bytes).includes('"MERGE"')) await point.pass();
      return real(key, bytes);
    };
    const slow = ingest(changes, { topic: 'b', store: { create } });
    await point.reached;
    await meanwhile();
    point.open();
    await slow;
  };
  const repair = {
    ...MAINTENANCE,
    logger: silentLogger,
    openTable: (location) => world.open(world.storeAt(location)),
  };
  return { world, settingsOf, send, ingest, files, rows, lastMerge, overtaken, repair };
}

const put = (id, v, more = {}) => ({ id, v, ...more });
const access = { retry, logger: silentLogger };

describe.each([
  ['deletion vectors', {}],
  ['copy on write', COPY_ON_WRITE],
])('an upsert with %s', (_, properties) => {
  it('leaves the last of a key that one batch sets, deletes and sets again', async () => {
    const { ingest, rows, lastMerge } = keyedWorld({ table: { properties } });
    await ingest([put(17, 'old'), put(18, 'other')]);
    const progress = await ingest([put(17, 'a'), put(17, 'b'), 17, put(17, 'c'), 19]);
    expect(await rows()).toEqual(['17=c', '18=other']);
    expect(await lastMerge()).toMatchObject({
      numTargetRowsUpdated: '1',
      numSkippedSuperseded: '3',
      numDeletes: '1',
    });
    expect(progress).toMatchObject({ rows: 1, skipped: 4 });
  });

  it('moves a key to another partition, and deletes it by the key alone', async () => {
    const { ingest, rows } = keyedWorld({ table: { properties, partitionBy: ['day'] } });
    await ingest([put(8, 'stays', { day: 1 }), put(9, 'first', { day: 1 })]);
    await ingest([put(9, 'second', { day: 2 })]);
    expect(await rows()).toEqual(['8=stays', '9=second']);
    await ingest([9]);
    expect(await rows()).toEqual(['8=stays']);
  });

  it('leaves one row when two writers insert the same new key at once', async () => {
    const { ingest, rows, overtaken, lastMerge } = keyedWorld({ table: { properties } });
    await overtaken([put(1, 'later')], () => ingest([put(1, 'earlier')]));
    expect(await rows()).toEqual(['1=later']);
    expect(await lastMerge()).toMatchObject({ numRecomputes: '1' });
  });

  it('keeps the changes of two writers to different rows of one file', async () => {
    const { ingest, rows, overtaken, lastMerge } = keyedWorld({ table: { properties } });
    await ingest([put(1, 'old'), put(2, 'old'), put(3, 'old')]);
    await overtaken([put(1, 'b')], () => ingest([put(2, 'a')]));
    expect(await rows()).toEqual(['1=b', '2=a', '3=old']);
    expect(await lastMerge()).toMatchObject({ numRecomputes: properties === COPY_ON_WRITE ? '1' : '0' });
  });

  it('is redone when OPTIMIZE and VACUUM take the file that it read', async () => {
    const { world, ingest, rows, overtaken } = keyedWorld({ table: { properties } });
    await ingest([put(1, 'old'), put(2, 'old')]);
    await ingest([put(3, 'old')]);
    await overtaken([put(1, 'new'), 3], async () => {
      await optimizeTable(world.open(), MAINTENANCE);
      await vacuumTable(world.open(), { ...MAINTENANCE, retainMs: 0, force: true });
    });
    expect(await rows()).toEqual(['1=new', '2=old']);
  });

  it('is redone when log clean-up takes the checkpoint that it is reading', async () => {
    const table = { properties: { ...properties, 'delta.checkpointInterval': '1' } };
    const { world, ingest, rows } = keyedWorld({ table });
    await ingest([put(1, 'old')]);
    await ingest([], { topic: 'b' });
    const point = gate();
    let isMerging = false;
    const store = {
      put(real, key, bytes) {
        isMerging ||= key.includes('part-');
        return real(key, bytes);
      },
      async get(real, key, range) {
        if (isMerging && key.includes('.checkpoint.')) await point.pass();
        return real(key, range);
      },
    };
    const slow = ingest([put(1, 'new')], { topic: 'b', store });
    await point.reached;
    await ingest([put(2, 'old')]);
    const { version } = await world.open().load();
    for await (const { key } of world.store.list('_delta_log/0'))
      if (Number(/\d+/.exec(key)) < version) await world.store.delete([key]);
    point.open();
    await slow;
    expect(await rows()).toEqual(['1=new', '2=old']);
  });

  it('lets no row return when it overtakes an OPTIMIZE', async () => {
    const { world, ingest, rows, files } = keyedWorld({ table: { properties } });
    await ingest(span(1, 5).map((id) => put(id, 'old')));
    await ingest([put(2, 'newer'), put(6, 'old')]);
    await ingest([put(7, 'old')]);
    const table = world.open();
    const commit = table.commit.bind(table);
    const rivals = [[put(3, 'new')], [7]];
    table.commit = async (snapshot, change) => {
      if (rivals.length > 0) await ingest(rivals.shift());
      return commit(snapshot, change);
    };
    expect(await optimizeTable(table, MAINTENANCE)).toMatchObject({ commits: 1 });
    expect(await rows()).toEqual(['1=old', '2=newer', '3=new', '4=old', '5=old', '6=old']);
    // With vectors the first rewrite lands, hiding the two rows that went meanwhile.
    const hidden = (await files()).flatMap(({ deletionVector }) => deletionVector?.cardinality ?? []);
    expect(hidden).toEqual(properties === COPY_ON_WRITE ? [] : [2]);
  });

  it('is rewound by a restore, and arrives at the same rows again', async () => {
    const { world, ingest, rows, repair } = keyedWorld({ table: { properties } });
    await ingest([put(1, 'old'), put(2, 'old'), put(3, 'old')]);
    await ingest([put(1, 'new')]);
    const { version } = await world.open().load();
    await ingest([put(2, 'new'), 1]);
    await restoreTable(repair, { location: LOCATION, version, access });
    expect(await rows()).toEqual(['1=new', '2=old', '3=old']);
    await ingest([]);
    expect(await rows()).toEqual(['2=new', '3=old']);
  });
});

describe('keyed writes', () => {
  it('keep the newest by orderBy, give a tie to the later offset, and remember the order of a deleted key', async () => {
    const { ingest, rows } = keyedWorld({ write: { orderBy: ['rank'], deleteWhen: "v = 'gone'" } });
    await ingest(span(1, 4).map((id) => put(id, 'stored', { rank: 5 })));
    await ingest([
      put(1, 'older', { rank: 4 }),
      put(2, 'tie', { rank: 5 }),
      put(3, 'gone', { rank: 4 }),
      put(4, 'gone', { rank: 6 }),
    ]);
    expect(await rows()).toEqual(['1=stored', '2=tie', '3=stored']);
    await ingest([put(4, 'late', { rank: 1 })]);
    expect(await rows()).not.toContain('4=late');
    await ingest([put(4, 'again', { rank: 6 })]);
    expect(await rows()).toContain('4=again');
  });

  it('under dedupe keep the first row, within a batch, across runs and between writers', async () => {
    const { ingest, rows, overtaken } = keyedWorld({
      write: { mode: 'dedupe' },
      table: { properties: { 'delta.appendOnly': 'true' } },
    });
    await ingest([put(1, 'first'), put(1, 'second')]);
    expect(await ingest([put(1, 'third'), put(2, 'first'), 1])).toMatchObject({ rows: 1, skipped: 2 });
    await overtaken([put(3, 'second'), put(4, 'first')], () => ingest([put(3, 'first')]));
    expect(await rows()).toEqual(['1=first', '2=first', '3=first', '4=first']);
  });

  it('refuse to upsert into an append-only table', async () => {
    const { ingest } = keyedWorld({ table: { properties: { 'delta.appendOnly': 'true' } } });
    await expect(ingest([put(1, 'a')])).rejects.toMatchObject({ kind: 'stop', code: 'append_only' });
  });

  it('take a key that only the existing table declares', async () => {
    const { world, settingsOf, send, ingest, rows } = keyedWorld();
    await ingest([put(1, 'old')]);
    send([put(1, 'new')]);
    await world.catchUp(settingsOf('a', { table: { columns: undefined, unknownFields: 'ignore' } }));
    expect(await rows()).toEqual(['1=new']);
  });

  it('read no file that statistics rule out, and a file only once while its keys are cached', async () => {
    const { world, settingsOf, send, ingest, files } = keyedWorld();
    await ingest(span(100, 109).map((id) => put(id, 'old')));
    const [far] = await files();
    await ingest(span(1, 9).map((id) => put(id, 'old')));
    const near = (await files()).find(({ path }) => path !== far.path);
    const reads = [];
    const get = (real, key, range) => reads.push(key) && real(key, range);
    const run = world.start(settingsOf(), { store: { get } });
    const readsAfter = async (id) => {
      const { rows } = run.progress() ?? { rows: 0 };
      send([put(id, 'new')]);
      await expect.poll(() => run.progress()?.rows, { timeout: 50_000 }).toBe(rows + 1);
      return reads.splice(0);
    };
    const first = await readsAfter(3);
    expect(first).toContain(near.path);
    expect(first).not.toContain(far.path);
    expect(await readsAfter(5)).not.toContain(near.path);
  });

  it("fetch one commit's deletion vectors in one request", async () => {
    const { ingest, rows } = keyedWorld({ table: { partitionBy: ['day'] } });
    await ingest(span(1, 9).map((id) => put(id, 'old', { day: id % 3 })));
    await ingest([1, 2, 3]);
    const reads = [];
    const get = (real, key, range) => reads.push(key) && real(key, range);
    await ingest([4, 5, 6], { store: { get } });
    expect(reads.filter((key) => key.startsWith('deletion_vector_'))).toHaveLength(1);
    expect(await rows()).toEqual(['7=old', '8=old', '9=old']);
  });

  it('take the key cache out of the memory budget', () => {
    const [plain, keyed] = ['append', 'upsert'].map((mode) => planMemory(2 ** 30, 1, [{ write: { mode } }]));
    expect(plain.keyCacheBytes).toBe(0);
    expect(keyed.keyCacheBytes).toBeGreaterThan(2 ** 27);
    expect(keyed.heldBytes).toBeLessThan(plain.heldBytes);
    const { world, settingsOf } = keyedWorld();
    expect(flushWithin(plain, world.config()).maxRecords).toBeUndefined();
    expect(flushWithin(keyed, world.config(settingsOf())).maxRecords).toBeLessThan(250_000);
  });

  it('have a lone full-sized file purged of its deleted rows by OPTIMIZE', async () => {
    const { world, ingest, rows, files } = keyedWorld();
    await ingest(span(1, 4).map((id) => put(id, 'old')));
    await ingest([1, 2]);
    const [{ size, deletionVector }] = await files();
    expect(deletionVector).toMatchObject({ cardinality: 2 });
    await optimizeTable(world.open(), { ...MAINTENANCE, targetFileSizeBytes: size });
    expect((await files()).map((file) => file.deletionVector)).toEqual([undefined]);
    expect(await rows()).toEqual(['3=old', '4=old']);
  });

  it('replay a dead letter unless a later record has set its key', async () => {
    const { world, settingsOf, ingest, rows, repair } = keyedWorld({ checks: { is_fine: "v <> 'odd'" } });
    await ingest([put(1, 'old'), put(1, 'odd'), put(2, 'odd'), put(2, 'later'), put(3, 'odd')]);
    const config = world.config(settingsOf('a', { checks: {} }));
    expect(await replayDeadLetters(repair, { config, access })).toMatchObject({ recovered: 2, skipped: 1 });
    expect(await rows()).toEqual(['1=odd', '2=later', '3=odd']);
    expect(await world.deadOffsets()).toEqual([]);
  });
});
