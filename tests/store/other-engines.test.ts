import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { columnFromValues, nullColumn, partitionValueText } from '@weir/columns';
import { encodeParquet } from '@weir/parquet';
import { systemClock } from '@weir/runtime';
import { openStore } from '@weir/store';
import { partitionFolder, pathOfKey } from '@weir/table';
import { expect, test } from 'vitest';
import { removeOf } from '../../libs/delta/src/actions.ts';
import { fileLayout } from '../../libs/delta/src/schema/column-mapping.ts';
import { collect, commitNow, define, keysOf, openTable } from '../../libs/delta/test/tables.ts';
import {
  describeWith,
  ENGINES,
  readTable,
  runPython,
  s3Endpoint,
  s3Location,
  tempFolder,
} from '../support/index.ts';

const shared = fileURLToPath(new URL('../../../shared/delta-tables/tables', import.meta.url));
const open = (location, s3 = undefined) => openTable(openStore(location, { s3 }), { clock: systemClock });

/** Appends one row. Values are by position, and the columns that they do not reach are null. */
async function appendRow(table, values, more = {}) {
  const { fields, partitionColumns } = fileLayout((await table.load()).metadata);
  const valueFor = (field) => values[fields.indexOf(field)] ?? null;
  const stored = fields.filter(({ name }) => !partitionColumns.includes(name));
  const partitions = fields.filter((field) => !stored.includes(field));
  const partitionValues = Object.fromEntries(
    partitions.map((field) => [field.name, partitionValueText(field.type, valueFor(field))]),
  );
  const columns = stored.map((field) =>
    valueFor(field) === null ? nullColumn(field.type, 1) : columnFromValues(field.type, [valueFor(field)]),
  );
  const bytes = encodeParquet({ fields: stored, columns, length: 1 }, 'snappy');
  const key = `${partitionFolder(partitionColumns, partitionValues)}${crypto.randomUUID()}.parquet`;
  await table.store.put(key, bytes);
  const add = {
    path: pathOfKey(key),
    partitionValues,
    size: bytes.length,
    modificationTime: 0,
    dataChange: true,
    stats: '{"numRecords":1}',
  };
  return commitNow(table, { operation: 'WRITE', adds: [add], ...more });
}

/** Leaves the newest checkpoint as the only record of what came before it. */
async function dropLogBefore(table, version) {
  const keys = await keysOf(table.store);
  await table.store.delete(keys.filter((key) => Number(/^_delta_log\/(\d{20})\./.exec(key)?.[1]) < version));
}

describeWith(['python', 'minio'], "Weir's checkpoints", () => {
  const days = ['north dock', 'a/b', '7%', 'x+y', 'p%20q', null, '', 'null', 'removed'];

  test.each([
    ['a local folder', () => open(tempFolder()), ENGINES],
    ['S3', () => open(s3Location(), { endpoint: s3Endpoint() }), ['delta-rs']],
  ])('in %s give other engines the rows, awkward partitions and txn values', async (_, openNew, engines) => {
    const table = openNew();
    await commitNow(table, { operation: 'CREATE TABLE', ...define() });
    for (const [id, day] of days.entries())
      await appendRow(table, [BigInt(id), day], { txns: new Map([['offset', 2n ** 53n + BigInt(id + 1)]]) });
    const files = await collect((await table.load()).liveFiles());
    const removed = files.find((add) => add.partitionValues.day === 'removed');
    await commitNow(table, {
      operation: 'DELETE',
      removes: [removeOf(removed, { nowMs: Date.now(), dataChange: true })],
    });
    await dropLogBefore(table, 10);

    const script = `
      from deltalake import DeltaTable
      location = input['location']
      result = {
        'rows': [read_table(location, engine, 'select id, day from t order by id').to_pylist() for engine in input['engines']],
        'offset': DeltaTable(location, storage_options=storage_options(location)).transaction_version('offset'),
      }`;
    const rows = days.slice(0, -1).map((day, id) => ({ id, day: day || null }));
    expect(await runPython(script, { location: table.store.location, engines })).toEqual({
      rows: engines.map(() => rows),
      offset: 2n ** 53n + 9n,
    });
  });

  test('with typed statistics only are read by delta-rs', async () => {
    const table = open(tempFolder());
    const properties = {
      'delta.checkpointInterval': '1',
      'delta.checkpoint.writeStatsAsJson': 'false',
      'delta.checkpoint.writeStatsAsStruct': 'true',
    };
    await commitNow(table, { operation: 'CREATE TABLE', ...define(properties) });
    await appendRow(table, [7n, 'mon']);
    await dropLogBefore(table, 1);
    expect(await readTable(table.store.location)).toEqual([{ id: 7, day: 'mon' }]);
  });
});

describeWith(['python'], "other engines' tables", () => {
  test("delta-rs deletes, optimizes and checkpoints between Weir's commits, and its RESTORE is noticed", async () => {
    const table = open(tempFolder());
    const { location } = table.store;
    await commitNow(table, { operation: 'CREATE TABLE', ...define() });
    for (const id of [1n, 2n, 3n])
      await appendRow(table, [id, 'late night'], { txns: new Map([['offset', id]]) });
    const opened = 'from deltalake import DeltaTable\nt = DeltaTable(input)\n';
    await runPython(
      `${opened}t.delete('id = 2')\nt.optimize.compact()\nt.create_checkpoint()\nresult = 0`,
      location,
    );
    const { snapshot } = await appendRow(table, [4n, 'mon']);
    expect(snapshot.txns).toEqual(new Map([['offset', 3n]]));
    expect(await collect(snapshot.liveFiles())).toHaveLength(2);
    expect(await readTable(location, 'delta-rs', 'select id from t order by id')).toEqual([
      { id: 1 },
      { id: 3 },
      { id: 4 },
    ]);
    await runPython(`${opened}t.restore(1)\nresult = 0`, location);
    expect((await table.load()).foreignRestoreVersion).toBe(snapshot.version + 1);
  });

  test.skipIf(!existsSync(shared))('keep their rows when Weir appends to and checkpoints them', async () => {
    const rowsBefore = {
      cdc_ict_table: 2,
      'data-reader-timestamp_ntz': 9,
      'dv-partitioned-with-checkpoint': 35,
      'dv-with-columnmapping': 35,
      'table-with-columnmapping-mode-id': 6,
      'table-with-columnmapping-mode-name': 6,
      'type-widening': 2,
      'v1-single-part-struct-stats-only': 5,
      'v2-checkpoint-json': 10,
      'v2-checkpoint-parquet': 10,
    };
    const expected = {};
    const scratch = tempFolder();
    for (const [name, rows] of Object.entries(rowsBefore)) {
      cpSync(join(shared, name), join(scratch, name), { recursive: true });
      const table = open(join(scratch, name));
      expected[name] = rows;
      let snapshot = await table.load();
      while (expected[name] === rows || snapshot.segment.checkpoint?.version !== snapshot.version) {
        await appendRow(table, []);
        expected[name]++;
        snapshot = await table.load();
      }
      await dropLogBefore(table, snapshot.version);
    }
    const script = `result = {name: read_table(input['scratch'] + '/' + name, 'duckdb', 'select * from t').num_rows for name in input['names']}`;
    expect(await runPython(script, { scratch, names: Object.keys(rowsBefore) })).toEqual(expected);
  });
});
