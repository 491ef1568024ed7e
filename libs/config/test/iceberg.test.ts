import { expect, it } from 'vitest';
import { parseConfig } from '../src/load.ts';

const REST = 'format: iceberg, catalog: {uri: "http://catalog"}';
const S3_TABLES =
  'format: iceberg, name: a.b, catalog: {uri: "http://c", warehouse: "arn:aws:s3tables:eu-west-1:1:bucket/b"}';

const pipelineWith = (table, rest = '') =>
  parseConfig(`pipelines: [{name: p, source: {pattern: t.*}, table: {${table}}, ${rest}}]`).pipelines[0];

it('leaves the location to a REST catalog, and reads transforms however they are spelled', () => {
  expect(
    pipelineWith(`${REST}, name: a.b, partitionBy: [DAYS( ts ), bucket(16, id), "truncate(2,s)", shop]`)
      .table,
  ).toMatchObject({
    location: 'catalog://a.b',
    partitionBy: ['day(ts)', 'bucket(16, id)', 'truncate(2, s)', 'shop'],
  });
});

it('leaves compaction to S3 Tables unless it is stated', () => {
  expect(pipelineWith(S3_TABLES).compaction).toBe(false);
  expect(pipelineWith(S3_TABLES, 'compaction: {}').compaction).toMatchObject({ everyMs: 300_000 });
  expect(pipelineWith(`${REST}, name: a.b`).compaction).toBeTruthy();
});

it.each([
  ['format: iceberg', '', /location: missing/],
  ['location: t, partitionBy: [day(ts)]', '', /transforms are for format iceberg/],
  [
    'format: iceberg, location: t, columns: {ts: timestamp}, partitionBy: [day(tz)]',
    '',
    /"tz" is not in table.columns/,
  ],
  ['format: iceberg, location: t', 'iceberg: true', /table.format is iceberg already/],
  [`${S3_TABLES}, location: "s3://lake/t"`, '', /S3 Tables chooses the location/],
  [`${REST}, name: "{topic}.b"`, '', /must be in the last part/],
  [`${REST}, name: "a.{topic}", location: t`, '', /must hold \{topic\}, as table.name does/],
  ['format: iceberg, location: t', '}, {name: q, table: {location: t}', /another format, name or catalog/],
])('refuses %s %s', (table, rest, message) => {
  expect(() => pipelineWith(table, rest)).toThrow(message);
});
