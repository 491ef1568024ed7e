import { join } from 'node:path';
import { expect, it } from 'vitest';
import { describeWith, runPython, runWeir, s3Location, tempFolder, writeConfig } from '../support/index.ts';

const WRITE = `
  import datetime as dt, decimal, pyarrow as pa, pyarrow.parquet as pq
  when = dt.datetime(1961, 2, 3, 4, 5, 6, 7)
  columns = {
      "tiny": (pa.int8(), -128), "unsigned": (pa.uint64(), 2**64 - 1), "single": (pa.float32(), 0.1),
      "infinite": (pa.float64(), float("inf")), "flag": (pa.bool_(), False), "raw": (pa.binary(), b"\\x00\\xff"),
      "price": (pa.decimal128(38, 10), decimal.Decimal("0.0000000003")), "day": (pa.date32(), when.date()),
      "instant": (pa.timestamp("ns", "UTC"), when), "local": (pa.timestamp("us"), when),
      "kind": (pa.dictionary(pa.int8(), pa.string()), "é\\n"), "counts": (pa.map_(pa.int32(), pa.int64()), [(1, 2**53 + 1)]),
      "parts": (pa.list_(pa.struct([("n", pa.string())])), [{"n": "a"}, None]),
  }
  table = pa.table({name: pa.array([value, None], type) for name, (type, value) in columns.items()})
  pq.write_table(table, input, compression="zstd")
  result = table.to_pylist()
`;

describeWith(['minio', 'python'], "pyarrow's Parquet", () => {
  it('keeps its types and values in a table that declares no columns', async () => {
    const file = join(tempFolder(), 'all.parquet');
    const [full, empty] = await runPython(WRITE, file);
    const location = s3Location();
    const config = writeConfig({ pipelines: [{ name: 'all', table: { location } }] });
    expect(await runWeir(['load', file, '-c', config])).toMatchObject({ code: 0, stderr: '' });
    const read = 'result = read_table(input, "delta-rs", "select * from t order by tiny").to_pylist()';
    expect(await runPython(read, location)).toEqual([
      { ...full, unsigned: String(full.unsigned), _rescued: null },
      { ...empty, _rescued: null },
    ]);
  });
});
