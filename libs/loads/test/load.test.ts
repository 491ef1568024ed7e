import { vacuumTable } from '@weir/maintenance';
import { restoreTable } from '@weir/operations';
import { WeirError } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { access, beforeCommit, csvOf, Depot, failure, LOCATION, span, time } from './depot.ts';

const SMALL_PIECES = { flush: { maxSize: '64KiB' } };
const MANY = span(10_000);
const DEAD_LETTERS = `${LOCATION}/_dead_letters`;

describe('a load', () => {
  it('is one commit, of many files and pieces and of the table itself', async () => {
    const depot = new Depot(undefined, SMALL_PIECES);
    const files = [await depot.put('a.csv', csvOf(MANY)), await depot.put('b.jsonl', '{"id":0,"name":"x"}')];
    expect((await depot.load(files, { successMarker: true })).commit).toMatchObject({
      version: 0,
      rows: 10_001,
    });
    expect(await depot.rows()).toEqual([0, ...MANY].map((id) => `${id}|x`).sort());
    expect((await depot.open().load()).fields.map(({ name }) => name)).toEqual(['id', 'name', '_rescued']);
    expect(await depot.bucket.head('table/_SUCCESS')).toBeDefined();
  });

  it('shows nothing when its last row is bad, or when it dies before the commit', async () => {
    const depot = new Depot(undefined, SMALL_PIECES);
    await depot.loadText(csvOf([0]));
    const bad = depot.loadText(csvOf([...MANY, 'x']), { successMarker: true });
    await expect(bad).rejects.toMatchObject(failure('rows.csv, line 10002: Field "id"', 'onBadRecord'));
    const hook = beforeCommit(() => Promise.reject(new WeirError('failed', 'killed', 'killed')));
    await expect(depot.loadText(csvOf([1]), { hook, successMarker: true })).rejects.toThrow('killed');
    expect(await depot.rows()).toEqual(['0|x']);
    expect(await depot.bucket.head('table/_SUCCESS')).toBeUndefined();
    expect(await depot.loadText(csvOf([1]))).toMatchObject({ outcome: 'loaded' });
  });

  it('keeps the bad rows of every piece as dead letters, if that is stated, and only once', async () => {
    const depot = new Depot(undefined, {
      ...SMALL_PIECES,
      onBadRecord: 'dead-letter',
      checks: { small: 'id < 10000' },
    });
    const text = csvOf(['x', ...MANY, '1,2']);
    const hook = (method, key) => {
      if (method === 'get' && key.startsWith('_weir/outbox/'))
        throw new WeirError('failed', 'killed', 'killed');
    };
    expect((await depot.loadText(text, { hook })).commit).toMatchObject({ rows: 9999, deadLetters: 3 });
    expect(await depot.loadText(text)).toMatchObject({ outcome: 'already-loaded' });
    expect(await depot.rows(['error'], DEAD_LETTERS)).toEqual([
      expect.stringContaining('rows.csv:10002: check small'),
      expect.stringContaining('rows.csv:10003: The row has 3 cells'),
      expect.stringContaining('rows.csv:2: Field "id"'),
    ]);
  });

  it('carries new columns from piece to piece and from file to file', async () => {
    const depot = new Depot({}, SMALL_PIECES);
    const lines = MANY.map((id) =>
      JSON.stringify(id === 1 ? { id, a: 1 } : id === 10_000 ? { id, b: true } : { id }),
    );
    await depot.load([
      await depot.put('a.jsonl', lines.join('\n')),
      await depot.put('b.csv', 'ID,c\n0,2026-03-01'),
    ]);
    expect(await depot.schema()).toEqual(['id bigint', 'a bigint', 'b boolean', 'c date']);
    expect(await depot.rows()).toEqual(
      expect.arrayContaining(['0|null|null|2026-03-01', '1|1|null|null', '10000|null|true|null']),
    );
  });

  it('types a new column by the first file that has it, though its rows are not written yet', async () => {
    const depot = new Depot({});
    await depot.load([await depot.put('a.jsonl', '{"zip":"01067"}'), await depot.put('b.csv', 'zip\n80331')]);
    expect(await depot.rows()).toEqual(['01067', '80331']);
  });

  it.each(['{"data":[{"id":1}]}', '[{"error":"denied"},{}]'])(
    'refuses %s, which has none of the fields',
    async (text) => {
      const depot = new Depot();
      await expect(depot.loadText(text, {}, 'a.json')).rejects.toMatchObject(
        failure("no record has any of the pipeline's fields (id, name)"),
      );
      await depot.loadText('{"other":1}\n{"ID":1}', {}, 'a.json');
      expect(await depot.rows(['id'])).toEqual(['1', 'null']);
    },
  );

  it('says that it may have landed when the store stops answering during the commit', async () => {
    const depot = new Depot();
    const hook = (method) => {
      if (method === 'create') throw new WeirError('transient', 'store_unavailable', 'no reply');
    };
    await expect(depot.loadText(csvOf([1]), { hook })).rejects.toMatchObject(
      failure('no reply', 'may have been committed'),
    );
  });

  it('fails when a piece of a new table has vanished', async () => {
    const depot = new Depot(undefined, { ...SMALL_PIECES, write: { key: 'id' } });
    let reads = 0;
    const hook = async (method, key) => {
      if (method !== 'get' || !key.endsWith('.parquet')) return;
      if (++reads > 20) throw new Error('It tries for ever');
      await depot.bucket.delete([`table/${key}`]);
    };
    await expect(depot.loadText(csvOf(MANY), { mode: 'upsert', hook })).rejects.toMatchObject({
      code: 'missing_file',
    });
  });

  it('fills columns from --set and $file', async () => {
    const file = { type: 'string', from: '$file' };
    const depot = new Depot({ columns: { id: 'long', customer: 'string not null', day: 'date', file } });
    const set = { Customer: "o'\\n", day: '2026-03-01' };
    await depot.loadText('id\n1', { set });
    expect(await depot.rows()).toEqual(["1|o'\\n|2026-03-01|s3://memory/drop/rows.csv"]);
    expect(await depot.loadText('id\n1', { set }, 'other.csv')).toMatchObject({ outcome: 'loaded' });
    await expect(depot.loadText('id\n1', { set: { custmer: 'a' } })).rejects.toThrow(
      'Did you mean "customer"',
    );
    await expect(depot.loadText('id\n1', { set: { day: 'soon' } })).rejects.toThrow('day is a date');
  });

  it.each([
    ['has only started', 3_600_000, 1],
    ['has deleted its files', 0, 2],
  ])('ends right when a VACUUM %s before the commit', async (_, retainMs, readings) => {
    const depot = new Depot(undefined, SMALL_PIECES);
    await depot.loadText(csvOf([0]));
    const vacuum = async () => {
      const table = depot.open();
      if (retainMs === 0) {
        await time.clock.sleep(5);
        return vacuumTable(table, { ...time, retry: access.retry, retainMs, force: true });
      }
      return table.commitActions(await table.load(), {
        operation: 'VACUUM START',
        txns: new Map([['weir:generation', 1n]]),
      });
    };
    const pause = beforeCommit(vacuum);
    const batchIds = new Set();
    const hook = (method, key) => {
      if (method === 'put') batchIds.add(key.split('-')[1]);
      return pause(method, key);
    };
    await depot.loadText(csvOf(MANY), { hook });
    expect((await depot.open().load()).txns.get('weir:generation')).toBe(1n);
    expect(await depot.rows()).toHaveLength(10_001);
    expect(batchIds.size).toBe(readings);
  });
});

describe('the same content', () => {
  it('is skipped file by file, unless the flags differ or it is forced', async () => {
    const depot = new Depot();
    await depot.put('a.csv', csvOf([1]));
    await depot.load('s3://memory/drop/*.csv');
    await depot.put('b.csv', csvOf([2]));
    await depot.put('copy-of-b.csv', csvOf([2]));
    expect(await depot.load('s3://memory/drop/*.csv')).toMatchObject({ files: ['s3://memory/drop/b.csv'] });
    expect(await depot.load('s3://memory/drop/*.csv')).toMatchObject({ outcome: 'already-loaded' });
    expect(await depot.version()).toBe(1);
    await depot.load('s3://memory/drop/a.csv', { force: true });
    await depot.load('s3://memory/drop/a.csv', { set: { name: 'y' } });
    expect(await depot.rows(['id', 'name'])).toEqual(['1|x', '1|x', '1|y', '2|x']);
  });

  it('is loaded once by loads that overlap at the same moment', async () => {
    const depot = new Depot();
    await depot.loadText(csvOf([0]));
    const [a, b] = [await depot.put('a.csv', csvOf([1])), await depot.put('b.csv', csvOf([2]))];
    const report = await depot.load([a, b], { hook: beforeCommit(() => depot.load(a)) });
    expect(report).toMatchObject({ files: [b], skippedFiles: [a] });
    expect(await depot.rows()).toEqual(['0|x', '1|x', '2|x']);
  });

  it('is not forced in twice when log clean-up hides that the commit landed, and a rival follows', async () => {
    const depot = new Depot();
    await depot.loadText(csvOf([1]));
    const rival = Object.assign(new Depot(), { bucket: depot.bucket });
    const env = depot.env();
    depot.env = () => ({
      ...env,
      openTable: (...args) => {
        const table = env.openTable(...args);
        const commit = table.commit.bind(table);
        table.commit = async (...given) => {
          await commit(...given);
          if ((await depot.version()) === 1) await rival.loadText(csvOf([1]), { force: true });
          return { kind: 'unknown', snapshot: await table.load() };
        };
        return table;
      },
    });
    expect(await depot.loadText(csvOf([1]), { force: true })).toMatchObject({ outcome: 'loaded' });
    expect(await depot.rows()).toEqual(['1|x', '1|x', '1|x']);
    expect(await depot.version()).toBe(2);
  });

  it('is loaded again after a restore has taken its rows back', async () => {
    const depot = new Depot();
    await depot.loadText(csvOf([1]));
    await depot.loadText(csvOf([2]));
    await restoreTable(depot.env(), { location: LOCATION, version: 0, access, dryRun: false });
    expect(await depot.loadText(csvOf([1]))).toMatchObject({ outcome: 'already-loaded' });
    expect(await depot.loadText(csvOf([2]))).toMatchObject({ outcome: 'loaded' });
    expect(await depot.rows()).toEqual(['1|x', '2|x']);
  });
});

describe('the mode', () => {
  it.each(['error-if-exists', 'ignore'])(
    '%s yields to a table that appears at the last moment',
    async (mode) => {
      const depot = new Depot();
      const hook = beforeCommit(() => depot.loadText(csvOf([1]), { mode }, 'rival.csv'));
      const outcome = await depot.loadText(csvOf([2]), { mode, hook }).catch((error) => error);
      expect(outcome).toMatchObject(mode === 'ignore' ? { outcome: 'ignored' } : { code: 'table_exists' });
      expect(await depot.rows()).toEqual(['1|x']);
    },
  );

  it.each([
    ['dedupe', ['1|old', '2|x']],
    ['upsert', ['1|x', '2|last']],
  ])('%s leaves one row for each key, across pieces', async (mode, rows) => {
    const depot = new Depot(undefined, { ...SMALL_PIECES, write: { key: 'id' } });
    await depot.loadText(csvOf([1], 'old'));
    await depot.loadText(`${csvOf(MANY)}2,last\n`, { mode });
    const all = await depot.rows();
    expect(all).toHaveLength(10_000);
    expect(all.filter((row) => /^[12]\|/.test(row))).toEqual(rows);
  });

  it('upsert needs a key, which --key can give', async () => {
    const depot = new Depot();
    await expect(depot.loadText(csvOf([1]), { mode: 'upsert' })).rejects.toMatchObject(
      failure('needs a key', '--key'),
    );
    await depot.loadText(csvOf([1, 1]), { mode: 'upsert', key: ['id'] });
    expect(await depot.rows()).toEqual(['1|x']);
  });

  it('upsert takes the key that the table has recorded', async () => {
    const depot = new Depot({
      columns: { id: 'long', name: 'string' },
      properties: { 'weir.key': '["id"]' },
    });
    await depot.loadText(csvOf([1], 'old'));
    await depot.loadText(csvOf([1, 2]), { mode: 'upsert' });
    expect(await depot.rows()).toEqual(['1|x', '2|x']);
  });

  it.each([
    ['rows.csv', '\ufeff\n'],
    ['rows.csv', 'id,name\n'],
    ['rows.csv', csvOf(['x'])],
    ['rows.json', '[]'],
  ])('overwrite does not empty the table for a %s of %j', async (name, text) => {
    const depot = new Depot(undefined, { onBadRecord: 'dead-letter' });
    await depot.loadText(csvOf([5]));
    await expect(
      depot.loadText(text, { mode: 'overwrite', replaceWhere: 'true' }, name),
    ).rejects.toMatchObject(failure('no row', 'weir table delete'));
    expect(await depot.rows()).toEqual(['5|x']);
  });

  it('overwrite replaces just the rows named, and twice or at once leaves the same', async () => {
    const depot = new Depot();
    await depot.loadText(csvOf([1, 5, 6], 'old'));
    const overwrite = (hook = undefined) =>
      depot.loadText(csvOf([7]), { mode: 'overwrite', replaceWhere: 'id >= 5', hook });
    expect((await overwrite()).commit).toMatchObject({ rows: 1, rowsReplaced: 2 });
    expect(await overwrite(beforeCommit(overwrite))).toMatchObject({ outcome: 'loaded' });
    expect(await depot.rows()).toEqual(['1|old', '7|x']);
    await depot.loadText(csvOf([9]), { mode: 'overwrite', replaceWhere: 'true' });
    expect(await depot.rows()).toEqual(['9|x']);
  });

  it('overwrite refuses a row outside its condition, an empty file, and no condition', async () => {
    const depot = new Depot(undefined, { onBadRecord: 'dead-letter' });
    await depot.loadText(csvOf([5]));
    const overwrite = { mode: 'overwrite', replaceWhere: 'id >= 5' };
    await expect(depot.loadText(csvOf(['x', 6, 4]), overwrite)).rejects.toThrow('line 4: The row is outside');
    await expect(depot.loadText('', overwrite)).rejects.toThrow('it is empty');
    await expect(depot.loadText(csvOf([6]), { mode: 'overwrite' })).rejects.toThrow('needs --replace-where');
    expect(await depot.version()).toBe(0);
  });
});

it('loads a forced file once, though the log changed under the look that follows its commit', async () => {
  const depot = new Depot();
  await depot.loadText(csvOf([1]));
  const env = depot.env();
  let faults = 1;
  const openTable = (...args) => {
    const table = env.openTable(...args);
    const commit = table.commit.bind(table);
    table.commit = async (...given) => {
      const outcome = await commit(...given);
      if (faults-- > 0) throw new WeirError('transient', 'log_changed', 'The log changed while it was read');
      return outcome;
    };
    return table;
  };
  depot.env = () => ({ ...env, openTable });
  await depot.loadText(csvOf([2]), { force: true });
  expect(await depot.rows()).toHaveLength(2);
});
