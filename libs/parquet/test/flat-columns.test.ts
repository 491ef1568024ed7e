import { columnFromValues, valueAt } from '@weir/columns';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { field, valuesOf } from '../../columns/test/arbitraries.ts';
import { readParquetFiles } from '../src/read/read-parquet.ts';
import { sourceOfBytes } from '../src/read/source.ts';
import { encodeParquet } from '../src/write/parquet-writer.ts';

const times = (length, generate) => Array.from({ length }, (_, row) => generate(row));

function write(declaration, values, compression = 'snappy') {
  const own = field('v', declaration);
  const rows = { fields: [own], columns: [columnFromValues(own.type, values)], length: values.length };
  return encodeParquet(rows, compression);
}

async function read(files, declaration) {
  const sources = files.map((file) => sourceOfBytes('file', file));
  const values = [];
  for await (const { columns, length } of readParquetFiles(sources, [field('v', declaration)])) {
    for (let row = 0; row < length; row++) values.push(valueAt(columns[0], row));
  }
  return values;
}

describe('columns with no null are read back', () => {
  it.each(['int', 'long not null', 'date', 'timestamp', 'string', 'string not null'])('%s', async (type) => {
    const pools = fc.array(valuesOf(field('v', type).type, false), { minLength: 1, maxLength: 40 });
    for (const [index, pool] of fc.sample(pools, { seed: 1, numRuns: 25 }).entries()) {
      const repeated = times(300 + index, (row) => pool[(row % 50 < 20 ? 0 : row * 7) % pool.length]);
      const files = [write(type, pool), write(type, repeated)];
      expect(await read(files, type)).toEqual([...pool, ...repeated]);
    }
  });

  it.each([
    ['plain', (row) => BigInt(row) * 2n ** 40n + 1n],
    ['from a large dictionary', (row) => BigInt((row * 31) % 5000)],
  ])('in several pages, %s', async (_, generate) => {
    const values = times(200_000, generate);
    const file = write('long', values);
    expect((await read([file], 'long')).join() === values.join()).toBe(true);
  });
});

it.each([
  ['a null', 'long', 'long', [...times(99, BigInt), null]],
  ['a narrower type', 'int', 'long', [-1, 2], [-1n, 2n]],
  ['a date for a timestamp', 'date', 'timestamp', [1], [86_400_000_000n]],
  ['a decimal of the same width', 'decimal(12,2)', 'decimal(12,2)', [150n]],
  ['strings that grow beyond a chunk', 'string', 'string', Array(3000).fill('x'.repeat(3000))],
])('%s is read back', async (_, stored, wanted, values, expected = values) => {
  const file = write(stored, values);
  expect(await read([file], wanted)).toEqual(expected);
});

it('a stored type of the right width and another meaning is refused', async () => {
  await expect(read([write('decimal(12,2)', [150n])], 'long')).rejects.toThrow('does not fit');
  await expect(read([write('long', [150n])], 'timestamp')).rejects.toThrow('does not fit');
  await expect(read([write('binary', [Uint8Array.of(255)])], 'string')).rejects.toThrow('does not fit');
});
