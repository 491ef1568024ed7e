import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { describeWith, ENGINES, runPython } from '../support/index.ts';
import { catchUp, pipelineOf } from './pipelines.ts';

/** Each column's type, its JSON, and what the readers must find. */
const TYPES = {
  flag: ['boolean', '"true"', true],
  tiny: ['tinyint', '-128', -128],
  small: ['smallint', '32767', 32767],
  medium: ['int', '"12"', 12],
  large: ['bigint', '9007199254740993', 9007199254740993n],
  single: ['float', '1.5', 1.5],
  wide: ['double', '-2.5e-300', -2.5e-300],
  money: ['decimal(12,2)', '19.9', '19.90'],
  huge: [
    'decimal(38,10)',
    '1234567890123456789012345678.0000000003',
    '1234567890123456789012345678.0000000003',
  ],
  text: ['string', '"\\u00e9\\n🌲"', 'é\n🌲'],
  bytes: ['binary', '"AP8="', Buffer.of(0, 255)],
  day: ['date', '"1961-04-12"', '1961-04-12'],
  moment: ['timestamp', '"2026-03-01T07:07:08.009750+01:00"', '2026-03-01T06:07:08.009750Z'],
  wall: ['timestamp_ntz', '"9999-12-31T23:59:59"', '9999-12-31T23:59:59.000000'],
  device: [
    'struct<os: string, sizes: array<int>>',
    '{"OS":"x","sizes":[1,null]}',
    { os: 'x', sizes: [1, null] },
  ],
  tags: ['array<string>', '[]', []],
  counts: ['map<string, bigint>', '{"a":1}', [['a', 1]]],
};
const each = (pick) => Object.fromEntries(Object.entries(TYPES).map(([name, type]) => [name, pick(type)]));
const FULL_RECORD = `{${Object.entries(TYPES).map(([name, [, json]]) => `"${name}":${json}`)}}`;

const SITES = ['north dock', 'a/b', '7%', 'x+y', 'p%20q', null, '', 'null', '..', 'é=?#'];
const UNKNOWN_MODES = ['rescue', 'add', 'ignore', 'reject'];

const READ_ALL = `
  result = {name: {engine: read_table(location, engine, sql).to_pylist() for engine in engines}
            for name, (location, sql, engines) in input.items()}`;

describeWith(['kafka', 'python'], 'tables that one run of weir ingest writes', () => {
  let found = {};
  let stderr = '';

  beforeAll(async () => {
    const types = await pipelineOf([FULL_RECORD, ...Array(12).fill('{}')], {
      table: {
        columns: each(([type]) => type),
        compression: 'zstd',
        properties: { 'delta.checkpointInterval': '10' },
      },
      flush: { maxRecords: 1 },
    });
    const partitioned = await pipelineOf(
      SITES.map((site, id) => ({ id, site, rate: 4.2, hour: '2026-03-01T23:00:00Z' })),
      {
        table: {
          columns: { id: 'int', site: 'string', rate: 'decimal(8,3)', hour: 'timestamp' },
          partitionBy: ['site', 'rate', 'hour'],
        },
      },
    );
    const existing = await pipelineOf([{ id: 2, region: 'eu', extra: 1 }], {
      source: { startFrom: 'earliest' },
      table: { columns: { id: 'long' } },
    });
    await runPython(
      `import deltalake, pyarrow
deltalake.write_deltalake(input, pyarrow.table({"id": [1], "region": ["us"]}), partition_by=["region"])`,
      existing.location,
    );
    const modes = await Promise.all(
      UNKNOWN_MODES.map((unknownFields) =>
        pipelineOf([{ id: 1 }, { id: 2, note: 'hi' }], { table: { columns: { id: 'int' }, unknownFields } }),
      ),
    );
    const twoTopics = await pipelineOf([{ id: 1 }]);
    twoTopics.config.source = { topics: [twoTopics.topic.name, modes[0].topic.name] };

    ({ stderr } = await catchUp([types, partitioned, existing, twoTopics, ...modes], 0, {
      env: { TZ: 'Asia/Tokyo' },
    }));

    // With the early entries gone, readers have only the checkpoint for the first row's file.
    const logFile = (version, suffix) =>
      join(types.location, '_delta_log', String(version).padStart(20, '0') + suffix);
    expect(existsSync(logFile(10, '.checkpoint.parquet'))).toBe(true);
    for (let version = 0; version < 10; version++) rmSync(logFile(version, '.json'));

    const byId = (location, engines = ['delta-rs']) => [location, 'select * from t order by id', engines];
    found = await runPython(READ_ALL, {
      types: [types.location, 'select * from t order by _kafka_offset', ENGINES],
      partitioned: byId(partitioned.location, ENGINES),
      existing: byId(existing.location, ENGINES),
      twoTopics: byId(twoTopics.location),
      ...Object.fromEntries(UNKNOWN_MODES.map((mode, index) => [mode, byId(modes[index].location)])),
      rejected: [`${modes[3].location}/_dead_letters`, 'select * from t', ENGINES],
    });
    found.codec = await runPython(
      `import glob, pyarrow.parquet as pq
result = pq.read_metadata(glob.glob(input + "/*.parquet")[0]).row_group(0).column(0).compression`,
      types.location,
    );
  });

  it.each(ENGINES)('hold every type as %s reads it, in zstd and past a checkpoint', (engine) => {
    const rows = found.types[engine];
    const expected = each(([, , value]) => value);
    expect(rows).toMatchObject([expected, ...Array(12).fill(each(() => null))]);
    expect(found.codec).toBe('ZSTD');
  });

  it.each(ENGINES)('have awkward partition values that %s reads back', (engine) => {
    // The protocol reads an empty partition value as null.
    expect(found.partitioned[engine]).toMatchObject(
      SITES.map((site, id) => ({
        id,
        site: site || null,
        rate: '4.200',
        hour: '2026-03-01T23:00:00.000000Z',
      })),
    );
  });

  it.each(ENGINES)('keep the columns of a table that deltalake made, for %s', (engine) => {
    expect(found.existing[engine]).toEqual([
      { id: 1, region: 'us' },
      { id: 2, region: 'eu' },
    ]);
    expect(stderr.match(/has no _rescued/g)).toHaveLength(1);
  });

  it('take several topics', () => {
    const rows = found.twoTopics['delta-rs'];
    expect([rows.map(({ id }) => id), new Set(rows.map((row) => row._kafka_topic)).size]).toEqual([
      [1, 1, 2],
      2,
    ]);
  });

  it('treat a field with no column as unknownFields says', () => {
    const second = (mode) => found[mode]['delta-rs'][1];
    expect(second('rescue')).toMatchObject({ id: 2, _rescued: '{"note":"hi"}' });
    expect(second('add')).toMatchObject({ id: 2, note: 'hi', _rescued: null });
    expect(Object.keys(second('ignore')).filter((name) => !name.startsWith('_kafka_'))).toEqual(['id']);
    expect(found.reject['delta-rs']).toMatchObject([{ id: 1 }]);
    const value = Buffer.from('{"id":2,"note":"hi"}');
    const letter = {
      _kafka_offset: 1,
      value,
      error_code: 'unknown_field',
      error: expect.stringContaining('note'),
    };
    for (const engine of ENGINES) expect(found.rejected[engine]).toMatchObject([letter]);
  });
});
