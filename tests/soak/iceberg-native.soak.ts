/** Native tables in Iceberg's reference catalog on MinIO, under faults and other engines. The last test reads them all. */
import { openStore } from '@weir/store';
import { beforeAll, expect, it } from 'vitest';
import { placeIn } from '../../libs/iceberg/test/pond.ts';
import { installTrino, startTrino, trinoS3Properties } from '../../tools/stack/trino.ts';
import { installCatalog, startCatalog } from '../iceberg/catalog.ts';
import { pipelineIn } from '../iceberg/every-command.ts';
import { inCatalog, inFolder } from '../iceberg/homes.ts';
import { queryIceberg, readIcebergIds, runPyIceberg } from '../iceberg/judge.ts';
import { runInSpark } from '../iceberg/spark.ts';
import { LAYOUTS, raceMergers } from '../iceberg/ten-mergers.ts';
import { runChaos } from '../ingest/chaos.ts';
import { appendUnderKills } from '../store/many-writers.ts';
import { cleanUpLater } from '../support/clean-up.ts';
import { describeWith, eventually, runPython, s3Endpoint, startWeir, tempFolder } from '../support/index.ts';

const seed = Number(process.env.SEED ?? Date.now() % 1_000_000);
const rounds = Number(process.env.ROUNDS ?? 2);

const TOTALS = 'count(*) as n, count(distinct id) as ids, cast(sum(id) as bigint) as total';
const totalsOf = (ids) => ({ n: ids.length, ids: ids.length, total: ids.reduce((sum, id) => sum + id, 0) });
const range = (from, count) => Array.from({ length: count }, (_, at) => from + at);
const storeAt = (location) => openStore(location, { s3: { endpoint: s3Endpoint() } });

describeWith(['kafka', 'minio', 'python'], 'native Iceberg tables', () => {
  let uri;
  let home;
  /** What every engine must find, by a table's name and a condition. */
  const results = [];
  beforeAll(async () => {
    uri = await startCatalog(await installCatalog(), { onMinio: true });
    home = inCatalog(uri);
  });

  /** The rows that each statement gives. */
  const spark = async (statements) =>
    runPython(
      'import os, pyarrow.parquet\nresult = [pyarrow.parquet.read_table(each).to_pylist() if os.path.exists(each) else None for each in input]',
      await runInSpark(statements, uri, s3Endpoint()),
    );

  it(`keep every record once under round after round of faults (SEED=${seed})`, async () => {
    const table = home.newTable();
    const store = {
      table,
      settings: (endpoint) => ({ s3: { endpoint } }),
      readIds: () => readIcebergIds(table),
    };
    const { rows } = await runChaos({ seed, rounds, store });
    results.push({ name: table.name, ...totalsOf(rows) });
  });

  it.each(['in the catalog', 'in a folder'])(
    'lose nothing to ten ingesters that are killed in turn, %s',
    async (where) => {
      const table = (where === 'in a folder' ? inFolder() : home).newTable();
      const site = { table, storage: {}, readIds: () => readIcebergIds(table) };
      console.log(where, await appendUnderKills(site, { writers: 10, kills: 5 }));
      if (table.name) results.push({ name: table.name, ...totalsOf((await site.readIds()).rows) });
    },
  );

  it.each(Object.keys(LAYOUTS))('take ten mergers with default settings, into %s', async (layout) => {
    const { table, ids, ...races } = await raceMergers(home, layout, { rowsEach: 400, rounds: 2 });
    console.log(layout, races);
    expect(races.compactions).toBeGreaterThan(0);
    results.push({ name: table.name, ...totalsOf(ids) });
  });

  it("lose nothing beside Spark's rewrite_data_files and expire_snapshots", async () => {
    // Spark's four quick retries are too few beside a commit every second.
    const table = { columns: { id: 'long', round: 'int' }, properties: { 'commit.retry.num-retries': 20 } };
    const common = { table, flush: { interval: '1s' } };
    const [log, keyed] = [
      await pipelineIn(home, common),
      await pipelineIn(home, { ...common, write: { mode: 'upsert', key: 'id', orderBy: 'round' } }),
    ];
    let round = 0;
    const burst = async () => {
      round++;
      await log.send(...range(20 * (round - 1), 20).map((id) => ({ id, round })));
      // Every tenth round changes older rows, which leaves Spark time for a rewrite that meets no new delete.
      await keyed.send(
        ...[...range(20 * (round - 1), 20), ...(round % 10 === 0 ? range(round, 5) : [])].map((id) => ({
          id,
          round,
        })),
      );
    };
    await burst();
    for (const each of [log, keyed]) await each.ingest();
    const ingesters = [log, keyed].map(({ config }) => startWeir(['ingest', '-c', config()]));
    const calls = [log, keyed].flatMap(({ table: { name } }) => [
      `call rest.system.rewrite_data_files(table => '${name}', options => map('rewrite-all', 'true', 'partial-progress.enabled', 'true'))`,
      `call rest.system.expire_snapshots(table => '${name}', older_than => timestamp '2100-01-01 00:00:00', retain_last => 1)`,
    ]);
    let isOver = false;
    const maintained = spark([...calls, ...calls, ...calls]).finally(() => {
      isOver = true;
    });
    maintained.catch(() => {});
    while (!isOver && round < 2000)
      await burst().then(() => new Promise((resolve) => setTimeout(resolve, 700)));
    const replies = (await maintained).map(
      ([row]) => row.rewritten_data_files_count ?? row.deleted_data_files_count,
    );
    console.log('Files that Spark rewrote and deleted, in turn:', replies.join(' '), `in ${round} rounds`);
    for (const call of calls.keys())
      expect(replies.filter((_, at) => at % calls.length === call).some(Boolean)).toBe(true);

    for (const exit of await Promise.all(ingesters.map((each) => each.stop())))
      expect(exit.code, exit.stderr).toBe(0);
    for (const each of [log, keyed]) {
      await each.ingest();
      await each.weir('verify');
      results.push({ name: each.table.name, ...totalsOf(range(0, 20 * round)) });
    }
  });

  it('go on from what Spark made, in format versions 2 and 3, and stop at its CREATE OR REPLACE', async () => {
    const settings = { source: { startFrom: 'earliest' }, write: { mode: 'upsert', key: 'id' } };
    const pipelines = [await pipelineIn(home, settings), await pipelineIn(home, settings)];
    const names = pipelines.map(({ table }) => `rest.${table.name}`);
    const rows = (from) =>
      `select cast(id as int), concat('s', id % 3), timestamp '2026-03-01 23:00:00' + make_interval(0, 0, 0, 0, id % 3), cast(id as decimal(9,2)), map('k', array(id)) from range(${from}, ${from + 50})`;
    await spark([
      'create namespace if not exists rest.lake',
      ...names.flatMap((name, at) => [
        `create table ${name} (id int not null, shop string, ts timestamp, amount decimal(9,2), more map<string, array<bigint>>) using iceberg partitioned by (days(ts)) tblproperties ('format-version' = '${2 + at}', 'write.delete.mode' = 'merge-on-read', 'write.delete.granularity' = 'partition')`,
        `alter table ${name} write ordered by id`,
        `insert into ${name} ${rows(0)}`,
        `alter table ${name} add partition field bucket(2, id)`,
        `alter table ${name} add partition field truncate(1, shop)`,
        `alter table ${name} alter column id type bigint`,
        `insert into ${name} ${rows(50)}`,
        `delete from ${name} where id % 10 = 3`,
      ]),
    ]);
    const kept = range(0, 101).filter((id) => id % 10 !== 3 && id !== 60);
    for (const { table, send, ingest, weir } of pipelines) {
      if (table === pipelines[0].table)
        await placeIn(uri, { storeAt, name: table.name })
          .foreign()
          .deleteWhereEqual(['id'], [[60n], [61n]]);
      else await weir('table', 'delete', '--where', 'id in (60, 61)');
      await send(
        ...[1, 61, 71, 100].map((id) => ({
          id,
          shop: 'new',
          ts: '2026-03-05T00:00:00Z',
          amount: 0.5,
          more: { a: [1] },
        })),
      );
      await ingest();
    }
    const look = names.map(
      (name) =>
        `select ${TOTALS}, count_if(shop = 'new') as changed, cast(sum(more['k'][0]) as bigint) as old from ${name}`,
    );
    const expected = [{ ...totalsOf(kept), changed: 4, old: totalsOf(kept).total - 233 }];
    const rowIds = `select count(distinct _row_id) as n, max(if(id = 2, _row_id, null)) as second from ${names[1]}`;
    const before = await spark([...look, rowIds]);
    expect(before).toEqual([expected, expected, [{ n: kept.length, second: expect.any(Number) }]]);
    for (const { weir } of pipelines) await weir('table', 'optimize');
    const after = await spark([
      ...look,
      rowIds,
      `create or replace table ${names[1]} using iceberg as select 1L as id`,
    ]);
    expect(after.slice(0, 3)).toEqual(before);
    expect(await pipelines[1].attempt('ingest', '--until-caught-up')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('Another engine restored'),
    });
  });

  it('are read alike by PyIceberg, Spark and Trino, which prune by partitions and bounds', async () => {
    const columns = { id: 'long', ts: 'timestamp', shop: 'string', n: 'int' };
    const { table, send, ingest } = await pipelineIn(home, {
      table: { columns, partitionBy: ['day(ts)', 'bucket(4, id)', 'truncate(3, shop)'] },
    });
    for (const n of [1, 2]) {
      await send(
        ...range(0, 48).map((at) => ({
          id: at % 8,
          ts: `2026-03-0${1 + (at % 3)}T12:00:00Z`,
          shop: at < 24 ? 'a/% b' : 'other',
          n,
        })),
      );
      await ingest();
    }
    // With all files but one gone, only a query that prunes by each of the four can succeed.
    const where = (time) => `id = 5 and ts >= ${time} and shop = 'a/% b' and n = 2`;
    const script = `
table = open_table(input["table"])
wanted = {task.file.file_path for task in table.scan(input["where"]).plan_files()}
others = {task.file.file_path for task in table.scan().plan_files()} - wanted
for path in others:
    table.io.delete(path)
result = [len(wanted), len(others), table.scan(input["where"]).to_arrow()["id"].to_pylist()]`;
    expect(await runPyIceberg(script, { table, where: where("'2026-03-03T00:00:00+00:00'") })).toEqual([
      1,
      expect.any(Number),
      [5],
    ]);

    for (const { name, ...totals } of results)
      expect(await queryIceberg({ name, catalog: { uri } }, `select ${TOTALS} from t`)).toEqual([totals]);
    const queries = [
      ...results.map(({ name }) => `select ${TOTALS} from rest.${name}`),
      `select ${TOTALS} from rest.${table.name} where ${where("timestamp '2026-03-03 00:00:00 UTC'")}`,
    ];
    const expected = [...results.map(({ name: _, ...totals }) => [totals]), [totalsOf([5])]];
    expect(await spark(queries)).toEqual(expected);
    const rest = {
      'connector.name': 'iceberg',
      'iceberg.catalog.type': 'rest',
      'iceberg.rest-catalog.uri': uri,
      ...trinoS3Properties(s3Endpoint()),
    };
    const trino = await startTrino(await installTrino(), tempFolder(), { rest });
    cleanUpLater(trino.stop);
    // It says that it has started before its node has announced the catalog.
    await eventually(() => trino.query(queries[0]));
    for (const [at, query] of queries.entries())
      expect(await trino.query(query), query).toEqual(expected[at]);
    console.log(`${queries.length} tables were read by all three`);
  });
});
