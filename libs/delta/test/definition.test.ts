import { parseColumnType } from '@weir/columns';
import { parseStats } from '@weir/table';
import { expect, test } from 'vitest';
import { deletedFileRetentionMs } from '../src/properties.ts';
import { fileLayout } from '../src/schema/column-mapping.ts';
import { withFields, withProperties } from '../src/schema/redefine.ts';
import { parseSchema } from '../src/schema/schema-json.ts';
import { define, FIELDS, field } from './tables.ts';

const column = (name, type) => field(name, parseColumnType(type));
const mapped = { 'delta.columnMapping.mode': 'name' };

test('a plain table has protocol (1,2), and its schema reads back', () => {
  const fields = [...FIELDS, column('x', 'map<string, array<struct<a: decimal(12,2), b: binary>>>')];
  const { protocol, metadata } = define({}, fields, ['DAY']);
  expect(protocol).toEqual({ minReaderVersion: 1, minWriterVersion: 2 });
  expect(parseSchema(metadata.schemaString)).toEqual(fields);
  expect(metadata.partitionColumns).toEqual(['day']);
});

test.each([
  [{ 'delta.enableChangeDataFeed': 'true' }, 'long', [1, 4]],
  [mapped, 'long', [2, 5]],
  [{}, 'array<timestamp_ntz>', [3, 7, ['timestampNtz'], ['appendOnly', 'invariants', 'timestampNtz']]],
  [
    { 'delta.enableInCommitTimestamps': 'true' },
    'long',
    [1, 7, undefined, ['appendOnly', 'invariants', 'inCommitTimestamp']],
  ],
])('%o with a %s column gets the protocol that it needs', (properties, type, expected) => {
  const [minReaderVersion, minWriterVersion, readerFeatures, writerFeatures] = expected;
  const { protocol } = define(properties, [...FIELDS, column('x', type)]);
  expect(protocol).toEqual({ minReaderVersion, minWriterVersion, readerFeatures, writerFeatures });
});

test.each([
  ['ID', {}, [...FIELDS, field('ID', 'long')], []],
  ['s.a b', {}, [column('s', 'struct<`a b`: int>')], []],
  ['hour', {}, FIELDS, ['hour']],
  ['tags', {}, [...FIELDS, column('tags', 'array<string>')], ['tags']],
  ['not a partition column', {}, FIELDS, ['id', 'day']],
  ['delta.checkpointInterval', { 'delta.checkpointInterval': '0' }, FIELDS, []],
  ['delta.logRetentionDuration', { 'delta.logRetentionDuration': '30d' }, FIELDS, []],
  ['delta.appendOnly', { 'delta.appendOnly': 'yes' }, FIELDS, []],
  ['icebergCompatV2', { 'delta.enableIcebergCompatV2': 'true' }, FIELDS, []],
])(
  'a definition with a mistake about %s is a usage error that names it',
  (named, properties, fields, partitions) => {
    const expected = { kind: 'usage', message: expect.stringContaining(named) };
    expect(() => define(properties, fields, partitions)).toThrow(expect.objectContaining(expected));
  },
);

test('added fields are nullable, last in their struct, and matched in any letter case', () => {
  const table = define({}, [...FIELDS, column('s', 'array<struct<a: int>>')]);
  const wanted = [column('S', 'array<struct<b: long, A: int>>'), { ...field('n', 'long'), nullable: false }];
  const { metadata, protocol } = withFields(table, wanted);
  expect(parseSchema(metadata.schemaString)).toEqual([
    ...FIELDS,
    column('s', 'array<struct<a: int, b: long>>'),
    field('n', 'long'),
  ]);
  expect(protocol).toBeUndefined();
  expect(withFields(table, [field('t', 'timestamp_ntz')]).protocol.readerFeatures).toEqual(['timestampNtz']);
  expect(() => withFields(table, [column('id', 'struct<a: int>')])).toThrow('id');
});

test('under column mapping, added fields get fresh ids and the same physical names every time', () => {
  const table = define(mapped, [...FIELDS, column('s', 'struct<`a b`: int>')]);
  const added = [column('s', 'struct<c: int>'), field('n', 'long')];
  const { metadata } = withFields(table, added);
  expect(withFields(table, added).metadata).toEqual(metadata);
  expect(metadata.configuration['delta.columnMapping.maxColumnId']).toBe('6');
  const { fields, partitionColumns, statsColumns } = fileLayout(metadata);
  const [id, day, s, n] = fields;
  const all = [id, day, s, ...s.type.fields, n];
  expect(all.map((each) => each.metadata['parquet.fieldId'])).toEqual([1, 2, 3, 4, 5, 6]);
  expect(new Set(all.map((each) => /^col-[\da-f-]{36}$/.exec(each.name)[0])).size).toBe(6);
  expect([id, day]).toEqual(fileLayout(table.metadata).fields.slice(0, 2));
  expect(partitionColumns).toEqual([day.name]);
  expect(statsColumns).toEqual([[id.name], ...s.type.fields.map((each) => [s.name, each.name]), [n.name]]);
});

test('a void column is hidden, and survives a change of schema', () => {
  const table = define();
  const schemaString = table.metadata.schemaString.replace('"long"', '"void"');
  const { metadata } = withFields({ ...table, metadata: { ...table.metadata, schemaString } }, [
    field('n', 'long'),
  ]);
  expect(parseSchema(metadata.schemaString).map((each) => each.name)).toEqual(['day', 'n']);
  expect(metadata.schemaString).toContain('"void"');
});

test("statistics cover the first 32 leaves or the listed ones, and always Kafka's columns", () => {
  const wide = Array.from({ length: 200 }, (_, i) => field(`c${i}`, 'string'));
  const fields = [
    field('day', 'date'),
    column('s', 'struct<a: int, `b.c`: int>'),
    ...wide,
    field('_kafka_offset', 'long'),
  ];
  const covered = (properties) =>
    fileLayout(define(properties, fields).metadata).statsColumns.map((path) => path.join('/'));
  expect(covered({})).toEqual([
    's/a',
    's/b.c',
    ...wide.slice(0, 30).map((each) => each.name),
    '_kafka_offset',
  ]);
  expect(covered({ 'delta.dataSkippingNumIndexedCols': '-1' })).toHaveLength(203);
  expect(covered({ 'delta.dataSkippingStatsColumns': 'C77, s.`b.c`' })).toEqual([
    's/b.c',
    'c77',
    '_kafka_offset',
  ]);
});

test("Delta's true and false are stored in lower case, and other properties as typed", () => {
  const typed = { 'delta.appendOnly': 'True', 'delta.enableDeletionVectors': 'FALSE', pii: 'TRUE' };
  const stored = { 'delta.appendOnly': 'true', 'delta.enableDeletionVectors': 'false', pii: 'TRUE' };
  expect(define(typed).metadata.configuration).toEqual(stored);
  expect(withProperties(define(), typed).metadata.configuration).toEqual(stored);
});

test('properties are set and unset, but never so that existing rows or files become wrong', () => {
  const table = define({ a: '1', b: '2' });
  expect(withProperties(table, { a: undefined, c: '3' }).metadata.configuration).toEqual({ b: '2', c: '3' });
  expect(() => withProperties(table, mapped)).toThrow('column mapping');
  expect(() => withProperties(table, { 'delta.constraints.positive': 'id > 0' })).toThrow('constraint');
});

test.each([
  ['interval 1 week', 604_800_000],
  ['INTERVAL 1 day 2 Hours', 93_600_000],
  ['0 seconds', 0],
])('the duration "%s" is %i ms', (text, ms) => {
  expect(deletedFileRetentionMs({ configuration: { 'delta.deletedFileRetentionDuration': text } })).toBe(ms);
});

test('statistics keep every digit, and take any column name', () => {
  const stats = parseStats({
    stats:
      '{"numRecords":2,"minValues":{"n":9007199254740993,"d":0.0000000003,"s":"a\\"1","__proto__":-1e3},"nullCount":{"n":0}}',
  });
  expect(stats).toMatchObject({ numRecords: 2, tightBounds: true });
  expect(stats.column(['n'])).toEqual({ min: '9007199254740993', max: undefined, nullCount: 0 });
  expect(['d', 's', '__proto__', 'toString'].map((name) => stats.column([name]).min)).toEqual([
    '0.0000000003',
    'a"1',
    '-1e3',
    undefined,
  ]);
  expect(parseStats({ stats: '{"numRecords":' })).toBeUndefined();
});
