import { formatColumnType, formatValue, valueAt } from '@weir/columns';
import { rescuedValues } from '@weir/ledger';
import { alterColumns } from '@weir/sink';
import { readFileRows } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { newTable } from '../../../libs/delta/src/schema/redefine.ts';
import { gate, memoryWorld } from './world.ts';

/** A table with no declared columns, which takes each batch in a run of its own. */
function lake({ table, source, ...settings } = {}) {
  const world = memoryWorld();
  const config = { ...settings, source, table: { columns: undefined, ...table } };
  const send = (...records) => {
    world.log().append(records.map((record) => (typeof record === 'string' ? { value: record } : record)));
    return world.catchUp(config);
  };
  const read = async (...names) => {
    const snapshot = await world.open().load();
    const rows = [];
    for await (const add of snapshot.liveFiles()) {
      for await (const { columns, length } of readFileRows(world.store, snapshot, add, [
        '_kafka_offset',
        ...names,
      ])) {
        for (let row = 0; row < length; row++)
          rows.push(columns.map((column) => formatValue(column.type, valueAt(column, row))));
      }
    }
    return {
      type: formatColumnType(snapshot.fields.find(({ name }) => name === names[0]).type),
      rows: rows.sort(([a], [b]) => a - b).map((row) => row.slice(1).join(' ')),
      rescued: rescuedValues(snapshot.txns),
      dead: await world.deadOffsets(),
    };
  };
  const alter = (alteration) => {
    const table = world.open();
    return alterColumns(table, alteration, {
      clock: { nowMs: Date.now },
      random: { uuid: () => crypto.randomUUID() },
      retry: { retries: 0 },
    });
  };
  return { world, config, send, read, alter };
}

it.each([
  [['10', '10.5'], 'double', ['10', '10.5']],
  [
    ['0.5', '9007199254740993'],
    'decimal(38,18)',
    ['0.500000000000000000', '9007199254740993.000000000000000000'],
  ],
  [
    ['9007199254740993', '0.5'],
    'decimal(38,18)',
    ['9007199254740993.000000000000000000', '0.500000000000000000'],
  ],
  [['1', '18446744073709551615'], 'decimal(38,0)', ['1', '18446744073709551615']],
  [['[1]', '[2.5]'], 'array<double>', ['[1]', '[2.5]']],
  [['{"n":1}', '{"n":"2.5"}'], 'struct<n: double>', ['{"n":1}', '{"n":2.5}']],
])('widens a column for %j', async (values, type, rows) => {
  const { send, read } = lake();
  for (const value of values) await send(`{"v":${value}}`);
  expect(await read('v')).toEqual({ type, rows, rescued: [], dead: [] });
});

it('rescues what no wider type holds, counts it, and names a type that would', async () => {
  const { send, read } = lake();
  await send('{"v":9007199254740993}');
  await send('{"v":1e300}', '{"v":"02134"}');
  expect(await read('v', '_rescued')).toEqual({
    type: 'bigint',
    rows: ['9007199254740993 null', 'null {"v":1e300}', 'null {"v":"02134"}'],
    rescued: [{ column: 'v', type: 'string', count: 2 }],
    dead: [],
  });
});

it('names text for the odd number of a column that the same batch adds', async () => {
  const { send, read } = lake();
  await send('{"v":1e40}', '{"v":1e41}', '{"v":9007199254740993}');
  expect(await read('v')).toMatchObject({ type: 'double', rescued: [{ type: 'string', count: 1 }] });
});

it("leaves other columns' empty misfits in _rescued when a value moves out of it", async () => {
  const { send, read, alter } = lake();
  await send('{"o":{"n":1,"l":[1]},"s":"a"}');
  await send('{"o":{"n":"n/a","l":{}},"s":[]}');
  await alter({ types: [{ path: ['o', 'n'], type: { kind: 'string' } }] });
  expect((await read('o', '_rescued')).rows[1]).toBe('{"n":"n/a","l":null} {"o":{"l":{}},"s":[]}');
});

it('does not go back and forth between two values of one batch', async () => {
  const { send, read } = lake();
  await send('{"v":1}');
  await send('{"v":1e300}', '{"v":9007199254740993}', '{"v":0.5}');
  expect((await read('v')).rescued).toMatchObject([{ count: 1 }]);
});

it.each([
  { widenUpTo: 0 },
  { widenUpTo: 100 },
  { properties: { 'delta.appendOnly': 'true' } },
  { properties: { 'delta.enableChangeDataFeed': 'true' } },
])('rescues in place of widening under %j', async (table) => {
  const { send, read } = lake({ table });
  await send('{"v":10}');
  await send('{"v":10.5}');
  expect(await read('v', '_rescued')).toMatchObject({
    rows: ['10 null', 'null {"v":10.5}'],
    rescued: [{ column: 'v', type: 'double', count: 1 }],
  });
});

it("holds another engine's columns to their types, and never widens its table", async () => {
  const { world, send, read } = lake();
  const fields = ['theirs', '_kafka_offset'].map((name) => ({
    name,
    type: { kind: 'long' },
    nullable: true,
  }));
  const definition = newTable({ fields, partitionColumns: [], properties: {}, id: 'id', nowMs: 0 });
  await world.open().commitActions(undefined, { operation: 'CREATE TABLE', ...definition });
  await send('{"ours":1}');
  await send('{"ours":1.5}', '{"theirs":1.5}');
  expect(await read('ours', '_rescued')).toMatchObject({ rows: ['1 null', 'null {"ours":1.5}'], dead: [2] });
});

it('holds a declared type as a contract, also once the config no longer declares it', async () => {
  const { config, send, read } = lake({ table: { columns: { v: 'bigint' }, unknownFields: 'add' } });
  await send('{"v":"007"}', '{"v":1.5}');
  config.table.columns = undefined;
  await send('{"v":2.5}');
  expect(await read('v')).toMatchObject({ type: 'bigint', rows: ['7'], dead: [1, 2] });
});

it('counts the fields that maxColumns leaves out', async () => {
  const { send, read } = lake({ table: { maxColumns: 6 } });
  await send('{"a":1,"b":"x"}', '{"b":"y","c":null}');
  expect((await read('a')).rescued).toEqual([{ column: 'b', type: 'string', count: 2 }]);
});

it('gives each twin its column for good', async () => {
  const { send, read } = lake({ filter: "coalesce(P, '') <> 'no'" });
  await send('{"p":"1"}');
  await send('{"P":"2","p":"3"}');
  await send('{"P":"4"}', '{"p":"no"}', '{"P":"no"}');
  expect((await read('p', 'P_2', '_rescued')).rows).toEqual([
    '1 null null',
    '3 2 null',
    'null 4 null',
    'no null null',
  ]);
});

it('follows a rename under both names, and leaves a dropped field in _rescued', async () => {
  const { send, read, alter } = lake();
  await send('{"a":1,"b":1}');
  await alter({ renames: [{ path: ['a'], name: 'z' }], drops: [['b']] });
  await send('{"a":2,"b":2}', '{"z":3}');
  expect(await read('z', '_rescued')).toMatchObject({ rows: ['1 null', '2 {"b":2}', '3 null'], rescued: [] });
});

describe('a keyed table', () => {
  it('widens its key and its order, and never nulls or converts them', async () => {
    const { send, read } = lake({ write: { mode: 'upsert', key: 'id', orderBy: 'at' } });
    await send('{"id":2134,"at":1,"v":"a"}');
    await send('{"id":"02134","at":2,"v":"b"}', '{"id":2134,"at":"soon","v":"c"}', {
      key: '"02134"',
      value: null,
    });
    await send('{"id":0.5,"at":1.5,"v":"d"}', '{"id":2134,"at":0.5,"v":"e"}');
    expect(await read('id', 'v')).toMatchObject({
      type: 'decimal(38,18)',
      rows: ['2134.000000000000000000 a', '0.500000000000000000 d'],
      dead: [1, 2, 3],
    });
  });

  it('widens rather than stop at a bad record', async () => {
    const { send, read } = lake({ onBadRecord: 'stop', write: { mode: 'dedupe', key: 'id' } });
    await send('{"id":1}');
    await send('{"id":18446744073709551615}');
    expect((await read('id')).rows).toEqual(['1', '18446744073709551615']);
  });

  it("computes a part of the Kafka key by its column's from", async () => {
    const columns = { id: 'int', at: { type: 'timestamp', from: 'timestamp_millis(at)' } };
    const { send, read } = lake({ table: { columns }, write: { mode: 'upsert' } });
    const keyOf = (id) => `{"id":${id},"at":1000}`;
    await send(
      { key: keyOf(1), value: keyOf(1) },
      { key: keyOf(2), value: '{}' },
      { key: keyOf(3), value: keyOf(3) },
    );
    await send({ key: keyOf(3), value: null });
    expect(await read('id', 'at')).toMatchObject({
      rows: ['1 1970-01-01T00:00:01Z', '2 1970-01-01T00:00:01Z'],
      dead: [],
    });
  });

  it.each([
    [[['ab', 'abcd', '\xff']]],
    [
      [
        ['ab', 'abcd'],
        ['\xff', 'ab'],
      ],
    ],
  ])('takes keys that are not UTF-8: %j', async (batches) => {
    const { send, read } = lake({ write: { mode: 'upsert' } });
    for (const keys of batches)
      await send(...keys.map((key) => ({ key: Buffer.from(key, 'latin1'), value: '{"v":1}' })));
    const { type, rows, dead } = await read('_kafka_key');
    expect([type, rows.sort(), dead]).toEqual(['binary', ['/w==', 'YWI=', 'YWJjZA=='], []]);
  });
});

describe('a schema that announces another type', () => {
  const event = (type, value) =>
    `{"schema":{"type":"struct","fields":[{"field":"v","type":"${type}"}]},"payload":{"v":${value}}}`;

  it.each([
    [['int32', 1], ['int64', 2 ** 40], 'bigint', ['1', '1099511627776', '1']],
    [['float', 0.1], ['double', 0.1], 'double', ['0.10000000149011612', '0.1', '0.10000000149011612']],
    [['int32', 7], ['string', '"x"'], 'string', ['7', 'x', '7']],
    [['string', '"abcd"'], ['bytes', '"/w=="'], 'binary', ['YWJjZA==', '/w==', 'YWJjZA==']],
  ])('takes the column with it: %j, then %j', async (first, second, type, rows) => {
    const { send, read } = lake({ source: { envelope: 'connect' } });
    await send(event(...first));
    await send(event(...second), event(...first));
    expect(await read('v')).toEqual({ type, rows, rescued: [], dead: [] });
  });

  it('gives a struct to a stored message that had no fields', async () => {
    const { send, read } = lake({ source: { envelope: 'connect' } });
    const withFields = (fields, v) =>
      JSON.stringify({
        schema: { type: 'struct', fields: [{ field: 'v', type: 'struct', fields }] },
        payload: { v },
      });
    await send(withFields([], {}));
    await send(withFields([{ field: 'n', type: 'int32' }], { n: 1 }), withFields([], {}));
    expect((await read('v')).rows).toEqual(['{"n":null}', '{"n":1}', '{"n":null}']);
  });

  it.each([
    [{ widenUpTo: 0 }, '1', 'v=double'],
    [{}, '9007199254740993', 'v=string'],
  ])('stops and names the alter under %j with %s stored', async (table, stored, remedy) => {
    const { world, send } = lake({ table, source: { envelope: 'connect' } });
    await send(event('int64', stored));
    const outcome = await send(event('double', 0.5)).catch((error) => error);
    expect(outcome).toMatchObject({
      code: 'incompatible_schema',
      hint: expect.stringContaining(`--type ${remedy}`),
    });
    expect(await world.nextOffset()).toBe(1);
  });
});

describe("a new field in a map's values", () => {
  const withValues = (fields: string, properties = {}) => ({
    table: { properties, columns: { id: 'long', m: `map<string, struct<${fields}>>` } },
  });
  const typeIn = async (world) => formatColumnType((await world.open().load()).fields[1].type);
  const [narrow, wide] = [{ value: '{"id":1,"m":{"k":{"a":7}}}' }, { value: '{"id":2,"m":{"k":{"b":"x"}}}' }];

  it("leaves alone another process's change to the other fields", async () => {
    const { world, alter } = lake();
    world.log().append([narrow]);
    await world.catchUp(withValues('a: int'));
    world.log().append([wide]);
    const upload = gate();
    const put = async (real, ...args) => {
      await upload.pass();
      return real(...args);
    };
    const run = world.start(withValues('a: int, b: string'), { untilCaughtUp: true, store: { put } });
    await upload.reached;
    await alter({ types: [{ path: ['m', 'a'], type: { kind: 'long' } }] });
    upload.open();
    await expect(run.ended).rejects.toMatchObject({ code: 'column_type_mismatch' });
    expect(await typeIn(world)).toBe('map<string, struct<a: bigint, b: string>>');
  });

  it('is added to an append-only table only while that has no file to rewrite', async () => {
    const world = memoryWorld();
    const properties = { 'delta.appendOnly': 'true' };
    await world.catchUp(withValues('a: int', properties));
    world.log().append([wide]);
    await world.catchUp(withValues('a: int, b: string'));
    expect(await typeIn(world)).toBe('map<string, struct<a: int, b: string>>');
    world.log().append([narrow]);
    await expect(world.catchUp(withValues('a: int, b: string, c: int'))).rejects.toMatchObject({
      code: 'incompatible_schema',
      hint: expect.stringContaining('delta.appendOnly'),
    });
  });
});
