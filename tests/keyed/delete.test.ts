import { columnFromValues } from '@weir/columns';
import { readCommitFiles } from '@weir/delta';
import { compilePredicate } from '@weir/expressions';
import { DELETED_ROWS } from '@weir/ledger';
import { Deletion, deleteRows, RowCondition } from '@weir/maintenance';
import { changeProperties } from '@weir/table';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { all, fieldsOf, Lake } from '../../libs/maintenance/test/lake.ts';

const VECTORS = { 'delta.enableDeletionVectors': 'true' };
const WAYS = [
  ['copy on write', {}],
  ['deletion vectors', VECTORS],
] as const;

const remove = (lake, where, options = {}, table = lake.open()) =>
  deleteRows(table, { ...lake.context, where, ...options });

/** Ids 1-3 and 4-6 in partition a, and 7-9 in b. */
async function nineRows(properties = {}) {
  const lake = await Lake.create({
    columns: { id: 'int', part: 'string' },
    partitionBy: ['part'],
    properties,
  });
  for (const [first, part] of [
    [1, 'a'],
    [4, 'a'],
    [7, 'b'],
  ] as const)
    await lake.append([first, part], [first + 1, part], [first + 2, part]);
  return lake;
}

async function rowTracking(properties, hiddenColumns = {}) {
  const lake = await Lake.create({ properties });
  const { metadata, protocol } = await lake.snapshot();
  const writerFeatures = [...(protocol.writerFeatures ?? []), 'rowTracking', 'domainMetadata'];
  const configuration = { ...properties, 'delta.enableRowTracking': 'true', ...hiddenColumns };
  await lake.commit({
    operation: 'SET TBLPROPERTIES',
    protocol: { ...protocol, minWriterVersion: 7, writerFeatures },
    metadata: { ...metadata, configuration },
  });
  await lake.append([3], [4], [5]);
  return lake;
}

function dataFilesRead(lake) {
  const get = vi.spyOn(lake.store, 'get');
  return () => new Set(get.mock.calls.map(([key]) => String(key)).filter((key) => key.startsWith('part=')));
}

describe.each(WAYS)('a delete by %s', (_, properties) => {
  it('drops a partition without reading it, and reads only the files that statistics leave', async () => {
    const lake = await nineRows(properties);
    const read = dataFilesRead(lake);
    expect(await remove(lake, "part = 'b' or id = 5")).toEqual({
      version: 4,
      rowsDeleted: 4,
      filesRemoved: 1,
      filesChanged: 1,
      filesSkipped: 1,
      filesRead: 1,
    });
    expect([...read()]).toEqual([expect.stringContaining('part=a/part-v1-')]);
    expect(await lake.ids()).toEqual([1, 2, 3, 4, 6]);
    expect((await lake.files()).some((file) => file.deletionVector)).toBe(properties === VECTORS);
  });

  it('drops a file once its last row is gone, and commits nothing when no row is left to match', async () => {
    const lake = await nineRows(properties);
    await remove(lake, 'id = 2');
    expect(await remove(lake, 'id = 2')).toMatchObject({ version: 4, rowsDeleted: 0 });
    expect(await remove(lake, 'id < 4')).toMatchObject({ rowsDeleted: 2, filesRemoved: 1, filesChanged: 0 });
    expect((await lake.snapshot()).txns.get(DELETED_ROWS)).toBe(3n);
  });

  it('writes nothing in a dry run', async () => {
    const lake = await nineRows(properties);
    const keys = await lake.keys();
    expect(await remove(lake, 'id > 5', { dryRun: true })).toMatchObject({ version: 3, rowsDeleted: 4 });
    expect([await lake.keys(), (await lake.snapshot()).version]).toEqual([keys, 3]);
  });

  it('is not stopped by a row that an earlier delete took out', async () => {
    const lake = await nineRows(properties);
    await expect(remove(lake, '6 div (id - 2) = 6')).rejects.toMatchObject({ kind: 'usage' });
    await remove(lake, 'id = 2');
    await remove(lake, '6 div (id - 2) = 6');
    expect(await lake.ids()).toEqual([1, 4, 5, 6, 7, 8, 9]);
  });

  it.each([
    ['another delete in the same file', (lake) => remove(lake, 'id = 1'), [3, 4, 6, 7, 8, 9]],
    ['the same delete', (lake) => remove(lake, 'id in (2, 5)'), [1, 3, 4, 6, 7, 8, 9]],
    ['OPTIMIZE', (lake) => lake.optimize(), [1, 3, 4, 6, 7, 8, 9]],
    ['a VACUUM that takes its uploads', (lake) => lake.vacuum(), [1, 3, 4, 6, 7, 8, 9]],
    ['a new property', (lake) => changeProperties(lake.table, { team: 'x' }), [1, 3, 4, 6, 7, 8, 9]],
  ])('plans again after %s', async (_name, meanwhile, left) => {
    const lake = await nineRows(properties);
    await remove(
      lake,
      'id in (2, 5)',
      {},
      lake.pausedBeforeCommit(() => meanwhile(lake)),
    );
    expect(await lake.ids()).toEqual(left);
    expect((await lake.snapshot()).txns.get(DELETED_ROWS)).toBe(BigInt(9 - left.length));
  });

  it('neither reads nor copies again the files that the winner left alone', async () => {
    const lake = await nineRows(properties);
    const dataFiles = async () => (await lake.keys()).filter((key) => key.endsWith('.parquet'));
    let keys: string[] = [];
    const table = lake.pausedBeforeCommit(async () => {
      await remove(lake, "part = 'b'");
      keys = await dataFiles();
    });
    expect(await remove(lake, 'id % 3 = 2', {}, table)).toMatchObject({ rowsDeleted: 2, filesRead: 3 });
    expect([await dataFiles(), await lake.ids()]).toEqual([keys, [1, 3, 4, 6]]);
  });

  it.each([
    ['WriteSerializable', [2]],
    ['Serializable', []],
  ])('orders a concurrent append by the level %s', async (level, left) => {
    const lake = await nineRows({ ...properties, 'delta.isolationLevel': level });
    await remove(
      lake,
      'id < 100',
      {},
      lake.pausedBeforeCommit(() => lake.append([2, 'c'])),
    );
    expect(await lake.ids()).toEqual(left);
  });

  it('keeps the ids of the rows that stay', async () => {
    const lake = await rowTracking(properties, {
      'delta.rowTracking.materializedRowIdColumnName': '_id',
      'delta.rowTracking.materializedRowCommitVersionColumnName': '_version',
    });
    const rows = async () => (await lake.rows({ columns: ['id', '_id', '_version'] })).sort();
    const before = await rows();
    await remove(lake, 'id = 4');
    expect(await rows()).toEqual(before.filter(([id]) => id !== 4));
    const [newest] = await all(lake.table.history());
    expect(newest.commitInfo.tags).toEqual({ 'delta.rowTracking.preserved': 'true' });
  });
});

describe('a delete', () => {
  it('is refused on an append-only table', async () => {
    const lake = await nineRows({ 'delta.appendOnly': 'true' });
    await expect(remove(lake, 'id = 1')).rejects.toMatchObject({ kind: 'stop', code: 'append_only' });
    expect(await lake.keys()).toHaveLength(3);
  });

  it('does not copy rows whose ids it has nowhere to keep', async () => {
    await expect(remove(await rowTracking({}), 'id = 4')).rejects.toThrow('rowTracking');
  });

  it.each([
    ['landed', true],
    ['did not land', false],
  ])('reports its rows when log clean-up hides that its commit %s', async (_, lands) => {
    const lake = await nineRows();
    const table = lake.open();
    const commit = table.commit.bind(table);
    vi.spyOn(table, 'commit').mockImplementationOnce(async (snapshot, change) => {
      if (lands) await commit(snapshot, change);
      return { kind: 'unknown', snapshot: await lake.snapshot() };
    });
    expect(await remove(lake, 'id > 5', {}, table)).toMatchObject({
      version: 4,
      rowsDeleted: 4,
      filesRemoved: 1,
      filesChanged: 1,
    });
  });

  it('names a file that is missing, and changes nothing', async () => {
    const lake = await nineRows();
    await lake.store.delete((await lake.keys()).slice(-1));
    await expect(remove(lake, 'id % 2 = 0')).rejects.toMatchObject({ code: 'missing_file' });
    expect((await lake.snapshot()).version).toBe(3);
  });

  it('does not trust a maximum that another engine has cut', async () => {
    const lake = await Lake.create({ columns: { at: 'timestamp', name: 'string', rate: 'double' } });
    const maxValues = { at: '2026-03-01T06:07:08.009Z', name: 'a'.repeat(32), rate: 1 };
    const file = { partitionValues: {}, stats: JSON.stringify({ numRecords: 2, maxValues }) };
    const snapshot = await lake.snapshot();
    const coverage = (where) => new RowCondition({ where }, snapshot).coverageOf(file);
    const hidden = ["at > '2026-03-01 06:07:08.0095'", `name = '${'a'.repeat(32)}z'`, 'rate > 2'];
    expect(hidden.map(coverage)).toEqual(['some', 'some', 'some']);
    expect(["at > '2026-03-01 06:07:09'", "name = 'b'"].map(coverage)).toEqual(['none', 'none']);
  });

  it('takes out exactly the rows that the condition is true of, whatever statistics say', async () => {
    const columns = { n: 'int', s: 'string', d: 'date', box: 'struct<n: int>', p: 'int' };
    const fields = fieldsOf(columns);
    const small = fc.option(fc.integer({ min: 0, max: 4 }), { freq: 4 });
    const row = fc.tuple(
      small,
      fc.constantFrom('2', '10', '3', null),
      small,
      fc.option(fc.tuple(small)),
      small,
    );
    const number = fc.constantFrom('0', '2', '2.5', '3', "'2'", 'null', 'p', 'p + 1');
    const operator = fc.constantFrom('=', '<>', '<', '<=', '>', '>=', '<=>');
    const column = fc.constantFrom('n', 'box.n', 'P', 'n + 1');
    const spaced = (...parts) =>
      fc
        .tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part)))
        .map((words) => words.join(' '));
    const { condition } = fc.letrec((tie) => ({
      condition: fc.oneof(
        { maxDepth: 3 },
        spaced(column, operator, number),
        spaced(number, operator, column),
        spaced('s', operator, fc.constantFrom("'2'", "'10'", '3', '10')),
        spaced('d', operator, fc.constantFrom("'1970-01-03'", "timestamp '1970-01-02 12:00:00'")),
        spaced(column, 'in (', number, ',', number, ')'),
        spaced(column, 'between', number, 'and', number),
        spaced(fc.constantFrom('n', 's', 'box', 'box.n', 'p'), fc.constantFrom('is null', 'is not null')),
        spaced('not (', tie('condition'), ')'),
        spaced('(', tie('condition'), fc.constantFrom(') and (', ') or ('), tie('condition'), ')'),
      ),
    }));
    const files = fc.array(fc.array(row, { minLength: 1, maxLength: 6 }), { minLength: 1, maxLength: 2 });
    const conditions = fc.array(condition, { minLength: 6, maxLength: 6 });
    const property = fc.asyncProperty(
      files,
      conditions,
      fc.constantFrom(...WAYS),
      async (batches, wheres, [, properties]) => {
        const lake = await Lake.create({
          columns,
          partitionBy: wheres[0].length % 2 ? ['p'] : [],
          properties,
        });
        for (const batch of batches) await lake.append(...batch);
        const rows = batches.flat();
        const whole = {
          fields,
          columns: fields.map(({ type }, index) =>
            columnFromValues(
              type,
              rows.map((each) => each[index]),
            ),
          ),
          length: rows.length,
        };
        const staying = (where) => {
          const mask = compilePredicate(where, fields, { timeZone: 'UTC' }).test(whole);
          return rows.filter((_, index) => !mask[index]);
        };
        for (const where of wheres) {
          const { rowsDeleted } = await remove(lake, where, { dryRun: true });
          expect(rowsDeleted, where).toBe(rows.length - staying(where).length);
        }
        await remove(lake, wheres[0]);
        const lines = (values) => values.map((each) => JSON.stringify(each)).sort();
        expect(lines(await lake.rows())).toEqual(lines(staying(wheres[0])));
      },
    );
    await fc.assert(property, { seed: 8, numRuns: 60 });
  });
});

describe('a deletion with replacements', () => {
  async function planOn(lake, where, rows) {
    const context = {
      ...lake.context,
      store: lake.store,
      retry: lake.table.retry,
      compression: 'snappy',
    };
    const { adds } = await lake.stage(rows);
    return (await new Deletion(context, { where }).plan(await lake.snapshot(), adds)).change;
  }

  it('swaps the rows in one commit', async () => {
    const lake = await nineRows();
    await lake.apply({ operation: 'WRITE', ...(await planOn(lake, 'id >= 6', [[60, 'a']])) });
    expect(await lake.ids()).toEqual([1, 2, 3, 4, 5, 60]);
    expect((await readCommitFiles(lake.store, 4)).removes).toHaveLength(2);
  });

  it.each([
    ['id >= 6', [5, 'b']],
    ['id >= 6', [null, 'b']],
    ["part = 'b'", [7, 'a']],
  ])('refuses a new row of which %s is not true: %j', async (where, row) => {
    const plan = planOn(await nineRows(), where, [[8, 'b'], row]);
    await expect(plan).rejects.toMatchObject({ code: 'rows_outside_condition' });
  });
});
