import { columnFromValues, formatValue, parseValue } from '@weir/columns';
import fc from 'fast-check';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { describe, expect, it } from 'vitest';
import { field, NESTED, PRIMITIVES, valuesOf } from '../../columns/test/arbitraries.ts';
import { FileEncoder } from '../src/files/file-encoder.ts';

const rowsOf = (fields, rows) => ({
  fields,
  length: rows.length,
  columns: fields.map(({ type }, i) =>
    columnFromValues(
      type,
      rows.map((row) => row[i]),
    ),
  ),
});

function encode(fields, chunks, { partitionColumns = [], statsColumns, ...options } = {}) {
  const encoder = new FileEncoder(
    { fields, partitionColumns, statsColumns: statsColumns ?? fields.map(({ name }) => [name]) },
    { compression: 'snappy', maxBufferedBytes: 1 << 30, ...options },
  );
  for (const chunk of chunks) encoder.add(rowsOf(fields, chunk));
  return encoder.finish();
}

const parsers = {
  timestampFromMicroseconds: (micros) => micros,
  dateFromDays: (days) => days,
  stringFromBytes: (bytes) => Buffer.from(bytes).toString(),
};
const read = (file) => parquetReadObjects({ file: file.bytes.buffer, compressors, parsers, utf8: false });

/** hyparquet gives structs and maps as objects, a missing list as undefined, and decimals as doubles. */
function asHyparquetGives(type, value) {
  if (value === null) return expect.toBeOneOf([null, undefined]);
  switch (type.kind) {
    case 'decimal':
      return expect.toSatisfy((read) => {
        const wanted = Number(formatValue(type, value));
        return Math.abs(read - wanted) <= Math.abs(wanted) * 1e-14;
      });
    case 'struct':
      return Object.fromEntries(type.fields.map((f, i) => [f.name, asHyparquetGives(f.type, value[i])]));
    case 'array':
      return value.map((item) => asHyparquetGives(type.element, item));
    case 'map':
      return Object.fromEntries(value.map(([key, item]) => [key, asHyparquetGives(type.value, item)]));
    default:
      return value;
  }
}

const statsOf = (type, values) => encode([field('v', type)], [values.map((value) => [value])])[0].stats;

describe('Parquet files', () => {
  it.each(['snappy', 'zstd'])('hold every type, as another reader sees it (%s)', async (compression) => {
    const fields = [...PRIMITIVES, ...NESTED].map((type, i) => field(`c${i}`, type));
    const rows = fc.sample(valuesOf({ kind: 'struct', fields }, false), { seed: 1, numRuns: 120 });
    const [file] = encode(fields, [rows.slice(0, 1), rows.slice(1, 50), rows.slice(50)], { compression });
    expect(await read(file)).toEqual(rows.map((row) => asHyparquetGives({ kind: 'struct', fields }, row)));
    const { codec } = parquetMetadata(file.bytes.buffer).row_groups[0].columns[0].meta_data;
    expect(codec).toBe(compression.toUpperCase());
  });

  it('hold one row of a null boolean, an empty list and a null struct', async () => {
    const fields = [field('b', 'boolean'), field('l', 'array<int>'), field('s', 'struct<x: int not null>')];
    const [row] = await read(encode(fields, [[[null, [], null]]])[0]);
    expect([row.b, row.l, row.s ?? null]).toEqual([null, [], null]);
  });

  it('join row groups into one file, the same each time, in a buffer of its own', async () => {
    const fields = [field('id', 'int'), field('kind', 'string'), field('text', 'string')];
    const chunks = Array.from({ length: 7 }, (_, chunk) =>
      Array.from({ length: 100 }, (_, i) => [chunk * 100 + i, `k${i % 3}`, `${chunk} ${i}`.padEnd(22_000)]),
    );
    const [file, ...others] = encode(fields, chunks);
    expect(others).toEqual([]);
    expect(parquetMetadata(file.bytes.buffer).row_groups.length).toBe(4);
    expect((await read(file)).map(Object.values)).toEqual(chunks.flat());
    expect(JSON.parse(file.stats)).toMatchObject({ numRecords: 700, maxValues: { id: 699 } });
    expect(file.bytes.buffer.byteLength).toBe(file.bytes.length);
    expect(Buffer.compare(encode(fields, chunks)[0].bytes, file.bytes)).toBe(0);
  });

  it('take names and field ids from the layout', () => {
    const id = (n) => ({ 'parquet.fieldId': n });
    const inner = { ...field('col-2', 'int'), metadata: id(2) };
    const fields = [
      { name: 'col-1', type: { kind: 'struct', fields: [inner] }, nullable: true, metadata: id(1) },
    ];
    const encoder = new FileEncoder(
      { fields, partitionColumns: [], statsColumns: [['col-1', 'col-2']] },
      { compression: 'snappy', maxBufferedBytes: 1 << 20 },
    );
    encoder.add(rowsOf([field('device', 'struct<width: int>')], [[[7]], [null]]));
    const [file] = encoder.finish();
    const schema = parquetMetadata(file.bytes.buffer).schema.slice(1);
    expect(schema.map((element) => `${element.name}=${element.field_id}`)).toEqual(['col-1=1', 'col-2=2']);
    expect(JSON.parse(file.stats).nullCount).toEqual({ 'col-1': { 'col-2': 1 } });
    expect(encoder.finish()).toEqual([]);
  });

  it.each([1 << 30, 200])(
    'put each row in its partition once (buffer of %i bytes)',
    async (maxBufferedBytes) => {
      const fields = [field('__proto__', 'string'), field('id', 'int'), field('on', 'boolean')];
      const docks = ['north dock', 'a/b', '7%', null, '', 'null'];
      const rows = Array.from({ length: 120 }, (_, id) => [docks[id % 6], id, id % 5 ? id % 5 > 2 : null]);
      const chunks = [rows.slice(0, 60), rows.slice(60)];
      const files = encode(fields, chunks, { partitionColumns: ['on', '__proto__'], maxBufferedBytes });
      expect(files.length).toBe(maxBufferedBytes === 200 ? 30 : 15);
      const found = [];
      for (const file of files) {
        for (const row of await read(file)) found.push([row, Object.values(file.partitionValues)]);
      }
      expect(found.sort(([a], [b]) => a.id - b.id)).toEqual(
        rows.map(([dock, id, on]) => [{ id }, [on === null ? null : String(on), dock || null]]),
      );
    },
  );
});

describe('statistics', () => {
  it('round the least time down and the greatest up', () => {
    const stats = JSON.parse(
      statsOf('timestamp', [parseValue({ kind: 'timestamp' }, '2026-03-01 06:07:08.009750')]),
    );
    expect([stats.minValues.v, stats.maxValues.v]).toEqual([
      '2026-03-01T06:07:08.009Z',
      '2026-03-01T06:07:08.010Z',
    ]);
  });

  it('keep every digit, with no exponent', () => {
    expect(statsOf('decimal(18,0)', [899999999999999999n])).toContain('"maxValues":{"v":899999999999999999}');
    expect(statsOf('decimal(20,10)', [3n])).toContain('"minValues":{"v":0.0000000003}');
    expect(statsOf('bigint', [9007199254740993n, 9007199254740992n])).toContain(
      '"minValues":{"v":9007199254740992},"maxValues":{"v":9007199254740993}',
    );
  });

  it('order strings by UTF-8', () => {
    expect(JSON.parse(statsOf('string', ['🌲', 'ｚ']))).toMatchObject({
      minValues: { v: 'ｚ' },
      maxValues: { v: '🌲' },
    });
  });

  it.each([[[2.5, NaN]], [[NaN, 2.5]], [[2.5, Infinity]], [[-Infinity, 1]]])(
    'give no bounds for %j',
    (values) => {
      expect(statsOf('double', values)).toBe(
        '{"numRecords":2,"minValues":{},"maxValues":{},"nullCount":{"v":0}}',
      );
    },
  );

  it('stay small beside very long strings', () => {
    expect(statsOf('string', ['a'.repeat(100_000), 'b'.repeat(100_000)]).length).toBeLessThan(160);
  });

  it.each(PRIMITIVES)('never exclude a value that is present: %s', (declaration) => {
    const { type } = field('v', declaration);
    const order = (a, b) =>
      typeof a === 'string' ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : a < b ? -1 : a <= b ? 0 : 1;
    let boundsSeen = 0;
    const property = fc.property(fc.array(valuesOf(type), { minLength: 1 }), (values) => {
      const stats = statsOf(declaration, values);
      expect(JSON.parse(stats).nullCount.v).toBe(values.filter((value) => value === null).length);
      for (const [side, sign] of [
        ['minValues', 1],
        ['maxValues', -1],
      ]) {
        const parsed = JSON.parse(stats)[side].v;
        if (parsed === undefined) continue;
        const text = typeof parsed === 'string' ? parsed : stats.match(`"${side}":{"v":(.*?)}`)[1];
        const bound = parseValue(type, text);
        boundsSeen++;
        for (const value of values.filter((value) => value !== null)) {
          expect(value).not.toBeNaN();
          expect(sign * order(bound, value)).toBeLessThanOrEqual(0);
        }
      }
    });
    fc.assert(property, { seed: 2, numRuns: 60 });
    expect(boundsSeen > 0).toBe(!['boolean', 'binary'].includes(declaration));
  });
});
