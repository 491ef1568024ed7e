import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  type ColumnType,
  columnFromValues,
  concatenate,
  type Field,
  formatValue,
  parseColumnDeclaration,
  type Value,
} from '@weir/columns';
import { type Compression, ParquetWriter } from '@weir/parquet';
import { beforeAll, describe, expect, it } from 'vitest';
import { describeWith, runPython, tempFolder } from '../support/index.ts';

const CODECS: readonly Compression[] = ['snappy', 'zstd'];
const GROUPS = 3;
const GROUP_ROWS = 400;
const ROW_NUMBERS = Array.from({ length: GROUPS * GROUP_ROWS }, (_, row) => row);

const centred = (row: number): number => row - ROW_NUMBERS.length / 2;
const stepped = (row: number): number => Math.floor(centred(row) / 5);
const big = (row: number, step: bigint): bigint => BigInt(centred(row)) * step;
const some = (count: number, valueAt: (i: number) => Value): Value[] =>
  Array.from({ length: count }, (_, i) => valueAt(i));

/** A declaration, the types that pyarrow and DuckDB should see, and a row's value. */
type Spec = readonly [declaration: string, arrow: string, duckdb: string, valueAt: (row: number) => Value];

/** Each ascends, so a row group's bounds leave out the others' values. Those that repeat get a dictionary. */
const FLAT: Record<string, Spec> = {
  id: ['int not null', 'int32', 'INTEGER', (row) => row],
  flag: ['boolean', 'bool', 'BOOLEAN', (row) => centred(row) >= 0],
  tiny: ['tinyint', 'int8', 'TINYINT', stepped],
  small: ['smallint', 'int16', 'SMALLINT', (row) => 50 * centred(row)],
  long: ['bigint', 'int64', 'BIGINT', (row) => big(row, 2n ** 53n + 1n)],
  single: ['float', 'float', 'FLOAT', (row) => stepped(row) / 4],
  wide: ['double', 'double', 'DOUBLE', (row) => centred(row) / 3],
  day: ['date', 'date32[day]', 'DATE', (row) => 1000 * stepped(row)],
  instant: [
    'timestamp',
    'timestamp[us, tz=UTC]',
    'TIMESTAMP WITH TIME ZONE',
    (row) => big(row, 10n ** 13n + 1n),
  ],
  local: ['timestamp_ntz', 'timestamp[us]', 'TIMESTAMP', (row) => big(row, 10n ** 13n + 1n)],
  d1: ['decimal(1,0)', 'decimal128(1, 0)', 'DECIMAL(1,0)', (row) => big(row, 1n) / 70n],
  d9: ['decimal(9,2)', 'decimal128(9, 2)', 'DECIMAL(9,2)', (row) => big(row, 1_666_661n)],
  d18: ['decimal(18,4)', 'decimal128(18, 4)', 'DECIMAL(18,4)', (row) => big(row, 10n ** 18n / 601n)],
  d19: ['decimal(19,0)', 'decimal128(19, 0)', 'DECIMAL(19,0)', (row) => big(row, 10n ** 19n / 601n)],
  d38: ['decimal(38,10)', 'decimal128(38, 10)', 'DECIMAL(38,10)', (row) => big(row, 10n ** 38n / 601n)],
  word: ['string', 'string', 'VARCHAR', (row) => ['', 'a', 'z', 'é', 'ｚ', '🌲'][Math.floor(row / 200)]!],
  // Long enough for several pages in a chunk, and for bounds that are cut.
  text: ['string', 'string', 'VARCHAR', (row) => `${1000 + row}`.padEnd(900, '.').replace('.', 'é')],
  raw: ['binary', 'binary', 'BLOB', (row) => Uint8Array.of(row / 5, 0, row % 5)],
};

const NESTED: Record<string, Spec> = {
  record: [
    'struct<a: int not null, b: struct<c: string>>',
    'struct<a: int32 not null, b: struct<c: string>>',
    'STRUCT(a INTEGER, b STRUCT(c VARCHAR))',
    (row) => [row, [null, [null], [`${row}`]][row % 3]!],
  ],
  lists: [
    'array<array<bigint not null>>',
    'list<element: list<element: int64 not null>>',
    'BIGINT[][]',
    (row) => some(row % 5, (i) => (i === 1 ? null : some((row + i) % 3, (n) => BigInt(row - n)))),
  ],
  pairs: [
    'map<string, array<int>>',
    "map<string, list<element: int32> ('pairs')>",
    'MAP(VARCHAR, INTEGER[])',
    (row) => some(row % 4, (i) => [`k${i}`, [[row, null], null, []][i]!]),
  ],
};

const COLUMNS = Object.entries({ ...FLAT, ...NESTED }).map(([name, spec], index) => {
  const [declaration, arrow, duckdb, valueAt] = spec;
  const metadata = { 'parquet.fieldId': index + 1 };
  const field: Field = { name, ...parseColumnDeclaration(declaration), metadata };
  const values = ROW_NUMBERS.map((row) => (field.nullable && row % 7 === 3 ? null : valueAt(row)));
  return { name, field, arrow, duckdb, values };
});

/** The first and last rows of each row group, whose values are its bounds. */
const EDGE_ROWS = ROW_NUMBERS.filter((row) => [0, GROUP_ROWS - 1].includes(row % GROUP_ROWS));

function fileOf(fields: readonly Field[], groups: readonly (readonly Value[])[][], codec: Compression) {
  const writer = new ParquetWriter(fields, codec);
  const pieces = groups.map((group) => {
    const columns = group.map((values, i) => columnFromValues(fields[i]!.type, values));
    return writer.writeRowGroup({ columns, length: columns[0]!.length }).bytes;
  });
  return concatenate([...pieces, writer.finish()]);
}

/** In the form that `runPython` gives. */
function asPythonGives(type: ColumnType, value: Value): unknown {
  if (value === null) return null;
  const parts = value as readonly Value[];
  switch (type.kind) {
    case 'long':
      return Number.isSafeInteger(Number(value)) ? Number(value) : value;
    case 'decimal':
    case 'date':
      return formatValue(type, value);
    case 'timestamp':
    case 'timestamp_ntz':
      return formatValue(type, value).replace(
        /(:\d\d)(?:\.(\d+))?(Z?)$/,
        (_, seconds, part = '', zone) => `${seconds}.${part.padEnd(6, '0')}${zone}`,
      );
    case 'binary':
      return Buffer.from(value as Uint8Array);
    case 'struct':
      return Object.fromEntries(
        type.fields.map((child, i) => [child.name, asPythonGives(child.type, parts[i]!)]),
      );
    case 'array':
      return parts.map((element) => asPythonGives(type.element, element));
    case 'map':
      return (parts as Value[][]).map(([key, item]) => [key, asPythonGives(type.value, item!)]);
    default:
      return value;
  }
}

interface Seen {
  readonly types: Record<string, string>;
  readonly values: Record<string, unknown[]>;
  /** By column: how many rows equal each edge row's value, and then how many are null. */
  readonly matches: Record<string, number[]>;
}

interface Report {
  readonly pyarrow: Seen;
  readonly duckdb: Seen;
  readonly codec: string;
  readonly fields: [id: number, nullable: boolean][];
  readonly groupsKept: Record<string, number>;
  readonly oddMatches: number[];
}

const JUDGE = `
  import duckdb, pyarrow.compute as pc, pyarrow.dataset as ds, pyarrow.parquet as pq
  db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
  db.execute("SET TimeZone = 'UTC'")

  def report(path):
      table, dataset = pq.read_table(path), ds.dataset(path)
      edges = {name: [table[name][row] for row in input["edgeRows"]] for name in input["flat"]}
      def count(file, condition, *values):
          return db.execute(f"select count(*) from read_parquet(?) where {condition}", [file, *values]).fetchone()[0]
      def by_pyarrow(name):
          filters = [pc.field(name) == edge for edge in edges[name]] + [pc.field(name).is_null()]
          return [dataset.count_rows(filter=each) for each in filters]
      def by_duckdb(name):
          equal = f'"{name}" = cast(? as {types[name]})'
          return [count(path, equal, edge.as_py()) for edge in edges[name]] + [count(path, f'"{name}" is null')]
      relation = db.read_parquet(path)
      types = dict(zip(relation.columns, map(str, relation.types)))
      [fragment] = dataset.get_fragments()
      return {
          "pyarrow": {
              "types": {field.name: str(field.type) for field in table.schema},
              "values": table.to_pydict(),
              "matches": {name: by_pyarrow(name) for name in edges},
          },
          "duckdb": {
              "types": types,
              "values": relation.to_arrow_table().to_pydict(),
              "matches": {name: by_duckdb(name) for name in edges},
          },
          "codec": pq.read_metadata(path).row_group(0).column(0).compression.lower(),
          "fields": [(int(field.metadata[b"PARQUET:field_id"]), field.nullable) for field in table.schema],
          "groupsKept": {name: len(fragment.split_by_row_group(pc.field(name) == edges[name][0])) for name in edges},
          "oddMatches": [count(path + ".odd", each) for each in ["x = 'nan'::double", "x > 5", "x = 0", "x < 0"]],
      }
  result = {codec: report(path) for codec, path in input["paths"].items()}
`;

describeWith(['python'], 'our Parquet files, as other engines read them', () => {
  const flat = COLUMNS.filter(({ name }) => name in FLAT);
  let reports: Record<Compression, Report>;

  beforeAll(async () => {
    const folder = tempFolder();
    const paths = Object.fromEntries(CODECS.map((codec) => [codec, join(folder, `${codec}.parquet`)]));
    const fields = COLUMNS.map(({ field }) => field);
    const groups = Array.from({ length: GROUPS }, (_, group) =>
      COLUMNS.map(({ values }) => values.slice(group * GROUP_ROWS, (group + 1) * GROUP_ROWS)),
    );
    const odd = [[[1, Number.NaN, -2]], [[-0]], [[0]], [[Number.NaN]]];
    for (const codec of CODECS) {
      writeFileSync(paths[codec]!, fileOf(fields, groups, codec));
      writeFileSync(
        `${paths[codec]}.odd`,
        fileOf([{ name: 'x', ...parseColumnDeclaration('double') }], odd, codec),
      );
    }
    reports = await runPython(JUDGE, { paths, edgeRows: EDGE_ROWS, flat: Object.keys(FLAT) });
  });

  describe.each(CODECS)('compressed with %s', (codec) => {
    describe.each(['pyarrow', 'duckdb'] as const)('%s', (engine) => {
      it('sees the declared types', () => {
        const expected = COLUMNS.map((column) => [
          column.name,
          engine === 'duckdb' ? column.duckdb : column.arrow,
        ]);
        expect(reports[codec][engine].types).toEqual(Object.fromEntries(expected));
      });

      it('reads every value', () => {
        for (const { name, field, values } of COLUMNS) {
          const expected = values.map((value) => asPythonGives(field.type, value));
          expect(reports[codec][engine].values[name], name).toEqual(expected);
        }
      });

      it('skips no row group that holds a match', () => {
        for (const { name, field, values } of flat) {
          const texts = values.map((value) => (value === null ? null : formatValue(field.type, value)));
          const wanted = [...EDGE_ROWS.map((row) => texts[row]), null];
          const expected = wanted.map((text) => texts.filter((each) => each === text).length);
          expect(reports[codec][engine].matches[name], name).toEqual(expected);
        }
      });
    });

    it('name their codec, field ids and required fields', () => {
      const fields = COLUMNS.map(({ field }, index) => [index + 1, field.nullable]);
      expect(reports[codec]).toMatchObject({ codec, fields });
    });

    it('let pyarrow skip the row groups that hold no match', () => {
      const expected = flat.map(({ name }) => [name, name === 'flag' ? 2 : 1]);
      expect(reports[codec].groupsKept).toEqual(Object.fromEntries(expected));
    });

    it('hide neither NaN nor a signed zero from the filters of DuckDB', () => {
      expect(reports[codec].oddMatches).toEqual([2, 2, 2, 1]);
    });
  });
});
