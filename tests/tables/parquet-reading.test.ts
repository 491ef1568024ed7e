import { type Field, formatValue, parseColumnType, valueAt } from '@weir/columns';
import { type ParquetSource, readParquet, sourceOfBytes } from '@weir/parquet';
import { beforeAll, expect, it } from 'vitest';
import { RowGroupJoiner } from '../../libs/parquet/src/files/row-groups.ts';
import type { ReadOptions } from '../../libs/parquet/src/read/read-parquet.ts';
import { describeWith, runPython } from '../support/index.ts';

const fieldsOf = (columns: Record<string, string>): Field[] =>
  Object.entries(columns).map(([name, type]) => ({ name, type: parseColumnType(type), nullable: true }));

async function textOf(source: ParquetSource, fields: Field[], options?: ReadOptions) {
  const lines: string[] = [];
  for await (const rows of readParquet(source, fields, options)) {
    for (let row = 0; row < rows.length; row++) {
      lines.push(rows.columns.map((column) => formatValue(column.type, valueAt(column, row))).join('|'));
    }
  }
  return lines;
}

describeWith(['python'], 'reading the Parquet files of another writer', () => {
  const CODECS = ['none', 'snappy', 'gzip', 'brotli', 'lz4', 'zstd'];
  let files: Record<string, Buffer>;
  const read = (name: string, columns: Record<string, string>) =>
    textOf(sourceOfBytes(name, files[name]!), fieldsOf(columns));

  beforeAll(async () => {
    files = await runPython(
      `
      import io, random, datetime as dt, decimal, pyarrow as pa, pyarrow.parquet as pq
      def write(table, **options):
          out = io.BytesIO()
          pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), out, **options)
          return out.getvalue()
      result = {codec: write({"n": [1, None, 3], "s": ["a", "é", None]}, compression=codec) for codec in input}
      times = [dt.datetime(1500, 1, 2), dt.datetime(9999, 12, 31, 23, 59, 59, 999999), None]
      result["int96"] = write({"t": times, "in": [[t] for t in times]}, use_deprecated_int96_timestamps=True)
      result["narrow"] = write({
          "i": pa.array([-7], pa.int16()), "f": pa.array([1.5], pa.float32()), "d": [dt.date(1961, 4, 12)],
          "dec": [decimal.Decimal("-1.25")], "ms": pa.array([-1], pa.timestamp("ms")),
          "ns": pa.array([-1], pa.timestamp("ns")), "big": [2**40], "raw": [b"\\xff"], "old": [b"text"],
          "dict": pa.array(["x"]).dictionary_encode(), "large": pa.array([["y"]], pa.large_list(pa.large_string())),
      })
      def field(name, type, id, **more): return pa.field(name, type, metadata={"PARQUET:field_id": str(id)}, **more)
      inner = pa.struct([field("B", pa.int32(), 2, nullable=False), field("a", pa.string(), 3)])
      result["nested"] = write(pa.table([[{"B": 1, "a": "x"}, None]], pa.schema([field("S", inner, 1)])))
      random.seed(1)
      result["groups"] = write(
          {"n": range(60000), "pad": [random.randbytes(50) for _ in range(60000)], "l": [[n] * (n % 3) for n in range(60000)]},
          row_group_size=20000, data_page_size=4096)
      result["empty"] = write(pa.table({"n": pa.array([], pa.int64())}))
      `,
      CODECS,
    );
  });

  it.each(CODECS)('decodes %s', async (codec) => {
    expect(await read(codec, { s: 'string', n: 'long' })).toEqual(['a|1', 'é|null', 'null|3']);
  });

  it('reads INT96 far from 1970 without wrapping', async () => {
    expect(await read('int96', { t: 'timestamp', in: 'array<timestamp>' })).toEqual([
      '1500-01-02T00:00:00Z|["1500-01-02T00:00:00Z"]',
      '9999-12-31T23:59:59.999999Z|["9999-12-31T23:59:59.999999Z"]',
      'null|[null]',
    ]);
  });

  it.each([
    ['i', 'long', '-7'],
    ['i', 'double', '-7'],
    ['i', 'decimal(12,2)', '-7.00'],
    ['f', 'double', '1.5'],
    ['d', 'timestamp_ntz', '1961-04-12T00:00:00'],
    ['dec', 'decimal(38,30)', '-1.250000000000000000000000000000'],
    ['ms', 'timestamp', '1969-12-31T23:59:59.999Z'],
    ['ns', 'timestamp', '1969-12-31T23:59:59.999999Z'],
    ['old', 'string', 'text'],
    ['dict', 'string', 'x'],
    ['large', 'array<string>', '["y"]'],
  ])('reads %s as %s', async (name, type, text) => {
    expect(await read('narrow', { [name]: type })).toEqual([text]);
  });

  it.each([
    ['big', 'int'],
    ['big', 'double'],
    ['dec', 'decimal(10,1)'],
    ['raw', 'string'],
    ['f', 'struct<a: int>'],
  ])('refuses to read %s as %s', async (name, type) => {
    await expect(read('narrow', { [name]: type })).rejects.toThrow(
      `Cannot read narrow: its column ${name} holds`,
    );
  });

  it('matches names in any case and order, and gives null for the rest', async () => {
    expect(
      await read('nested', { gone: 'map<string,int>', s: 'struct<A: string, c: date, b: long>' }),
    ).toEqual(['null|{"A":"x","c":null,"b":1}', 'null|null']);
    expect(await read('nested', { gone: 'int' })).toEqual(['null', 'null']);
    expect(await read('empty', { n: 'long' })).toEqual([]);
  });

  it('makes a required child null where its struct is', async () => {
    const source = sourceOfBytes('nested', files.nested!);
    const { value } = await readParquet(source, fieldsOf({ s: 'struct<b: int>' })).next();
    expect(valueAt(value.columns[0].children[0], 1)).toBeNull();
  });

  it('matches by field id at any depth', async () => {
    const withId = (field: Field, id: number) => ({ ...field, metadata: { 'parquet.fieldId': id } });
    const [a, b] = fieldsOf({ a: 'int', b: 'string' });
    const type = { kind: 'struct' as const, fields: [withId(a!, 2), withId(b!, 3)] };
    const fields = [withId({ name: 'renamed', type, nullable: true }, 1)];
    const byId = (name: string) =>
      textOf(sourceOfBytes(name, files[name]!), fields, {
        lookup: ({ metadata }) => ({ id: metadata['parquet.fieldId'], names: undefined }),
      });
    expect(await byId('nested')).toEqual(['{"a":1,"b":"x"}', 'null']);
    await expect(byId('snappy')).rejects.toThrow('no field ids');
  });

  it('fetches only the wanted columns, a row group at a time', async () => {
    const whole = sourceOfBytes('groups', files.groups!);
    let fetched = 0;
    const read = (start: number, end: number) => {
      fetched += end - start;
      return whole.read(start, end);
    };
    const lines = await textOf({ ...whole, read }, fieldsOf({ n: 'long', l: 'array<long>' }));
    expect(lines).toEqual(Array.from({ length: 60_000 }, (_, n) => `${n}|[${Array(n % 3).fill(n)}]`));
    expect(fetched).toBeLessThan(whole.sizeBytes * 0.6);
  });

  it('names a damaged file, and reads the next one as if nothing had happened', async () => {
    const good = files.none!;
    let refused = 0;
    for (let at = 0; at < good.length; at += 3) {
      const damaged = Buffer.from(good).fill(0xfe, at, at + 1);
      await textOf(sourceOfBytes('bad.parquet', damaged), fieldsOf({ n: 'long', s: 'string' })).catch(
        (error) => {
          expect(error).toMatchObject({
            code: 'unreadable_file',
            message: expect.stringContaining('bad.parquet'),
          });
          refused++;
        },
      );
    }
    expect(refused).toBeGreaterThan(20);
    for (const bytes of [good.subarray(0, 100), Buffer.alloc(0), Buffer.from('PAR1')]) {
      await expect(textOf(sourceOfBytes('cut', bytes), [])).rejects.toMatchObject({
        code: 'unreadable_file',
      });
    }
    expect(await read('none', { n: 'long' })).toEqual(['1', 'null', '3']);
  });

  it('joins files into one that pyarrow reads', async () => {
    const joiner = new RowGroupJoiner();
    const joined = Buffer.concat([joiner.append(files.snappy!), joiner.append(files.zstd!), joiner.finish()]);
    const script = `
      import io, pyarrow.parquet as pq
      file = pq.ParquetFile(io.BytesIO(input))
      result = [file.read()["n"].to_pylist(), file.metadata.row_group(1).column(0).statistics.max]`;
    expect(await runPython(script, joined)).toEqual([[1, null, 3, 1, null, 3], 3]);
  });
});
