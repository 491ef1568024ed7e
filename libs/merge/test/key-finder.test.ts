import { hash } from 'node:crypto';
import { columnFromValues, parseColumnType, parseValue, valueAt } from '@weir/columns';
import { ParquetWriter } from '@weir/parquet';
import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { all, Lake } from '../../maintenance/test/lake.ts';
import { CHANGE } from '../src/fold.ts';
import { KeyCache } from '../src/keys/key-cache.ts';
import { fingerprintsOf, KeyFilter } from '../src/keys/key-filter.ts';
import { KeyTable } from '../src/keys/key-table.ts';
import { findRows, Merge } from '../src/merge.ts';
import { findColumn } from '../src/merge-rules.ts';

const GROUP_ROWS = 4096;
const LONG = 'a prefix that is longer than any bound which the writer of a row group keeps whole ';
const KEYS = {
  long: ['-9007199254740993', '-1', '0', '4294967296', '9007199254740992', '9007199254740993'],
  int: ['-2147483648', '-1', '0', '2147483647'],
  tinyint: ['-128', '0', '127'],
  string: ['', 'a', 'ｚ', '🌲', '\ufeffa', `${LONG}a`, `${LONG}b`],
  timestamp: ['1961-01-01T00:00:00Z', '2026-03-01T06:07:08.009750Z', '2026-03-01T06:07:08.009751Z'],
  date: ['1961-04-12', '1970-01-01', '9999-12-31'],
};

afterEach(() => vi.restoreAllMocks());

const contextOf = (lake, cacheBytes) => ({
  ...lake.context,
  store: lake.store,
  retry: lake.table.retry,
  cache: new KeyCache(cacheBytes),
});

/** One file with these row groups, and no statistics in the log. Its second column is the first one backwards. */
async function tableOf(
  type,
  groupsOf,
  { cacheBytes = 2 ** 24, properties = {}, edit = (bytes) => bytes } = {},
) {
  const lake = await Lake.create({ columns: { id: type, other: type }, properties });
  const { fields, layout } = await lake.snapshot();
  const column = (values) => columnFromValues(fields[0].type, values);
  const writer = new ParquetWriter(layout.fields, 'snappy');
  const parts = groupsOf(fields[0].type).map(
    (ids) => writer.writeRowGroup({ columns: [ids, ids.toReversed()].map(column), length: ids.length }).bytes,
  );
  const bytes = Buffer.concat([...parts, edit(Buffer.from(writer.finish()))]);
  await lake.store.put('a.parquet', bytes);
  const adds = [{ path: 'a.parquet', partitionValues: {}, size: bytes.length, modificationTime: 1 }];
  await lake.apply({ operation: 'WRITE', adds });
  const context = contextOf(lake, cacheBytes);
  const find = async (ids, key = 'id') => {
    const snapshot = await lake.snapshot();
    const [probes, gets] = [vi.spyOn(KeyTable.prototype, 'probe'), vi.spyOn(lake.store, 'get')];
    const path = findColumn(snapshot.fields, key);
    const { edit, found } = await findRows(context, snapshot, [path], [columnFromValues(path.type, ids)]);
    const work = {
      rows: probes.mock.calls.reduce((sum, [, length]) => sum + length, 0),
      gets: gets.mock.calls.length,
    };
    vi.restoreAllMocks();
    const positions = [...(found[0]?.positions ?? [])];
    const chunks = await all(edit.rowsAt(adds[0], positions, [key]));
    const stored = chunks.flatMap(({ columns, length }) =>
      Array.from({ length }, (_, row) => valueAt(columns[0], row)),
    );
    return { positions, stored, rowCount: found[0]?.rowCount, ...work };
  };
  return { find, type: fields[0].type, lake, cache: context.cache };
}

const numbered = (keyOf) => () =>
  [0, 1, 2, 3].map((group) =>
    Array.from({ length: GROUP_ROWS }, (_, row) => keyOf(group * GROUP_ROWS + row)),
  );
const unordered = (number) => hash('md5', String(number));

describe('a search of a file with several row groups', () => {
  it.each(Object.keys(KEYS))('finds every row of a %s key', (name) => {
    const indexes = fc.array(fc.nat(KEYS[name].length - 1), { minLength: 1, maxLength: 2 });
    const groups = fc.array(fc.oneof(indexes, fc.constant([null])), { minLength: 2, maxLength: 5 });
    return fc.assert(
      fc.asyncProperty(groups, async (groups) => {
        const keyAt = (type, index) => (index === null ? null : parseValue(type, KEYS[name][index]));
        const { find, type } = await tableOf(name, (type) =>
          groups.map((group) => group.map((index) => keyAt(type, index))),
        );
        for (const index of KEYS[name].keys()) {
          const positions = groups.flat().flatMap((each, position) => (each === index ? position : []));
          const stored = positions.map(() => keyAt(type, index));
          expect(await find([keyAt(type, index)])).toMatchObject({ positions, stored });
        }
      }),
      { seed: 5, numRuns: 6 },
    );
  });

  it('takes only the groups whose bounds have a key, and reads them once', async () => {
    const { find } = await tableOf('long', numbered(BigInt));
    const expected = { positions: [5, 16_000], rowCount: 4 * GROUP_ROWS, rows: 2 * GROUP_ROWS };
    expect(await find([16_000n, 5n, 99_999n])).toMatchObject({ ...expected, gets: 1 });
    expect(await find([16_000n, 5n])).toMatchObject({ ...expected, gets: 0 });
  });

  it('learns to pass over groups of unordered keys, though the keys do not fit into the cache', async () => {
    const { find } = await tableOf('string', numbered(unordered), { cacheBytes: 120_000 });
    expect(await find([unordered(-1)])).toMatchObject({ positions: [], rows: 4 * GROUP_ROWS });
    await find([unordered(-2)]);
    expect(await find([unordered(-3)])).toMatchObject({ positions: [], rows: 0, gets: 0 });
    expect(await find([unordered(-4), unordered(9000)])).toMatchObject({
      positions: [9000],
      rows: GROUP_ROWS,
    });
  });

  it('searches the groups whose filters do not fit into the cache', async () => {
    const { find, cache } = await tableOf('string', numbered(unordered), { cacheBytes: 60_000 });
    await find([unordered(-1)]);
    await find([unordered(-2)]);
    expect(await find([unordered(-3)])).toMatchObject({ rows: 2 * GROUP_ROWS });
    const positions = [1, 5000, 9000, 16_000];
    expect(await find(positions.map(unordered))).toMatchObject({ positions });
    expect(cache.sizeBytes).toBeLessThanOrEqual(60_000);
  });

  it('finds a key above a maximum that its writer cut without raising it', async () => {
    const [key, cut] = ['a key of some length, with an end', 'a key of some length'];
    const framed = (text) => String.fromCharCode(text.length) + text;
    const edit = (ending) => {
      const footer = ending.toString('latin1', 0, ending.length - 8).replace(framed(key), framed(cut));
      ending.writeUInt32LE(footer.length, ending.length - 8);
      return Buffer.concat([Buffer.from(footer, 'latin1'), ending.subarray(-8)]);
    };
    const { find } = await tableOf('string', () => [['z'], ['a', key]], { edit });
    expect(await find([key])).toMatchObject({ positions: [2], rows: 2 });
  });

  it('uses no filter of one column for another', async () => {
    const { find } = await tableOf('string', numbered(unordered));
    for (const absent of [-1, -2]) await find([unordered(absent)]);
    expect(await find([unordered(0)], 'other')).toMatchObject({ positions: [GROUP_ROWS - 1] });
  });

  it.each(['name', 'id'])('follows columns that are mapped by %s and swap their names', async (mode) => {
    const properties = { 'delta.columnMapping.mode': mode };
    const { find, lake } = await tableOf('long', numbered(BigInt), { properties });
    expect(await find([5000n])).toMatchObject({ positions: [5000], rows: GROUP_ROWS });
    const { metadata } = await lake.snapshot();
    const schema = JSON.parse(metadata.schemaString);
    [schema.fields[0].name, schema.fields[1].name] = ['other', 'id'];
    await lake.commit({
      operation: 'RENAME COLUMN',
      metadata: { ...metadata, schemaString: JSON.stringify(schema) },
    });
    expect(await find([5000n])).toMatchObject({ positions: [3 * GROUP_ROWS - 1 - 5000], rows: GROUP_ROWS });
  });
});

describe('what is cached of a file', () => {
  it('is not used once the file is in another partition', async () => {
    const lake = await Lake.create({ columns: { id: 'int', region: 'string' }, partitionBy: ['region'] });
    await lake.commit(await lake.stage([[1, 'north']]));
    const context = contextOf(lake, 2 ** 24);
    const regionsFound = async () => {
      const snapshot = await lake.snapshot();
      const key = ['id', 'region'].map((name) => findColumn(snapshot.fields, name));
      const regions = ['north', 'south'];
      const keys = [[1, 1], regions].map((values, index) => columnFromValues(key[index].type, values));
      const { found } = await findRows(context, snapshot, key, keys);
      return Array.from(found[0].keys, (index) => regions[index]);
    };
    expect(await regionsFound()).toEqual(['north']);
    const [file] = await all((await lake.snapshot()).liveFiles());
    await lake.commit({ operation: 'WRITE', adds: [{ ...file, partitionValues: { region: 'south' } }] });
    expect(await regionsFound()).toEqual(['south']);
  });

  it('is not used for a new file of the same name and size', async () => {
    const { find, lake } = await tableOf('long', () => [[1n]]);
    expect(await find([1n])).toMatchObject({ positions: [0] });
    const next = await tableOf('long', () => [[2n]]);
    await lake.store.put('a.parquet', await next.lake.store.get('a.parquet'));
    const [file] = await all((await lake.snapshot()).liveFiles());
    await lake.commit({ operation: 'WRITE', adds: [{ ...file, modificationTime: 2 }] });
    expect(await find([2n])).toMatchObject({ positions: [0] });
  });

  it('gives no filter of a key to a key of more columns', async () => {
    const { lake, cache } = await tableOf('string', numbered(unordered));
    const snapshot = await lake.snapshot();
    const context = { ...contextOf(lake, 0), cache };
    const paths = ['id', 'other'].map((name) => findColumn(snapshot.fields, name));
    const columnsOf = (...numbers) => numbers.map((n) => columnFromValues(paths[0].type, [unordered(n)]));
    const rules = { mode: 'upsert', key: [paths[0]], orderBy: [paths[1]], position: [] };
    for (const absent of [-1, -2]) {
      const [keys, ranks] = [columnsOf(absent), columnsOf(0)];
      const changes = { rules, keys, ranks, kinds: Uint8Array.of(CHANGE.delete), keeps: new Map() };
      await new Merge(context, snapshot, [changes]).dryRun(snapshot);
    }
    const { found } = await findRows(context, snapshot, paths, columnsOf(0, GROUP_ROWS - 1));
    expect(found).toHaveLength(1);
  });

  it('is not used once the key is widened', async () => {
    const { find, lake } = await tableOf('int', () => [[1, 2]]);
    expect(await find([2])).toMatchObject({ positions: [1] });
    const { metadata } = await lake.snapshot();
    const schemaString = metadata.schemaString.replace('"integer"', '"long"');
    await lake.commit({ operation: 'CHANGE COLUMN', metadata: { ...metadata, schemaString } });
    expect(await find([2n])).toMatchObject({ positions: [1] });
  });

  it('gets a filter though the first search that was to make it failed', async () => {
    const { find } = await tableOf('string', numbered(unordered));
    await find([unordered(-1)]);
    vi.spyOn(KeyFilter.prototype, 'add').mockImplementationOnce(() => {
      throw new Error('interrupted');
    });
    await expect(find([unordered(-2)])).rejects.toThrow('interrupted');
    await find([unordered(-3)]);
    expect(await find([unordered(-4)])).toMatchObject({ positions: [], rows: 0 });
  });
});

it.each([
  ['int', 'long'],
  ['decimal(5,1)', 'decimal(6,2)'],
])('refuses to search a column of %s for a %s, which it would not find', async (stored, given) => {
  const { lake } = await tableOf(stored, (type) => [[parseValue(type, '2')]]);
  const snapshot = await lake.snapshot();
  const type = parseColumnType(given);
  const keys = [columnFromValues(type, [parseValue(type, '2')])];
  const search = findRows(contextOf(lake, 0), snapshot, [findColumn(snapshot.fields, 'id')], keys);
  await expect(search).rejects.toThrow('in the batch');
});

describe('a key filter', () => {
  const printsOf = (numbers) =>
    fingerprintsOf([columnFromValues({ kind: 'string' }, numbers.map(String))], numbers.length);
  const numbers = Array.from({ length: 3000 }, (_, number) => number);

  it('admits each of its keys, and no others once it has them all', () => {
    const filter = new KeyFilter(numbers.length);
    const others = printsOf(numbers.map((number) => -1 - number));
    filter.add(printsOf(numbers.slice(0, 1000)), 0);
    expect(filter.mayHaveAny(printsOf([2000]))).toBe(true);
    filter.add(printsOf(numbers.slice(1000)), 1000);
    expect(numbers.filter((number) => !filter.mayHaveAny(printsOf([number])))).toEqual([]);
    expect(filter.mayHaveAny(others)).toBe(false);
  });
});

describe('a full key cache', () => {
  it('gives up a large entry for a small one, and never the other way', () => {
    const cache = new KeyCache(100_000);
    const at = (path) => ({ tableId: 't', path, shape: '' });
    const keep = (path, sizeBytes) => cache.keep(at(path), sizeBytes, () => path);
    expect([keep('large', 90_000), keep('similar', 60_000)]).toEqual(['large', undefined]);
    expect([keep('small', 10_000), keep('large', 90_000)]).toEqual(['small', undefined]);
    expect(cache.sizeBytes).toBeLessThan(20_000);
  });
});
