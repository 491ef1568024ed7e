import {
  formatColumnType,
  formatValueAsJson,
  parseColumnType,
  parseFieldPath,
  sourceNames,
  takesAnyText,
  type Value,
  valueAt,
} from '@weir/columns';
import { withFields } from '@weir/delta';
import { changeProperties, dataTimeOf, readFileRows } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { type AlterOptions, alterTable } from '../src/alter/alter.ts';
import { type Alteration, droppedFields } from '../src/alter/alteration.ts';
import { storedNumbers } from '../src/alter/stored-numbers.ts';
import { deleteRows } from '../src/delete/delete-rows.ts';
import { all, DAY_MS, fieldsOf, Lake } from './lake.ts';

const typed = (path: string, type: string, from?: string) => ({
  types: [
    {
      path: parseFieldPath(path),
      type: parseColumnType(type),
      from: from ? parseColumnType(from) : undefined,
    },
  ],
});
const renamed = (path: string, name: string) => ({ renames: [{ path: parseFieldPath(path), name }] });

const alter = (
  lake: Lake,
  alteration: Alteration,
  options: Partial<AlterOptions> = {},
  table = lake.open(),
) => alterTable(table, alteration, { ...lake.context, ...options });

async function jsonRows(lake: Lake) {
  const { fields } = await lake.snapshot();
  return (await lake.rows()).map((row) => formatValueAsJson({ kind: 'struct', fields }, row)).sort();
}

async function lakeOf(columns: Record<string, string>, rows: Value[][], shape = {}) {
  const lake = await Lake.create({ columns, ...shape });
  await lake.append(...rows);
  return lake;
}

describe('a new type', () => {
  it.each<[string, Value, string, string]>([
    ['bigint', 10n, 'double', '10'],
    ['bigint', 9007199254740993n, 'decimal(38,2)', '9007199254740993.00'],
    ['double', 0.1, 'decimal(10,3)', '0.100'],
    ['double', 1e21, 'string', '"1000000000000000000000"'],
    ['float', 0.1, 'double', '0.10000000149011612'],
    ['float', Number.NaN, 'double', '"NaN"'],
    ['decimal(5,2)', 700n, 'int', '7'],
    ['string', '-12.5', 'double', '-12.5'],
    ['string', '2026-03-01T02:00:00+02:00', 'timestamp', '"2026-03-01T00:00:00Z"'],
    ['string', 'true', 'boolean', 'true'],
    ['array<int>', [1, null], 'array<string>', '["1",null]'],
    ['map<string,int>', [['a', 1]], 'map<string,double>', '{"a":1}'],
    ['map<int,int>', [[1, 2]], 'map<bigint,double>', '{"1":2}'],
    ['array<struct<a:int>>', [[1]], 'array<struct<a:string> not null>', '[{"a":"1"}]'],
    ['struct<a:int>', [1], 'string', '"{\\"a\\":1}"'],
    ['struct<a:int,b:int>', [1, 2], 'struct<b:string,c:int>', '{"a":1,"b":"2","c":null}'],
  ])('takes %s %s to %s', async (from, value, to, expected) => {
    const lake = await lakeOf({ x: from }, [[value], [null]]);
    expect((await alter(lake, typed('x', to))).kind).toBe('altered');
    expect(await jsonRows(lake)).toEqual([`{"x":${expected}}`, '{"x":null}'].sort());
    expect((await alter(lake, typed('x', to))).kind).toBe('unchanged');
  });

  it.each<[string, Value, string]>([
    ['bigint', 9007199254740993n, 'double'],
    ['bigint', 2n ** 31n, 'int'],
    ['double', 10.5, 'bigint'],
    ['double', 0.1, 'float'],
    ['double', Number.NaN, 'decimal(10,0)'],
    ['decimal(5,2)', 701n, 'decimal(5,1)'],
    ['string', '02134', 'bigint'],
    ['string', '1.50', 'double'],
    ['string', '2026-03-01T02:00:00', 'timestamp'],
    ['string', 'yes', 'boolean'],
    ['boolean', true, 'int'],
    ['int', 1, 'array<int>'],
    ['array<int>', [1, null], 'array<bigint not null>'],
    ['map<int,struct<a:int>>', [[1, [2]]], 'map<string,struct<a:int>>'],
    ['array<double>', [1, 2, 2.5], 'array<int>'],
  ])('refuses %s %s as %s, and names the row', async (from, value, to) => {
    const lake = await lakeOf({ x: from }, [[null]]);
    const [file] = await lake.append([null], [value]);
    for (const dryRun of [true, false]) {
      await expect(alter(lake, typed('x', to), { dryRun })).rejects.toMatchObject({
        code: 'value_would_change',
        message: expect.stringContaining(`x in row 2 of ${file!.path}`),
      });
    }
    expect((await lake.snapshot()).version).toBe(2);
  });

  it('rewrites and counts only the files that hold the field', async () => {
    const lake = await lakeOf({ items: 'array<struct<sku:string>>' }, [[[['a']]]]);
    const wider = fieldsOf({ items: 'array<struct<qty:bigint>>' });
    await lake.commit({ operation: 'ADD COLUMNS', ...withFields(await lake.snapshot(), wider) });
    const [file] = await lake.append([[['b', 1234n]]]);
    expect(await storedNumbers(lake.table, await lake.snapshot(), ['items', 'qty'], lake.context)).toEqual({
      wholeDigits: 4,
      scale: 0,
      fitsLong: true,
      fitsDouble: true,
    });
    const widen = (maxBytes: number) => alter(lake, typed('items.qty', 'double'), { maxBytes });
    expect(await widen(file!.size - 1)).toMatchObject({ kind: 'too-large', bytes: file!.size });
    expect(await lake.keys()).toHaveLength(2);
    expect(await widen(file!.size)).toMatchObject({ kind: 'altered', filesRemoved: 1 });
    expect(await jsonRows(lake)).toEqual([
      '{"items":[{"sku":"a","qty":null}]}',
      '{"items":[{"sku":"b","qty":1234}]}',
    ]);
  });

  it("leaves another process's wider type alone", async () => {
    const lake = await lakeOf({ x: 'bigint' }, [[1n]]);
    const table = lake.pausedBeforeCommit(() => alter(lake, typed('x', 'decimal(38,0)')));
    expect(await alter(lake, typed('x', 'double', 'bigint'), {}, table)).toMatchObject({ isOvertaken: true });
    expect(formatColumnType((await lake.snapshot()).fields[0]!.type)).toBe('decimal(38,0)');
  });

  it('marks a string column as taking any text', async () => {
    const lake = await lakeOf({ x: 'string' }, [['a']]);
    expect(await alter(lake, typed('x', 'string'))).toMatchObject({ kind: 'altered', filesRemoved: 0 });
    expect(takesAnyText((await lake.snapshot()).fields[0]!)).toBe(true);
  });
});

describe('rescued values', () => {
  it.each<[string, string, Value, string, string, string, string | null, number]>([
    ['bigint', 'x=double', null, '{"x":10.5,"o":1.50}', 'x', '10.5', '{"o":1.50}', 0],
    ['bigint', 'x=double', null, '{"X":10.5}', 'x', '10.5', null, 0],
    ['bigint', 'x=double', null, '{"x":9007199254740993}', 'x', 'null', '{"x":9007199254740993}', 1],
    ['bigint', 'x=double', null, '{"x":"02134"}', 'x', 'null', '{"x":"02134"}', 1],
    ['bigint', 'x=string', null, '{"x":"02134"}', 'x', '"02134"', null, 0],
    ['bigint', 'x=string', 1n, '{"X":"twin"}', 'x', '"1"', '{"X":"twin"}', 1],
    ['string', 'x=string', null, '{"x":{"a":[true]}}', 'x', '"{\\"a\\":[true]}"', null, 0],
    ['int', 'y=bigint', 1, '{"y":9007199254740993}', 'y', '9007199254740993', null, 0],
    [
      'array<bigint>',
      'x=array<double>',
      [1n, null, null, 4n],
      '{"x":[null,2.5,"n/a"]}',
      'x',
      '[1,2.5,null,4]',
      '{"x":[null,null,"n/a"]}',
      1,
    ],
    [
      'array<struct<q:int>>',
      'x.q=double',
      [[1], [null], [3]],
      '{"x":[{"g":1},{"q":2.5}]}',
      'x',
      '[{"q":1},{"q":2.5},{"q":3}]',
      '{"x":[{"g":1}]}',
      0,
    ],
    ['struct<a:int>', 'x.b=boolean', [1], '{"x":{"b":true}}', 'x', '{"a":1,"b":true}', null, 0],
    [
      'map<string,int>',
      'x=map<string,double>',
      [
        ['a', 1],
        ['b', null],
      ],
      '{"x":{"b":0.5}}',
      'x',
      '{"a":1,"b":0.5}',
      null,
      0,
    ],
  ])('%s with %s (case %#)', async (type, flag, cell, rescued, column, expected, rest, left) => {
    const lake = await lakeOf({ x: type, _rescued: 'string' }, [[cell, rescued]]);
    const outcome = await alter(lake, typed(...(flag.split('=') as [string, string])));
    expect(outcome).toMatchObject({ stillRescued: [{ count: left }] });
    const [row] = await lake.rows({ columns: [column, '_rescued'] });
    const field = (await lake.snapshot()).fields.find(({ name }) => name === column)!;
    expect([formatValueAsJson(field.type, row![0]!), row![1]]).toEqual([expected, rest]);
  });

  it('rewrite only the files that have any for a new column, even a partition column', async () => {
    const lake = await lakeOf({ id: 'int', _rescued: 'string' }, [
      [1, '{"y":"a"}'],
      [2, null],
    ]);
    await lake.append([3, '{"z":1}']);
    expect(await alter(lake, typed('y', 'string'))).toMatchObject({ filesRemoved: 1, valuesMoved: 1 });
    await alter(lake, { ...typed('z', 'int'), partitionBy: ['z'] });
    expect((await lake.rows({ columns: ['id', 'y', 'z', '_rescued'] })).sort()).toEqual([
      [1, 'a', null, null],
      [2, null, null, null],
      [3, null, 1, null],
    ]);
  });
});

describe.each(['none', 'name', 'id'])('with column mapping %s', (mode) => {
  it('renames, drops, retypes and repartitions at once', async () => {
    const properties = { 'delta.columnMapping.mode': mode, 'delta.dataSkippingStatsColumns': 'a,s.p,s.q' };
    const columns = { a: 'int', b: 'int', day: 'string', s: 'struct<p:int,q:int>' };
    const rows = [
      [1, 2, 'mon', [3, 4]],
      [5, 6, null, null],
    ];
    const lake = await lakeOf(columns, rows, { properties, partitionBy: ['day'] });
    const renames = [renamed('a', 'b'), renamed('b', 'a'), renamed('s', 't')].flatMap((each) => each.renames);
    await alter(lake, { ...typed('s.p', 'string'), renames, drops: [['s', 'q']], partitionBy: ['a'] });
    expect(await jsonRows(lake)).toEqual([
      '{"b":1,"a":2,"day":"mon","t":{"p":"3"}}',
      '{"b":5,"a":6,"day":null,"t":null}',
    ]);
    const { fields, metadata } = await lake.snapshot();
    expect(fields.map(sourceNames)).toEqual([['a'], ['b'], ['day'], ['s', 't']]);
    expect(metadata.configuration['delta.dataSkippingStatsColumns']).toBe('b,t.p');
    expect(droppedFields(await lake.snapshot())).toEqual([['t', 'q']]);

    await alter(lake, { ...typed('t.q', 'int'), ...renamed('a', 'c') });
    expect((await jsonRows(lake))[0]).toBe('{"b":1,"c":2,"day":"mon","t":{"p":"3","q":null}}');
    expect(droppedFields(await lake.snapshot())).toEqual([]);
  });

  it('keeps what it has written when a column is added meanwhile', async () => {
    const lake = await lakeOf({ x: 'int' }, [[1]], { properties: { 'delta.columnMapping.mode': mode } });
    const table = lake.pausedBeforeCommit(async () => {
      await lake.commit({
        operation: 'ADD COLUMNS',
        ...withFields(await lake.snapshot(), fieldsOf({ y: 'int' })),
      });
      await lake.append([2, 3]);
    });
    await alter(lake, typed('x', 'string'), {}, table);
    expect(await jsonRows(lake)).toEqual(['{"x":"1","y":null}', '{"x":"2","y":3}']);
    expect(await lake.keys()).toHaveLength(4);
  });
});

describe('beside other writers', () => {
  const ten = Array.from({ length: 10 }, (_, id) => [id]);

  it('keeps out a batch of the old shape', async () => {
    const lake = await lakeOf({ id: 'int' }, ten);
    const { commit } = await lake.stage([[10]]);
    await alter(lake, typed('id', 'string'));
    expect((await commit()).kind).toBe('conflict');
  });

  it.each(['true', 'false'])('follows deletes and compaction, with deletion vectors %s', async (vectors) => {
    const lake = await lakeOf({ id: 'int' }, ten, { properties: { 'delta.enableDeletionVectors': vectors } });
    const steps = [
      () => deleteRows(lake.open(), { ...lake.context, where: 'id = 3' }),
      () => lake.append([10]),
      () => lake.optimize(),
    ];
    await alter(
      lake,
      typed('id', 'string'),
      {},
      lake.pausedBeforeCommit(() => steps.shift()!(), 3),
    );
    expect(await lake.ids()).toEqual([0, 1, 2, 4, 5, 6, 7, 8, 9, 10]);
  });

  it('writes its files again after a VACUUM', async () => {
    const lake = await lakeOf({ id: 'int' }, ten);
    const table = lake.pausedBeforeCommit(() => {
      lake.nowMs += 1000;
      return lake.vacuum();
    });
    await alter(lake, typed('id', 'string'), {}, table);
    expect(await lake.ids()).toEqual(ten.flat());
  });

  it('finishes beside a writer that wins every race, and leaves no lock', async () => {
    const lake = await lakeOf({ id: 'int' }, ten);
    let next = 10;
    const table = lake.pausedBeforeCommit(async () => {
      if (!lake.table.lockAgainstUs(await lake.snapshot())) await lake.append([next++]);
    }, Infinity);
    const { snapshot } = await alter(lake, typed('id', 'string'), {}, table);
    expect(await lake.ids()).toEqual([...Array(next).keys()]);
    expect(Object.keys(snapshot.metadata.configuration).join()).not.toContain('lock');
  });
});

it.each<[string, Alteration, Record<string, string>, string]>([
  ['an empty string in a partition', { partitionBy: ['s'] }, {}, 'offset 7 is an empty string'],
  ["Weir's own column", { drops: [['_kafka_offset']] }, {}, "Weir's own"],
  ['a key column', { drops: [['x']] }, { 'weir.key': '["x"]' }, 'weir.key'],
  ['a name that is taken', renamed('x', 'S'), {}, 'appears twice'],
  ['a column that is not there', renamed('y', 's'), {}, 'no column y'],
  ['an append-only table', typed('x', 'string'), { 'delta.appendOnly': 'true' }, 'append-only'],
  ['a change data feed', renamed('x', 'y'), { 'delta.enableChangeDataFeed': 'true' }, 'change data feed'],
])('refuses %s', async (_, alteration, properties, message) => {
  const lake = await lakeOf({ x: 'int', s: 'string', _kafka_offset: 'bigint' }, [[1, '', 7n]]);
  await changeProperties(lake.table, properties);
  await expect(alter(lake, alteration)).rejects.toThrow(message);
});

it('leaves the files of an earlier partitioning readable, for audits of deletes', async () => {
  const lake = await Lake.create({ columns: { a: 'int', b: 'int', c: 'int' }, partitionBy: ['a'] });
  const [file] = await lake.append([1, 2, 3]);
  const { snapshot } = await alter(lake, { partitionBy: ['b'] });
  const [rows] = await all(readFileRows(lake.store, snapshot, file!));
  expect(rows!.columns.map((column) => valueAt(column, 0))).toEqual([1, 2, 3]);
});

it('counts the files of a drop in a dry run, and keeps the time of their data', async () => {
  const lake = await lakeOf({ a: 'int', b: 'int' }, [[1, 2]]);
  const writtenMs = lake.nowMs;
  lake.nowMs += DAY_MS;
  expect(await alter(lake, { drops: [['b']] }, { dryRun: true })).toMatchObject({
    filesRemoved: 1,
    filesAdded: 0,
  });
  await alter(lake, { drops: [['b']] });
  expect((await lake.files()).map(dataTimeOf)).toEqual([writtenMs]);
});

it.each([undefined, ['b']])('keeps row ids, when partitioning by %s', async (partitionBy) => {
  const lake = await Lake.create({ columns: { a: 'int', b: 'int' } });
  const { metadata } = await lake.snapshot();
  const configuration = {
    ...metadata.configuration,
    'delta.enableRowTracking': 'true',
    'delta.rowTracking.materializedRowIdColumnName': '_row_id',
    'delta.rowTracking.materializedRowCommitVersionColumnName': '_row_version',
  };
  const protocol = {
    minReaderVersion: 1,
    minWriterVersion: 7,
    writerFeatures: ['rowTracking', 'domainMetadata'],
  };
  await lake.commit({ operation: 'SET TBLPROPERTIES', protocol, metadata: { ...metadata, configuration } });
  await lake.append([1, 1], [2, 2], [3, 1]);
  await alter(lake, { ...typed('a', 'string'), partitionBy });
  expect((await lake.rows({ columns: ['a', '_row_id'] })).sort().join(' ')).toBe('1,0 2,1 3,2');
});

it('refuses a column that a constraint names', async () => {
  const lake = await Lake.create({
    columns: { x: 'int', y: 'int' },
    properties: { 'delta.constraints.c': 'X > 0' },
  });
  await expect(alter(lake, typed('x', 'string'))).rejects.toThrow('constraint c');
  expect((await alter(lake, typed('y', 'string'))).kind).toBe('altered');
});
