import { join } from 'node:path';
import { Deletion, deleteRows } from '@weir/maintenance';
import { openStore } from '@weir/store';
import { expect, it } from 'vitest';
import { Lake } from '../../libs/maintenance/test/lake.ts';
import { describeWith, runPython, runWeir, tempFolder } from '../support/index.ts';

const FEED = { 'delta.enableChangeDataFeed': 'true' };
const VECTORS = { 'delta.enableDeletionVectors': 'true' };

describeWith(['python'], 'a delete, as other engines read it', () => {
  it('leaves the right rows and change data', async () => {
    const kinds = {
      plain: {},
      vectors: VECTORS,
      mapped: { 'delta.columnMapping.mode': 'name' },
      mappedVectors: { ...VECTORS, 'delta.columnMapping.mode': 'name' },
      feed: FEED,
      feedVectors: { ...FEED, ...VECTORS },
    };
    const folder = tempFolder();
    for (const [name, properties] of Object.entries(kinds)) {
      const shape = { columns: { id: 'int', part: 'string' }, partitionBy: ['part'], properties };
      const lake = await Lake.create({ ...shape, store: openStore(join(folder, name)) });
      await lake.append(...[1, 2, 3, 4].map((id) => [id, 'a/b']), [5, 'b'], [6, null], [7, 'c']);
      for (const where of ["id = 2 or part = 'b'", 'part is null'])
        await deleteRows(lake.table, { ...lake.context, where });
      const context = {
        ...lake.context,
        store: lake.store,
        retry: lake.table.retry,
        compression: 'snappy',
      };
      const { adds } = await lake.stage([[40, 'c']]);
      const { change } = await new Deletion(context, { where: 'id > 3' }).plan(await lake.snapshot(), adds);
      await lake.apply({ operation: 'WRITE', ...change });
    }
    const { rows, changes } = await runPython(
      `import os, deltalake, pyarrow as pa
def changes(name):
    feed = pa.table(deltalake.DeltaTable(f"{input}/{name}").load_cdf(starting_version=2)).to_pylist()
    return sorted([row["_commit_version"], row["id"], row["part"], row["_change_type"]] for row in feed)
result = {
    "rows": {f"{name} {engine}": read_table(f"{input}/{name}", engine, "select id from t order by id")["id"].to_pylist()
             for name in os.listdir(input) for engine in ["delta-rs", "duckdb"]},
    "changes": [changes("feed"), changes("feedVectors")],
}`,
      folder,
    );
    expect(Object.keys(rows)).toHaveLength(12);
    for (const [reading, ids] of Object.entries(rows)) expect(ids, reading).toEqual([1, 3, 40]);
    const feed = [
      [2, 2, 'a/b', 'delete'],
      [2, 5, 'b', 'delete'],
      [3, 6, null, 'delete'],
      [4, 4, 'a/b', 'delete'],
      [4, 7, 'c', 'delete'],
      [4, 40, 'c', 'insert'],
    ];
    expect(changes).toEqual([feed, feed]);
  });

  it('works from the command line on a table of delta-rs that has a constraint', async () => {
    const location = tempFolder();
    await runPython(
      `import deltalake, pyarrow as pa
deltalake.write_deltalake(input, pa.table({"id": [2**53, 2**53 + 1, 3], "part": ["a", "a", "b"]}), partition_by="part")
deltalake.DeltaTable(input).alter.add_constraint({"positive": "id > 0"})`,
      location,
    );
    const weir = (...args) => runWeir(['table', 'delete', location, '--where', ...args]);
    const where = "id = 9007199254740993 or part = 'b'";
    expect(JSON.parse((await weir(where, '--dry-run', '--json')).stdout)).toMatchObject({
      version: 1,
      rowsDeleted: 2,
      dryRun: true,
    });
    expect(await weir('idd = 1')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Did you mean id?'),
    });
    expect(await weir(where)).toMatchObject({
      code: 0,
      stdout: 'Deleted 2 rows: all of 1 file and part of 1 file. The table is at version 2.\n',
    });
    expect(await new Lake(openStore(location)).rows()).toEqual([[9007199254740992n, 'a']]);
  });
});
