import { columnFromValues, encodeParquet, FileEncoder } from '@weir/columns';
import { parquetMetadata } from 'hyparquet';
import { expect, it } from 'vitest';

const STRING = { kind: 'string' };
const ROW_COUNT = 20_000;
const COLUMNS = {
  plain: (n) => `v${(n * 7919) % 50_021}`,
  'with.dot': (n) => (n % 3 === 0 ? null : ['', 'é', '\u{1F600}', 'z'][n % 4]),
  long: (n) => `${n}`.padEnd(250, 'x'),
  empty: () => null,
};
const fields = Object.keys(COLUMNS).map((name) => ({ name, type: STRING, nullable: true }));

const rowsFrom = (first) => ({
  fields,
  length: ROW_COUNT,
  columns: Object.values(COLUMNS).map((generate) =>
    columnFromValues(
      STRING,
      Array.from({ length: ROW_COUNT }, (_, row) => generate(first + row)),
    ),
  ),
});

const statisticsOf = (bytes) =>
  parquetMetadata(bytes.buffer).row_groups.map(({ columns }) =>
    columns.map((chunk) => chunk.meta_data.statistics),
  );

it.each([1, 2])('gives %i row groups the string statistics that parquet-wasm would', (count) => {
  const groups = Array.from({ length: count }, (_, index) => rowsFrom(index * ROW_COUNT));
  const encoder = new FileEncoder(
    { fields, partitionColumns: [], statsColumns: fields.map(({ name }) => [name]) },
    { compression: 'snappy', maxBufferedBytes: 1 << 30 },
  );
  for (const rows of groups) encoder.add(rows);
  const expected = groups.flatMap((rows) => statisticsOf(encodeParquet(rows, 'snappy')));
  expect(statisticsOf(encoder.finish()[0].bytes)).toEqual(expected);
});
