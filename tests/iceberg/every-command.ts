/** Every mode and command, through the command line, on native tables that PyIceberg judges. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createTopic, produce, runWeir, tempFolder, uniqueName, writeConfig } from '../support/index.ts';
import type { Home } from './homes.ts';
import { deadLettersOf, queryIceberg, runPyIceberg } from './judge.ts';

const DAY_MS = 86_400_000;

/** One pipeline, whose settings can change between commands. */
export async function pipelineIn(home: Home, settings) {
  const topic = await createTopic({ partitions: 2 });
  const folder = tempFolder();
  const [name, place] = [uniqueName(), home.newTable()];
  let config;
  const configure = ({ table, source, ...rest }) => {
    config = writeConfig(
      {
        pipelines: [
          { name, source: { topic: topic.name, ...source }, table: { ...place, ...table }, ...rest },
        ],
      },
      folder,
    );
  };
  configure(settings);
  const attempt = (...args) => runWeir([...args, '--json', '-c', config]);
  const weir = async (...args) => {
    const { code, stdout, stderr } = await attempt(...args);
    expect(code, `${args.join(' ')}\n${stderr}${stdout}`).toBe(0);
    return stdout && JSON.parse(stdout);
  };
  const table = home.direct(place);
  return {
    topic,
    table,
    configure,
    attempt,
    weir,
    config: () => config,
    send: (...values) =>
      produce(
        topic,
        values.map((value) => ({ value })),
      ),
    ingest: () => weir('ingest', '--until-caught-up'),
    query: async (sql) => (await queryIceberg(table, sql)).map(Object.values),
    file(text) {
      const path = join(folder, `${uniqueName()}.csv`);
      writeFileSync(path, text);
      return path;
    },
  };
}

export function testAppends(newHome) {
  it('takes appends, dead letters, a replay, a rebuild, alterations, a restore and the sidecar', async () => {
    const home = await newHome();
    const [old, today] = [400, 0].map((days) => new Date(Date.now() - days * DAY_MS).toISOString());
    const table = {
      columns: { id: 'int', ts: 'timestamp', kind: 'string', n: { type: 'int', from: 'n' } },
      partitionBy: ['day(ts)', 'bucket(2, id)'],
    };
    const checks = { positive: 'id > 0' };
    const { weir, attempt, send, ingest, query, configure, ...pipeline } = await pipelineIn(home, {
      table,
      checks,
    });
    const event = (id, ts) => ({ id, ts, kind: `k${id % 2}`, n: id });
    await weir('check');
    await send(event(1, old), event(2, old), event(-3, today), 'not json');
    await ingest();
    const { version } = await weir('table', 'show');
    await send(event(1, old), event(4, today), event(-5, today));
    await ingest();
    await weir('verify');
    await weir('status');
    await weir('offsets', 'show');
    await weir('wait', '--partition', `ts_day=${old.slice(0, 10)}`, '--timeout', '0s');
    expect(
      await attempt('wait', '--partition', `ts_day=${today.slice(0, 10)}`, '--timeout', '0s'),
    ).toMatchObject({ code: 1 });

    await weir('table', 'restore', '--version', String(version));
    expect(await query('select id from t order by id')).toEqual([[1], [2]]);
    await ingest();
    configure({ table });
    await weir('dead-letters', 'replay');
    table.columns.n.from = 'n * 10';
    configure({ table });
    await weir('rebuild', '--from', '2020-01-01', '--to', 'now');
    await weir('verify');
    expect(await query('select n from t order by n')).toEqual([[-50], [-30], [10], [10], [20], [40]]);
    expect(await queryIceberg(deadLettersOf(pipeline.table), 'select value from t')).toEqual([
      { value: Buffer.from('not json') },
    ]);

    const paths = () =>
      runPyIceberg(
        'result = sorted(task.file.file_path for task in open_table(input).scan().plan_files())',
        pipeline.table,
      );
    const before = await paths();
    const columns = {
      id: 'int',
      ts: 'timestamp',
      sort: { type: 'string', from: 'kind' },
      n: { type: 'int', from: 'n * 10' },
    };
    configure({ table: { columns } });
    await weir('table', 'alter', '--type', 'n=long', '--rename', 'kind=sort');
    expect(await paths()).toEqual(before);
    columns.n.type = 'long';
    configure({ table: { columns, expire: { after: '100d', by: 'ts' } } });
    await weir('table', 'alter', '--partition-by', 'month(ts),truncate(1, sort)');
    await send({ ...event(6, today), n: 2 ** 40 });
    await ingest();
    await weir('compact', '--once');
    await weir('table', 'delete', '--where', 'id = -3');
    await weir('table', 'optimize');
    const vacuum = await attempt('table', 'vacuum', '--retain', '0s', '--force');
    expect(vacuum.code, vacuum.stderr).toBe(home.isManaged ? 2 : 0);
    expect(vacuum.stdout + vacuum.stderr).toContain(home.isManaged ? 'S3 Tables' : '.parquet');
    expect(await query('select id, sort, n from t order by id')).toEqual([
      [-5, 'k-1', -50],
      [4, 'k0', 40],
      [6, 'k0', 10 * 2 ** 40],
    ]);
  });
}

export function testUpserts(newHome, formatVersion) {
  it(`takes upserts and deletes, in format version ${formatVersion}`, async () => {
    const table = {
      columns: { id: 'long', seq: 'long' },
      properties: { 'format-version': formatVersion },
      unknownFields: 'ignore',
    };
    const write = { mode: 'upsert', key: 'id', orderBy: 'seq', deleteWhen: 'gone = true' };
    const { weir, send, ingest, query, ...pipeline } = await pipelineIn(await newHome(), { table, write });
    await send(...Array.from({ length: 100 }, (_, id) => ({ id, seq: 1 })));
    await ingest();
    await send({ id: 1, seq: 3 }, { id: 2, seq: 3, gone: true });
    await ingest();
    const { version } = await weir('table', 'show');
    // The delete is remembered, so an older row does not come back.
    await send({ id: 2, seq: 2 }, { id: 3, seq: 2 });
    await ingest();
    const summary = 'select count(*), sum(seq)::int from t';
    expect(await query(summary)).toEqual([[99, 102]]);
    const deletes = await runPyIceberg(
      'result = list({file.file_format.name for task in open_table(input).scan().plan_files() for file in task.delete_files})',
      pipeline.table,
    );
    expect(deletes).toEqual([formatVersion === 2 ? 'PARQUET' : 'PUFFIN']);

    await weir('table', 'optimize');
    await weir('table', 'restore', '--version', String(version));
    expect(await query(summary)).toEqual([[99, 101]]);
    await ingest();
    await weir('compact', '--once');
    await weir('verify');
    expect(await query(summary)).toEqual([[99, 102]]);
  });
}

function others(newHome) {
  it('takes loads in each save mode, and drops duplicates', async () => {
    const table = { columns: { id: 'long', shop: 'string' }, partitionBy: ['shop'] };
    const { weir, attempt, file, query, send, ingest, configure } = await pipelineIn(await newHome(), {
      table,
    });
    const load = (rows, ...flags) => weir('load', file(`id,shop\n${rows}`), ...flags);
    await load('1,a\n2,b/c 7%\n', '--mode', 'error-if-exists');
    for (const _ of ['first', 'again']) await load('7,e\n');
    await load('3,a\n', '--mode', 'ignore');
    expect(await attempt('load', file('id,shop\n3,a\n'), '--mode', 'error-if-exists')).toMatchObject({
      code: 1,
    });
    await load('4,a\n5,a\n', '--mode', 'overwrite', '--replace-where', "shop = 'a'");
    await load('5,d\n', '--mode', 'upsert', '--key', 'id');
    configure({ table, source: { startFrom: 'earliest' }, write: { mode: 'dedupe', key: 'id' } });
    await send({ id: 4, shop: 'x' }, { id: 6, shop: '' }, { id: 6, shop: '' });
    await ingest();
    expect(await query('select id, shop from t order by id')).toEqual([
      [2, 'b/c 7%'],
      [4, 'a'],
      [5, 'd'],
      [6, ''],
      [7, 'e'],
    ]);
  });

  it("follows a database's changes, with a table for each topic", async () => {
    const home = await newHome();
    const topic = await createTopic({ name: `shop.${uniqueName().replaceAll('-', '')}` });
    const place = home.newTable();
    const tableOf = (part) =>
      place.name
        ? { ...place, name: `${place.name}_${part}`, location: place.location && `${place.location}/${part}` }
        : { ...place, location: `${place.location}/${part}` };
    const source = { pattern: topic.name, envelope: 'debezium' };
    const config = writeConfig({
      pipelines: [{ name: uniqueName(), source, table: tableOf('{topic}'), write: { mode: 'upsert' } }],
    });
    let lsn = 0;
    const change = (op, row) => ({
      key: JSON.stringify({ id: row.id }),
      value: { op, before: op === 'd' ? row : null, after: op === 'd' ? null : row, source: { lsn: ++lsn } },
    });
    for (const changes of [
      [change('c', { id: 1, n: 1 }), change('c', { id: 2, n: 2 }), change('c', { id: 3, n: 3 })],
      [change('u', { id: 1, n: 1.5, note: 'new' }), change('d', { id: 2 })],
    ]) {
      await produce(topic, changes);
      const exit = await runWeir(['ingest', '--until-caught-up', '-c', config]);
      expect(exit.code, exit.stderr).toBe(0);
    }
    const verified = await runWeir(['verify', '--json', '-c', config]);
    expect(JSON.parse(verified.stdout).pipelines, verified.stderr).toMatchObject([
      { records: 5, faults: [] },
    ]);
    const name = place.name ? topic.name.replaceAll('.', '_') : topic.name;
    expect(await queryIceberg(home.direct(tableOf(name)), 'select id, n, note from t order by id')).toEqual([
      { id: 1, n: 1.5, note: 'new' },
      { id: 3, n: 3, note: null },
    ]);
  });
}

export function testEveryCommand(newHome: () => Promise<Home> | Home) {
  testAppends(newHome);
  for (const formatVersion of [2, 3]) testUpserts(newHome, formatVersion);
  others(newHome);
}
