/** Spark with Delta as the judge: of Weir's own tables, and of Weir's work on tables that Spark made. */
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { catchUp, pipelineOf, weir } from '../ingest/pipelines.ts';
import { startSparkSql } from '../interop/spark.ts';
import { describeWith, produce } from '../support/index.ts';

const AT = '2026-03-01T06:07:08.009';
const row = (id) => ({ id, name: `n${id}`, at: AT });
const logFiles = (location) => readdirSync(join(location, '_delta_log')).sort();

function commitInfos(location) {
  return logFiles(location)
    .filter((name) => /^\d+\.json$/.test(name))
    .map(
      (name) =>
        JSON.parse(readFileSync(join(location, '_delta_log', name), 'utf8').split('\n')[0]).commitInfo,
    );
}

/** Leaves Weir's newest checkpoint as the only record of what came before it. */
function dropLogBeforeCheckpoint(location) {
  const version = Number.parseInt(
    logFiles(location).findLast((name) => /^\d+\.checkpoint\.parquet$/.test(name)),
    10,
  );
  expect(commitInfos(location)[version].engineInfo).toBe('Weir');
  for (const name of logFiles(location))
    if (Number.parseInt(name, 10) < version || name.endsWith('.crc'))
      rmSync(join(location, '_delta_log', name));
}

describeWith(['kafka'], 'Spark', () => {
  let sql;
  beforeAll(async () => {
    sql = await startSparkSql();
  });

  it("reads Weir's table and dead letters, from a checkpoint alone", async () => {
    const days = ['north dock', 'a/b', '7%', 'x+y', null];
    const values = days.map((day, id) => ({
      id,
      day,
      at: `${AT}750Z`,
      amount: 4.25,
      device: { tags: ['é'] },
    }));
    const columns = {
      id: 'long',
      day: 'string',
      at: 'timestamp',
      amount: 'decimal(12,2)',
      device: 'struct<tags: array<string>>',
    };
    const pipeline = await pipelineOf([...values, '{'], {
      table: { columns, partitionBy: ['day'], properties: { 'delta.checkpointInterval': '1' } },
    });
    await catchUp([pipeline]);
    dropLogBeforeCheckpoint(pipeline.location);
    const read = await sql(
      `select id, day, amount, device from delta.\`${pipeline.location}\` where at > timestamp'${AT}500Z' order by id`,
    );
    expect(read).toEqual(values.map(({ at, day, ...rest }) => ({ ...rest, day: day ?? undefined })));
    expect(await sql(`select string(value) v from delta.\`${pipeline.location}/_dead_letters\``)).toEqual([
      { v: '{' },
    ]);
  });

  it("reads a keyed table's deletion vectors and change data, also once it is compacted", async () => {
    const pipeline = await pipelineOf([], {
      source: { startFrom: 'earliest' },
      table: {
        columns: { id: 'long', day: 'string', name: 'string' },
        partitionBy: ['day'],
        properties: { 'delta.enableChangeDataFeed': 'true', 'delta.checkpointInterval': '1' },
      },
      write: { mode: 'upsert', key: ['id'] },
    });
    const { location } = pipeline;
    const t = `delta.\`${location}\``;
    const put = (id, day, name) => ({ key: JSON.stringify({ id }), value: { id, day, name } });
    const tombstone = (id) => ({ key: JSON.stringify({ id }), value: null });
    const ingest = async (...records) => {
      await produce(pipeline.topic, records);
      await catchUp([pipeline]);
    };
    const read = async (query) => (await sql(query)).map((each) => Object.values(each).join(' '));

    await ingest(...[1, 2, 3, 4, 5, 6].map((id) => put(id, 'a/b', 'old')));
    await ingest(put(1, 'a/b', 'new'), put(2, 'c d', 'moved'), tombstone(3), put(7, 'c d', 'new'));
    await ingest(put(4, 'a/b', 'new'), tombstone(7));
    await weir(['table', 'delete', location, '--where', 'id in (1, 5)']);
    expect(readdirSync(location).join()).toMatch(/_change_data.*deletion_vector/);

    const expectRowsAndChanges = async () => {
      expect(await read(`select id, day, name from ${t} order by id`)).toEqual([
        '2 c d moved',
        '4 a/b new',
        '6 a/b old',
      ]);
      // Spark answers this from the log alone, where the statistics allow it.
      expect(await read(`select count(*), min(id), max(id) from ${t}`)).toEqual(['3 2 6']);
      const changes = await read(
        `select dense_rank() over (order by _commit_version) step, id, _change_type, day, name
         from table_changes('${t}', 0) order by step, id, _change_type desc`,
      );
      expect(changes).toEqual([
        ...[1, 2, 3, 4, 5, 6].map((id) => `1 ${id} insert a/b old`),
        '2 1 update_preimage a/b old',
        '2 1 update_postimage a/b new',
        '2 2 update_preimage a/b old',
        '2 2 update_postimage c d moved',
        '2 3 delete a/b old',
        '2 7 insert c d new',
        '3 4 update_preimage a/b old',
        '3 4 update_postimage a/b new',
        '3 7 delete c d new',
        '4 1 delete a/b new',
        '4 5 delete a/b old',
      ]);
    };
    await expectRowsAndChanges();
    await weir(['table', 'optimize', location]);
    await expectRowsAndChanges();
  });

  it('finds the rules of every feature kept after Weir appends to, compacts and checkpoints its table', async () => {
    const pipeline = await pipelineOf([row(4), row(5)], { source: { startFrom: 'earliest' } });
    const { location } = pipeline;
    const t = `delta.\`${location}\``;
    await sql(`create table ${t} (id long, old string, at timestamp_ntz) using delta tblproperties (
      'delta.columnMapping.mode' = 'name', 'delta.enableDeletionVectors' = 'true',
      'delta.enableChangeDataFeed' = 'true', 'delta.enableInCommitTimestamps' = 'true',
      'delta.enableRowTracking' = 'true', 'delta.checkpointPolicy' = 'v2', 'delta.checkpointInterval' = '1')`);
    await sql(`insert into ${t} select id, 'n' || id, timestamp_ntz'${AT}' from range(0, 4, 1, 1)`);
    await sql(`alter table ${t} rename column old to name`);
    const [{ version: deleted }] = await sql(`delete from ${t} where id = 1`).then(() =>
      sql(`describe history ${t} limit 1`),
    );
    expect(readdirSync(location, { recursive: true }).join()).toContain('deletion_vector');
    expect(logFiles(location)).toContain('_sidecars');

    await catchUp([pipeline]);
    const tracked = `select *, _metadata.row_id, _metadata.row_commit_version from ${t} order by id`;
    const before = await sql(tracked);
    expect(before).toMatchObject([0, 2, 3, 4, 5].map((id) => ({ ...row(id), row_id: id })));

    await weir(['table', 'optimize', location]);
    expect(await sql(tracked)).toEqual(before);
    expect(await sql(`describe detail ${t}`)).toMatchObject([{ numFiles: 1 }]);
    const changes = await sql(
      `select id, _change_type from table_changes('${t}', ${deleted + 1}) order by id`,
    );
    expect(changes).toEqual([4, 5].map((id) => ({ id, _change_type: 'insert' })));
    const infos = commitInfos(location);
    expect(infos.at(-1)).toMatchObject({
      operation: 'OPTIMIZE',
      tags: { 'delta.rowTracking.preserved': 'true' },
    });
    expect(infos.every((info, i) => info.inCommitTimestamp > (infos[i - 1]?.inCommitTimestamp ?? 0))).toBe(
      true,
    );

    // The next row id comes from the domain metadata, which only Weir's checkpoint now holds.
    dropLogBeforeCheckpoint(location);
    await sql('FORGET');
    await sql(`insert into ${t} values (6, 'n6', timestamp_ntz'${AT}')`);
    expect(await sql(tracked)).toEqual([...before, expect.objectContaining({ ...row(6), row_id: 11 })]);
  });
});
