import { describe, expect, it } from 'vitest';
import { Reshaper } from './reshaper.ts';
import { holdCommit, killBetweenTables, span } from './workshop.ts';

const EXPLODE = { source: { explode: 'Records' } };
const POSITIVE = { checks: { positive: 'id > 0' } };
const batch = (...ids) => ({
  account: 'acme',
  Records: ids.map((id) => (typeof id === 'number' ? { id } : id)),
});
const PLACED = '_kafka_offset _kafka_item id';

describe('explode', () => {
  it('makes a row or a dead letter of each element, and says why a message has none', async () => {
    const world = new Reshaper(EXPLODE);
    await world.send(
      batch(1, 'text', 2, null),
      batch(),
      { Records: null },
      { other: [] },
      { Records: {} },
      '{"Records":[',
      null,
      '{"records":[{"id":9007199254740993}]}',
    );
    expect(await world.read(PLACED)).toEqual(['0 0 1', '0 2 2', '7 0 9007199254740993']);
    expect(await world.columns()).toEqual(['id']);
    expect(await world.letters()).toEqual([
      '0 1 type_mismatch',
      '0 3 type_mismatch',
      '3 null missing_value',
      '4 null type_mismatch',
      '5 null invalid_json',
    ]);
    expect(await world.verify()).toMatchObject({
      result: 'ok',
      rows: 3,
      deadLetters: 5,
      filtered: 2,
      tombstones: 1,
      notChecked: [],
    });
  });

  it('reaches the message and the enclosing elements, through nested arrays', async () => {
    const columns = {
      id: 'long',
      host: { type: 'string', from: '$value.resourceLogs.resource.host' },
      scope: { type: 'string', from: 'upper($value.resourceLogs.scopeLogs.name)' },
      sender: { type: 'string', from: '$value.sender' },
      groups: { type: 'int', from: 'size($value.resourceLogs)' },
    };
    const world = new Reshaper({
      source: { explode: 'resourceLogs.scopeLogs.logRecords' },
      table: { columns },
      filter: '_kafka_item <> 1',
    });
    const logs = (name, ...ids) => ({ name, logRecords: ids.map((id) => ({ id })) });
    const resourceLogs = [
      { resource: { host: 'a' }, scopeLogs: [logs('x', 1, 2), { name: 'empty' }, logs('y', 3)] },
      7,
      { scopeLogs: [logs('z', 4)], resource: { host: 'b' } },
    ];
    await world.send({ resourceLogs, sender: 'me' });
    expect(await world.read('_kafka_item id host scope sender groups')).toEqual([
      '0 1 a X me 3',
      '2 3 a Y me 3',
      '4 4 b Z me 3',
    ]);
    expect(await world.letters()).toEqual(['0 3 type_mismatch']);
    expect(await world.findings()).toEqual([]);
  });

  it('takes a message that is itself the array', async () => {
    const world = new Reshaper({ source: { explode: '$value' } });
    await world.send([{ id: 1 }, { id: 2 }], { id: 3 });
    expect(await world.read(PLACED)).toEqual(['0 0 1', '0 1 2']);
    expect(await world.letters()).toEqual(['1 null type_mismatch']);
  });

  it('commits none of a record that stops the pipeline', async () => {
    const world = new Reshaper({ ...EXPLODE, ...POSITIVE, onBadRecord: 'stop' });
    await expect(world.send(batch(1), batch(2, -3))).rejects.toThrow(/offset 1: item 1: check positive/);
    expect(await world.ids()).toEqual([1]);
  });

  it('does not store a large message once for each bad element, and still replays them all', async () => {
    const world = new Reshaper({ ...EXPLODE, checks: { none: 'id < 0' } });
    await world.send(batch(...span(0, 2999)));
    const partial = await world.letters('partial');
    expect(partial.filter((each) => each === 'false').length).toBeLessThan(40);
    expect(await world.findings()).toEqual([]);
    expect(await world.replay({ checks: undefined })).toMatchObject({ recovered: 3000, notInKafka: 0 });
    expect(await world.ids()).toEqual(span(0, 2999));
    expect(await world.findings()).toEqual([]);
  });
});

describe('a replay of exploded records', () => {
  it('recovers single items once, with no Kafka, even if it is killed', async () => {
    const world = new Reshaper({ ...EXPLODE, ...POSITIVE });
    await world.send(batch(1, -2, -2, -30));
    const more = { checks: { small: 'id > -10' } };
    await expect(world.replay(more, { hook: killBetweenTables, connect: undefined })).rejects.toThrow(
      'killed',
    );
    expect(await world.replay(more, { connect: undefined })).toMatchObject({
      recovered: 0,
      failing: { check_failed: 1 },
    });
    expect(await world.read(PLACED)).toEqual(['0 0 1', '0 1 -2', '0 2 -2']);
    expect(await world.letters()).toEqual(['0 3 check_failed']);
    expect(await world.findings()).toEqual([]);
  });

  it('splits the dead letter of a whole record, in a table that had no items', async () => {
    const world = new Reshaper({ table: { columns: { id: 'long not null' } } });
    await world.send({ id: 1 }, batch(2, 'bad', 3));
    expect((await world.tables.deadLetters.load()).fields).toHaveLength(10);
    expect(await world.replay(EXPLODE)).toMatchObject({ recovered: 2, skipped: 0 });
    expect(await world.read(PLACED)).toEqual(['0 null 1', '1 0 2', '1 2 3']);
    expect(await world.letters()).toEqual(['1 1 type_mismatch']);
    expect((await world.verify(EXPLODE)).faults).toEqual([]);
  });

  it.each([[{ explode: 'Others' }], [{}]])('leaves an item alone once the source is %j', async (source) => {
    const world = new Reshaper({ ...EXPLODE, ...POSITIVE });
    await world.send({ ...batch(1, -2), id: 5, Others: [{ id: 6 }, { id: 7 }] });
    expect(await world.replay({ source })).toMatchObject({ recovered: 0, failing: { items_changed: 1 } });
    expect(await world.ids()).toEqual([1]);
  });
});

describe('an audit of exploded records', () => {
  it.each([
    ['missing', (world) => world.lose('deadLetters')],
    ['missing', (world) => world.lose('main')],
    ['repeated', (world) => world.repeatFiles()],
    ['?deleted', (world) => world.erase('id = 40')],
  ])('finds an item that is %s', async (finding, harm) => {
    const world = new Reshaper({ ...EXPLODE, ...POSITIVE });
    await world.send(batch(...span(0, 70)));
    expect(await world.findings()).toEqual([]);
    await harm(world);
    expect(await world.findings()).toEqual([finding]);
  });

  it('compares each row with its own element', async () => {
    const world = new Reshaper(EXPLODE);
    await world.send(batch(1, 2));
    const swapped = new Reshaper(EXPLODE);
    await swapped.send(batch(2, 1));
    const adds = await swapped.files();
    await world.lose();
    await world.store.put(adds[0].path, await swapped.store.get(adds[0].path));
    await world.open().commit(await world.open().load(), { operation: 'WRITE', adds });
    expect((await world.verify()).faults).toMatchObject([
      { kind: 'different', count: 1n, columns: expect.arrayContaining(['id']) },
    ]);
  });
});

describe('exploded records under a key', () => {
  const put = (id, v) => ({ id, v });
  const keyed = (write, more = {}) => new Reshaper({ ...EXPLODE, write: { key: 'id', ...write }, ...more });

  it.each([
    ['upsert', ['1 c', '2 b']],
    ['dedupe', ['1 a', '2 b']],
  ])('%s goes by the order of the items', async (mode, rows) => {
    const world = keyed({ mode });
    await world.send(batch(put(1, 'a'), put(2, 'b'), put(1, 'c'), put(null, 'd')));
    expect(await world.read('id v')).toEqual(rows);
    expect(await world.findings()).toEqual([]);
    await world.lose();
    expect(await world.findings()).toEqual(['missing']);
  });

  it('a replayed item gives way to later items of its record, and to no earlier one', async () => {
    const world = keyed({ mode: 'upsert', deleteWhen: "v = 'gone'" }, { checks: { good: "v <> 'bad'" } });
    await world.send(
      batch(
        put(1, 'bad'),
        put(1, 'new'),
        put(2, 'old'),
        put(2, 'bad'),
        put(3, 'bad'),
        put(3, 'gone'),
        put(4, 'gone'),
        put(4, 'bad'),
      ),
    );
    expect(await world.replay({ checks: undefined })).toMatchObject({ recovered: 2, skipped: 2 });
    expect(await world.read('id v')).toEqual(['1 new', '2 bad', '4 bad']);
    expect(await world.letters()).toEqual([]);
    expect((await world.verify()).faults).toEqual([]);
  });

  it('a rebuild is refused', async () => {
    const world = keyed({ mode: 'upsert' });
    await world.send(batch(1));
    await expect(world.rebuild()).rejects.toMatchObject({ code: 'cannot_rebuild' });
  });
});

describe('a rebuild of exploded records', () => {
  it('swaps rows and dead letters, and brings an erased item back only if asked', async () => {
    const world = new Reshaper({ ...EXPLODE, ...POSITIVE });
    await world.send(batch(1, -2, 3, 4));
    await world.erase('id = 3');
    const more = { checks: { small: 'id < 4' } };
    expect(await world.rebuild(more)).toMatchObject({
      before: { rows: 2, deadLetters: 1 },
      after: { rows: 2, deadLetters: 1 },
      left: { missing: 1 },
    });
    expect([await world.ids(), await world.letters()]).toEqual([[-2, 1], ['0 3 check_failed']]);
    await world.rebuild({ checks: undefined }, { addsMissing: true });
    expect([await world.ids(), await world.letters(), await world.findings()]).toEqual([
      [-2, 1, 3, 4],
      [],
      [],
    ]);
  });

  it('does not undo a delete of one item that overtakes it', async () => {
    const world = new Reshaper(EXPLODE);
    await world.send(batch(1, 2, 3));
    const held = holdCommit('main');
    const done = world.rebuild({}, { hook: held.hook });
    await held.reached;
    await world.erase('id = 2');
    held.open();
    await done;
    expect(await world.ids()).toEqual([1, 3]);
  });
});

it.each([
  [{ source: { explode: 'a', envelope: 'debezium' } }, /explode: cannot be used with envelope debezium/],
  [{ source: { explode: 'a', format: 'raw' } }, /explode: cannot be used with format raw/],
  [{ ...EXPLODE, transform: 'a.mjs' }, /explode: cannot be used with transform/],
  [{ ...EXPLODE, write: { mode: 'upsert' } }, /explode: needs write.key/],
  [{ drop: 'a', source: { format: 'raw' } }, /drop: cannot be used with format raw/],
  [
    { transform: 'a.mjs', source: { envelope: 'debezium' } },
    /transform: cannot be used with envelope debezium/,
  ],
])('refuses %j', (settings, message) => {
  expect(() => new Reshaper(settings).config()).toThrow(message);
});
