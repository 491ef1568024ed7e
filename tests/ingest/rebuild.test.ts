import { join } from 'node:path';
import { expect, it } from 'vitest';
import {
  COMMIT_PUT,
  createTopic,
  describeWith,
  produce,
  readTable,
  runPython,
  s3Location,
  startS3Proxy,
  startWeir,
  tempFolder,
  writeConfig,
} from '../support/index.ts';
import { weir } from './pipelines.ts';

const HOUR_MS = 3_600_000;
const START_MS = Math.floor(Date.now() / HOUR_MS - 5) * HOUR_MS;
const hour = (index) => new Date(START_MS + index * HOUR_MS).toISOString();
const at = (index, value, more = {}) => ({ value, timestampMs: START_MS + index * HOUR_MS + 1, ...more });

async function setUp(records, location = join(tempFolder(), 'table'), partitions = 1) {
  const topic = await createTopic({ partitions });
  await produce(topic, records);
  const configOf = ({ table, ...settings }, storage = undefined) =>
    writeConfig({
      storage,
      pipelines: [
        {
          name: 'main',
          source: { topic: topic.name, groupId: topic.name },
          table: { location, ...table },
          ...settings,
        },
      ],
    });
  const rebuild = async (config, ...flags) => {
    const { stdout } = await weir([
      'rebuild',
      '-c',
      config,
      '--from',
      hour(1),
      '--to',
      hour(2),
      '--json',
      ...flags,
    ]);
    return JSON.parse(stdout).pipelines[0];
  };
  const rows = async (sql) =>
    (await readTable(location, 'delta-rs', sql)).map((row) => Object.values(row).join(' '));
  const letters = async () =>
    (
      await readTable(`${location}/_dead_letters`, 'delta-rs', 'select _kafka_offset as o from t order by o')
    ).map(({ o }) => o);
  return { topic, location, configOf, rebuild, rows, letters };
}

const ingest = (config) => weir(['ingest', '--until-caught-up', '-c', config]);
const shape = (from, more = {}) => ({
  table: {
    columns: { id: 'long', site: { type: 'string', from } },
    partitionBy: ['site'],
    unknownFields: 'ignore',
  },
  ...more,
});

describeWith(['kafka', 'minio', 'python'], 'weir rebuild', () => {
  it('swaps the rows and dead letters of a span, and says what it left', async () => {
    const value = (id) => ({ id, wrong: 'w', right: 'r' });
    // Record 8 has a time of the span, and comes after a later one.
    const hours = [0, 1, 1, 1, 1, 1, 1, 2, 1, 1, 2];
    const { topic, location, configOf, rebuild, rows, letters } = await setUp(
      hours.map((h, id) => at(h, value(id))),
    );
    await ingest(configOf(shape('wrong', { checks: { ok: 'id not in (3, 4, 7, 9)' } })));
    await weir(['table', 'delete', location, '--where', 'id = 6']);
    await topic.deleteRecords(0, 2);

    const fixed = configOf(
      shape('right', { checks: { ok: 'id not in (2, 9)' }, filter: 'id not in (4, 5)' }),
    );
    const all = 'select id, site from t order by id';
    const planned = await rebuild(fixed, '--dry-run');
    expect(await rows(all)).toEqual(['0 w', '1 w', '2 w', '5 w', '8 w', '10 w']);
    const report = await rebuild(fixed);
    expect(report).toMatchObject({
      before: { rows: 3, deadLetters: 3, missing: 0 },
      after: { rows: 2, deadLetters: 2, skipped: 2 },
      left: { missing: 1, notInKafka: 1 },
    });
    expect(planned).toEqual({ ...report, version: null, dryRun: true });
    await rebuild(fixed);
    expect([await rows(all), await letters()]).toEqual([
      ['0 w', '1 w', '3 r', '8 r', '10 w'],
      [2, 7, 9],
    ]);
    const { notChecked } = JSON.parse((await weir(['verify', '-c', fixed, '--json'])).stdout).pipelines[0];
    expect(notChecked.filter(({ kind }) => kind === 'other-config')).toMatchObject([{ count: 1 }]);

    expect(await rebuild(fixed, '--add-missing')).toMatchObject({
      before: { missing: 1 },
      left: { missing: 0 },
    });
    expect(await rows(all)).toEqual(['0 w', '1 w', '3 r', '6 r', '8 r', '10 w']);
    await weir(['table', 'restore', location, '--version', String(report.version - 1), '--force']);
    expect([await rows('select count(*) from t'), await letters()]).toEqual([['6'], [3, 4, 7, 9]]);
  });

  it('is exactly once if killed, and brings back no row that is deleted meanwhile', async () => {
    const records = Array.from({ length: 3000 }, (_, id) => at(1, { id, wrong: 'w', right: `r${id % 2}` }));
    const { location, configOf, rebuild, rows, letters } = await setUp(records, s3Location(), 2);
    await ingest(configOf(shape('wrong', { checks: { ok: 'id <> 0' } })));
    const proxy = await startS3Proxy();
    const settings = shape('right', { checks: { ok: 'id <> 3' }, flush: { maxSize: '32KiB' } });
    const held = configOf(settings, { s3: { endpoint: proxy.endpoint } });
    const start = () => startWeir(['rebuild', '-c', held, '--from', hour(1), '--to', hour(2)]);

    const first = proxy.hold(COMMIT_PUT);
    const second = proxy.hold({ method: 'PUT', path: /_dead_letters\/_delta_log\/\d+\.json$/ });
    const child = start();
    await first.reached;
    await weir(['table', 'delete', location, '--where', 'id = 7']);
    await first.release();
    await second.reached;
    await child.stop('SIGKILL');

    const summary = 'select site, count(*), count(distinct id) from t group by site order by site';
    expect(await rows(summary)).toEqual(['r0 1500 1500', 'r1 1498 1498']);
    const config = configOf(settings);
    expect(await rebuild(config)).toMatchObject({
      before: { rows: 2998, deadLetters: 1 },
      left: { missing: 1 },
    });
    expect([await rows(summary), await letters()]).toEqual([['r0 1500 1500', 'r1 1498 1498'], [1]]);
    await weir(['verify', '-c', config]);
  });

  it('puts no older row over a newer one, and revives no deleted key', async () => {
    const put = (h, id, version) =>
      at(h, { id, wrong: 'w', right: `v${version}` }, { key: JSON.stringify({ id }) });
    const remove = (h, id) => at(h, null, { key: JSON.stringify({ id }) });
    const { location, configOf, rebuild, rows, letters } = await setUp([
      ...[1, 2, 3, 4, 5, 6, 7, 8].map((id) => put(1, id, 1)),
      put(1, 1, 2),
      put(2, 2, 2),
      remove(2, 3),
      put(2, 5, 2),
      remove(2, 6),
      put(2, 8, 2),
    ]);
    const write = { mode: 'upsert', key: ['id'] };
    await ingest(configOf(shape('wrong', { write, checks: { ok: "id not in (4, 5, 6) or right = 'v2'" } })));
    await weir(['table', 'delete', location, '--where', 'id in (7, 8)']);

    const fixed = configOf(shape('right', { write }));
    const all = 'select id, site from t order by id';
    await rebuild(fixed);
    expect([await rows(all), await letters()]).toEqual([['1 v2', '2 w', '4 v1', '5 w'], []]);
    expect(await rebuild(fixed, '--add-missing')).toMatchObject({ left: { maybeOutdated: 3 } });
    expect(await rows(all)).toEqual(['1 v2', '2 w', '4 v1', '5 w', '7 v1']);
    await weir(['verify', '-c', fixed]);

    const columns = { ...shape('right').table.columns, id: { type: 'long', from: '$value.id + 1' } };
    const rekeyed = configOf({ table: { ...shape('right').table, columns }, write });
    expect(await rebuild(rekeyed)).toMatchObject({ version: null, left: { otherKey: 3 } });
  });

  it('leaves repeated offsets, and refuses what it cannot do', async () => {
    const { topic, configOf, rebuild, rows } = await setUp([0, 1].map((id) => at(1, { id })));
    const config = configOf({});
    await ingest(config);
    await weir(['offsets', 'reset', '-c', config, '--to', '0=1', '--allow-duplicates', '--execute']);
    await ingest(config);
    expect(await rebuild(config)).toMatchObject({ before: { rows: 1 }, left: { repeated: 1 } });

    const refusal = async (path, code, from = hour(1)) =>
      (await weir(['rebuild', '-c', path, '--from', from, '--to', hour(2)], code)).stderr;
    expect(await refusal(config, 2, 'last week')).toMatch(/--from/);
    expect(await refusal(config, 2, hour(2))).toMatch(/later than/);
    expect(await refusal(configOf({ onBadRecord: 'stop', checks: { ok: 'id > 0' } }), 3)).toMatch(
      /bad_record/,
    );
    expect(await rows('select id from t order by id')).toEqual(['0', '1', '1']);

    const source = { topic: topic.name, groupId: topic.name, startFrom: 'earliest' };
    const foreign = join(tempFolder(), 'foreign');
    await runPython(
      `
      import deltalake, pyarrow
      deltalake.write_deltalake(input, pyarrow.table({'id': [7]}))
      result = None`,
      foreign,
    );
    const bare = configOf({ source, table: { location: foreign } });
    await ingest(bare);
    expect(await refusal(bare, 3)).toMatch(/no column _kafka_topic/);
  });
});
