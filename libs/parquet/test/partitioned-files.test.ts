import { isDeepStrictEqual } from 'node:util';
import { columnFromValues, valueAt } from '@weir/columns';
import fc from 'fast-check';
import { parquetMetadata } from 'hyparquet';
import { expect, it } from 'vitest';
import { field, NESTED, PRIMITIVES, valuesOf } from '../../columns/test/arbitraries.ts';
import { FileEncoder } from '../src/files/file-encoder.ts';
import { readParquet } from '../src/read/read-parquet.ts';
import { sourceOfBytes } from '../src/read/source.ts';

const DATA = [
  ...PRIMITIVES,
  ...NESTED,
  'struct<a: tinyint, b: struct<c: smallint not null, d: decimal(38,0)>>',
  'array<tinyint>',
  'smallint not null',
].map((type, i) => field(`c${i}`, type));
const FIELDS = [field('part', 'int'), field('padding', 'string'), ...DATA];
const ROWS = fc.sample(valuesOf({ kind: 'struct', fields: DATA }, false), { seed: 1, numRuns: 600 });
/** Fills a row group with a few hundred rows. */
const PADDING = 'x'.repeat(30_000);
const NULL_PART = 3;

const leafPaths = (fields) =>
  fields.flatMap(({ name, type }) =>
    type.kind === 'struct' ? leafPaths(type.fields).map((path) => [name, ...path]) : [[name]],
  );

function encode(rows, chunkLength) {
  const encoder = new FileEncoder(
    { fields: FIELDS, partitionColumns: ['part'], statsColumns: leafPaths(DATA) },
    { compression: 'snappy', maxBufferedBytes: Infinity },
  );
  for (let first = 0; first < rows.length; first += chunkLength) {
    const chunk = rows.slice(first, first + chunkLength);
    const columns = FIELDS.map(({ type }, i) =>
      columnFromValues(
        type,
        chunk.map((row) => row[i]),
      ),
    );
    encoder.add({ fields: FIELDS, columns, length: chunk.length });
  }
  return encoder.finish();
}

async function read(file) {
  const rows = [];
  for await (const { columns, length } of readParquet(sourceOfBytes('file', file.bytes), DATA)) {
    for (let row = 0; row < length; row++) rows.push(columns.map((column) => valueAt(column, row)));
  }
  return rows;
}

const rowGroupsOf = (file) => parquetMetadata(file.bytes.buffer).row_groups;
const chunkStatisticsOf = (rowGroup) => rowGroup.columns.map((chunk) => chunk.meta_data.statistics);

it.each([
  ['row by row', (row) => [0, 1, 0, 2, 0, NULL_PART, 0][row % 7]],
  ['in runs', (row) => [0, 1, 0, 2, 0, NULL_PART, 0][Math.floor(row / 13) % 7]],
  ['only after a row group of one', (row) => (row < 300 ? 0 : row % 4)],
])('gives a partition what it would get alone, when partitions alternate %s', async (_, partOf) => {
  const rows = ROWS.map((values, row) => {
    const part = partOf(row);
    const own = part === NULL_PART ? values.map((value, i) => (DATA[i].nullable ? null : value)) : values;
    return [part, PADDING, ...own];
  });
  const files = encode(rows, 61);
  expect(files.map((file) => file.partitionValues.part).sort()).toEqual(['0', '1', '2', '3']);
  expect(Math.max(...files.map((file) => rowGroupsOf(file).length))).toBeGreaterThan(2);

  for (const file of files) {
    const own = rows.filter(([part]) => `${part}` === file.partitionValues.part);
    const found = await read(file);
    const wrong = own.findIndex((row, i) => !isDeepStrictEqual(found[i], row.slice(2)));
    expect([found[wrong], found.length, file.numRecords]).toEqual([
      own[wrong]?.slice(2),
      own.length,
      own.length,
    ]);
    expect(file.stats).toBe(encode(own, own.length)[0].stats);
    for (const rowGroup of rowGroupsOf(file)) {
      const [alone] = encode(own.splice(0, Number(rowGroup.num_rows)), Infinity);
      expect(chunkStatisticsOf(rowGroup)).toEqual(chunkStatisticsOf(rowGroupsOf(alone)[0]));
    }
  }
});
