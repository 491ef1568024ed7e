import { isDeepStrictEqual } from 'node:util';
import { columnFromValues, concatenate, isNullAt, valueAt } from '@weir/columns';
import fc from 'fast-check';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import { compressors } from 'hyparquet-compressors';
import { describe, expect, it } from 'vitest';
import { kernelSourceDigest } from '../../../tools/build/kernel-sources.ts';
import { field, NESTED, PRIMITIVES, valuesOf } from '../../columns/test/arbitraries.ts';
import { readParquet } from '../src/read/read-parquet.ts';
import { sourceOfBytes } from '../src/read/source.ts';
import { SOURCE_DIGEST } from '../src/write/kernel/compiled.ts';
import { encodeParquet, ParquetWriter } from '../src/write/parquet-writer.ts';

const times = (length, generate) => Array.from({ length }, (_, row) => generate(row));
/** Well mixed, and different for each 32-bit number. */
const scramble = (n) => Math.imul(n ^ (n >>> 7), 0x2c1b3c6d) >>> 0;

function rowsOf(declaration, values) {
  const own = field('v', declaration);
  return { fields: [own], columns: [columnFromValues(own.type, values)], length: values.length };
}

const write = (declaration, values, compression = 'snappy') =>
  encodeParquet(rowsOf(declaration, values), compression);
const chunkOf = (file) => parquetMetadata(file.buffer).row_groups[0].columns[0].meta_data;
const hasDictionary = (file) => chunkOf(file).dictionary_page_offset !== undefined;

async function readWithWasm(file, declaration) {
  const values = [];
  // A field that the file lacks keeps our own decoder out of it.
  const fields = [field('v', declaration), field('absent', 'int')];
  for await (const { columns, length } of readParquet(sourceOfBytes('file', file), fields)) {
    for (let row = 0; row < length; row++) values.push(valueAt(columns[0], row));
  }
  return values;
}

async function readWithHyparquet(file) {
  const rows = await parquetReadObjects({ file: file.buffer, compressors });
  return rows.map(({ v }) => v ?? null);
}

/** Compares only the first row that differs, since `toEqual` is slow on long lists. */
function expectRows(actual, expected) {
  const row = expected.findIndex((value, i) => !isDeepStrictEqual(actual[i], value));
  expect([row, actual[row], actual.length]).toEqual([row, expected[row], expected.length]);
}

/** For types whose values both readers give in our form. */
async function readBack(declaration, values, compression) {
  const file = write(declaration, values, compression);
  expectRows(await readWithWasm(file, declaration), values);
  expectRows(await readWithHyparquet(file), values);
  return file;
}

/** Walks the page headers, whose sizes must add up to those in the footer. */
function entriesByPage(file) {
  const chunk = chunkOf(file);
  const start = Number(chunk.dictionary_page_offset ?? chunk.data_page_offset);
  const reader = { view: new DataView(file.buffer), offset: start };
  const counts = [];
  let uncompressed = 0;
  while (reader.offset < start + Number(chunk.total_compressed_size)) {
    const headerStart = reader.offset;
    const { field_2: size, field_3: compressedSize, field_5: data } = deserializeTCompactProtocol(reader);
    uncompressed += reader.offset - headerStart + size;
    reader.offset += compressedSize;
    if (data) counts.push(data.field_1);
  }
  const totals = [reader.offset - start, uncompressed, counts.reduce((sum, count) => sum + count)];
  expect(totals).toEqual(
    [chunk.total_compressed_size, chunk.total_uncompressed_size, chunk.num_values].map(Number),
  );
  return counts;
}

/** The footer's bounds as they are stored. hyparquet's own conversion would round decimals. */
function statisticsOf(file) {
  const view = new DataView(file.buffer);
  const offset = file.length - 8 - view.getUint32(file.length - 8, true);
  const stored = deserializeTCompactProtocol({ view, offset }).field_4[0].field_1[0].field_3.field_12;
  const [max, min] = [stored.field_5, stored.field_6].map((bytes) => bytes && Buffer.from(bytes));
  return { nulls: Number(stored.field_3), min, max, isMaxExact: stored.field_7, isMinExact: stored.field_8 };
}

function boundsOf(file, { kind }) {
  const { min, max } = statisticsOf(file);
  const decode = {
    BOOLEAN: (bytes) => bytes[0] === 1,
    INT32: (bytes) => (kind === 'decimal' ? BigInt(bytes.readInt32LE()) : bytes.readInt32LE()),
    INT64: (bytes) => bytes.readBigInt64LE(),
    FLOAT: (bytes) => bytes.readFloatLE(),
    DOUBLE: (bytes) => bytes.readDoubleLE(),
    BYTE_ARRAY: (bytes) => bytes,
    FIXED_LEN_BYTE_ARRAY: (bytes) => BigInt.asIntN(8 * bytes.length, BigInt(`0x${bytes.toString('hex')}`)),
  }[chunkOf(file).type];
  return [min, max].map((bytes) => bytes && decode(bytes));
}

const declarations = fc.letrec((tie) => {
  const part = (name) =>
    fc.tuple(tie(name), fc.constantFrom('', '', ' not null')).map((words) => words.join(''));
  return {
    top: part('type'),
    type: fc.oneof(
      { maxDepth: 4, depthSize: 'xlarge' },
      fc.constantFrom(...PRIMITIVES),
      part('type').map((element) => `array<${element}>`),
      part('type').map((value) => `map<string, ${value}>`),
      fc.tuple(part('type'), part('type')).map(([a, b]) => `struct<a: ${a}, b: ${b}>`),
    ),
  };
}).top;

function sampleOf(declaration, seed, count) {
  const { type, nullable } = field('v', declaration);
  return fc.sample(valuesOf(type, nullable), { seed, numRuns: count });
}

it('has a kernel that is compiled from its present source (`npm run kernel` compiles it)', () => {
  expect(SOURCE_DIGEST).toBe(kernelSourceDigest('parquet'));
});

describe('values', () => {
  it('come back from any nesting of structs, lists and maps', async () => {
    for (const [seed, declaration] of fc.sample(declarations, { seed: 1, numRuns: 60 }).entries()) {
      const distinct = sampleOf(declaration, seed, 1 + (seed % 12));
      // Repeats make dictionaries, and runs of levels.
      const values = distinct.flatMap((value, i) => times((seed + i) % 3 === 0 ? 17 : 1, () => value));
      expectRows(await readWithWasm(write(declaration, values), declaration), values);
    }
  });

  it('are the same in files written together as in each written alone', () => {
    for (const [seed, declaration] of fc.sample(declarations, { seed: 2, numRuns: 30 }).entries()) {
      const distinct = sampleOf(declaration, seed, 9);
      const values = times(300, (row) => distinct[scramble(row >> (seed % 7)) % 9]);
      const rows = rowsOf(declaration, values);
      // Long stretches of neighbours, and scattered rows.
      const fileOf = (row) => (row < 130 ? 0 : scramble(row) % 3);
      const selections = times(3, (file) =>
        Int32Array.from(values.keys()).filter((row) => fileOf(row) === file),
      );
      const writers = selections.map(() => new ParquetWriter(rows.fields, 'snappy'));
      for (const [i, { bytes }] of ParquetWriter.writeRowGroups(writers, rows, selections).entries()) {
        const alone = write(
          declaration,
          Array.from(selections[i], (row) => values[row]),
        );
        expect(Buffer.compare(concatenate([bytes, writers[i].finish()]), alone), declaration).toBe(0);
      }
    }
  });

  it('tell null from empty at each depth', async () => {
    await readBack('array<array<int>>', [null, [], [null], [[]], [[null]], [[1], [], null, [null, 2]], null]);
    const declaration = 'struct<a: struct<b: array<int not null> not null> not null>';
    const values = [null, [[[]]], [[[1, 2]]], null];
    expectRows(await readWithWasm(write(declaration, values), declaration), values);
  });

  it.each([...PRIMITIVES, ...NESTED])('may be all null, or none at all (%s)', async (declaration) => {
    const file = await readBack(declaration, Array(20).fill(null));
    expect(statisticsOf(file)).toEqual({ nulls: 20 });
    expect(parquetMetadata((await readBack(declaration, [])).buffer).row_groups).toEqual([]);
  });

  it('keep every digit and the sign of a decimal of any precision', async () => {
    for (let precision = 1; precision <= 38; precision++) {
      const declaration = `decimal(${precision},${precision >> 1})`;
      const limit = 10n ** BigInt(precision) - 1n;
      const distinct = [0n, -1n, limit, null, -limit, limit / 7n, 1n];
      const values = precision % 2 === 0 ? distinct : [...distinct, ...distinct];
      const file = write(declaration, values);
      expectRows(await readWithWasm(file, declaration), values);
      expect(boundsOf(file, { kind: 'decimal' })).toEqual([-limit, limit]);
    }
  });

  it('include strings of any length that end where their buffer does', async () => {
    for (const length of [0, 1, 3, 4, 7, 8, 9, 160, 161]) {
      const values = times(12, (row) => String.fromCharCode(97 + row).repeat(row % 2 === 0 ? row : length));
      const rows = rowsOf('string', values);
      const [column] = rows.columns;
      const bytes = Uint8Array.of(33, ...column.bytes.subarray(0, column.offsets[12])).subarray(1);
      const file = encodeParquet({ ...rows, columns: [{ ...column, bytes }] }, 'snappy');
      expectRows(await readWithHyparquet(file), values);
    }
  });

  it.each([
    ['int not null', [1, null], 'v'],
    ['struct<a: int not null>', [null, [null]], 'v.a'],
    ['array<int not null>', [[1, null]], 'v.list.element'],
    ['map<string, int>', [[[null, 1]]], 'v.key_value.key'],
  ])('are refused if null where %s allows none', (declaration, values, path) => {
    expect(() => write(declaration, values)).toThrow(`${path} holds a null`);
  });

  it('are refused if their column is not that of the field', () => {
    const rows = rowsOf('int', [1]);
    expect(() => encodeParquet({ ...rows, fields: [field('v', 'bigint')] }, 'snappy')).toThrow('shape');
    expect(() => encodeParquet({ ...rows, length: 2 }, 'snappy')).toThrow('shape');
    const cut = { ...rows.columns[0], values: new Int32Array() };
    expect(() => encodeParquet({ ...rows, columns: [cut] }, 'snappy')).toThrow('shorter than it says');
  });
});

describe('pages', () => {
  const text = (n) => `${scramble(n)}`.padEnd(n % 400, '.');
  const noise = (n) => times(30, (i) => scramble(30 * n + i).toString(36)).join('');

  it.each([
    ['string', 'zstd', 4000, (row) => (row % 5 === 0 ? null : noise(row))],
    ['bigint not null', 'snappy', 40_000, (row) => BigInt(scramble(row)) << 20n],
    [
      'array<string>',
      'snappy',
      2000,
      (row) => (row % 9 === 0 ? null : times(row % 7, (i) => (i === 2 ? null : text(7 * row + i)))),
    ],
    [
      'array<int>',
      'zstd',
      300,
      (row) => times(row % 4 === 0 ? 0 : 777, (i) => (i % 11 === 0 ? null : scramble(row + i) % 100)),
    ],
  ])('share the values of a long chunk (%s, %s)', async (declaration, compression, count, generate) => {
    const file = await readBack(declaration, times(count, generate), compression);
    expect(entriesByPage(file).length).toBeGreaterThan(1);
  });

  it('end only where a row does', async () => {
    const values = times(3, (row) => times(300 + row, (i) => `${row} ${i}`.padEnd(1000)));
    expect(entriesByPage(await readBack('array<string>', values))).toEqual([300, 301, 302]);
  });

  it('lie where the footer says in a file of several row groups', async () => {
    const groups = [[], ['a', 'a', null], [], times(50, text), [null]];
    const writer = new ParquetWriter([field('v', 'string')], 'snappy');
    const pieces = groups.map((values) => {
      write('int', [1]);
      return writer.writeRowGroup(rowsOf('string', values)).bytes;
    });
    const file = concatenate([...pieces, writer.finish()]);
    expectRows(await readWithWasm(file, 'string'), groups.flat());
    expectRows(await readWithHyparquet(file), groups.flat());
  });
});

describe('dictionaries', () => {
  /** Each number twice, so that none is given up for lack of repeats. Then a run, and a group that is not full. */
  const indexes = (size) => [...times(2 * size, (i) => i >> 1), ...Array(21).fill(size - 1), 0, size - 1, 0];

  it.each(times(15, (i) => i + 1))('have indexes of %i bits', async (bits) => {
    const values = indexes(2 ** (bits - 1) + 1).map((index) => scramble(index) | 0);
    expect(hasDictionary(await readBack('int not null', values))).toBe(true);
  });

  it.each([
    ['32,768 numbers', true, 'int', () => indexes(2 ** 15)],
    ['32,769 numbers', false, 'int', () => indexes(2 ** 15 + 1)],
    ['256 KiB of text', true, 'string', () => indexes(256).map((n) => `${n}`.padEnd(1024))],
    ['more text', false, 'string', () => indexes(257).map((n) => `${n}`.padEnd(1024))],
    ['values that stop repeating', false, 'string', () => times(1000, (row) => `${Math.max(row, 50)}`)],
  ])('hold %s: %s', async (_, isHeld, declaration, generate) => {
    const values = generate();
    const file = write(declaration, values);
    expectRows(await readWithHyparquet(file), values);
    expect(hasDictionary(file)).toBe(isHeld);
  });

  it.each([
    ['bigint', times(200, (i) => BigInt(scramble(scramble(i)) | 0) << 32n)],
    ['double', [0, -0, Number.NaN, Number.MIN_VALUE, -Number.MIN_VALUE]],
    ['tinyint', [-128, -1, 0, 127]],
    ['smallint', [-32768, -1, 255, 32767]],
    ['string', times(14, (length) => times(length + 1, (at) => '\0'.repeat(at).padEnd(length, 'a'))).flat()],
  ])('keep apart values that differ little (%s)', async (declaration, distinct) => {
    expect(hasDictionary(await readBack(declaration, [...distinct, null, ...distinct]))).toBe(true);
  });

  it('keep apart strings that have the same hash', async () => {
    // The second word of each is chosen to undo the difference that its first makes to the hash.
    const turned = (hash) => BigInt.asUintN(64, (hash << 32n) | (hash >> 32n));
    const mix = (hash, word) => BigInt.asUintN(64, (turned(hash) ^ word) * 0x9e3779b97f4a7c15n);
    const colliding = (n) => new Uint8Array(BigUint64Array.of(n, turned(mix(16n, n))).buffer);
    for (const count of [10, 100]) {
      const values = times(2 * count, (row) => colliding(BigInt(row >> 1)));
      const file = write('binary', values);
      expectRows(await readWithWasm(file, 'binary'), values);
      expect(hasDictionary(file)).toBe(count === 10);
    }
  });
});

describe('footer statistics', () => {
  const compare = (a, b) => (a instanceof Uint8Array ? Buffer.compare(a, b) : Number(a > b) - Number(a < b));

  it.each(PRIMITIVES)('count the nulls and enclose the values of %s', (declaration) => {
    const { type } = field('v', declaration);
    for (let seed = 0; seed < 25; seed++) {
      const distinct = sampleOf(declaration, seed, 1 + (seed % 9)).filter((value) => !Number.isNaN(value));
      const values = seed % 2 === 0 ? [null, ...distinct] : [...distinct, null, ...distinct];
      const sorted = values
        .filter((value) => value !== null)
        .map((value) => (typeof value === 'string' ? Buffer.from(value) : value))
        .sort(compare);
      const file = write(declaration, values);
      const { nulls, isMinExact, isMaxExact } = statisticsOf(file);
      const [min, max] = boundsOf(file, type);
      expect(nulls).toBe(values.length - sorted.length);
      if (sorted.length === 0 || (min === undefined && sorted.at(-1).length > 64)) continue;
      expect(compare(min, sorted[0])).toBeOneOf(isMinExact ? [0] : [-1, 0]);
      expect(compare(max, sorted.at(-1))).toBeOneOf(isMaxExact ? [0] : [0, 1]);
    }
  });

  it('are the least and greatest of strings that differ anywhere, or only in length', () => {
    const part = fc
      .uint8Array({ min: 0, max: 2, maxLength: 3 })
      .map((bytes) => bytes.map((byte) => byte * 127));
    const lists = fc.array(fc.tuple(fc.nat(18), part), { minLength: 1, maxLength: 12 });
    for (const list of fc.sample(lists, { seed: 1, numRuns: 500 })) {
      const values = list.map(([shared, rest]) => Buffer.concat([Buffer.alloc(shared, 127), rest]));
      const sorted = values.toSorted(Buffer.compare);
      expect(boundsOf(write('binary', values), { kind: 'binary' })).toEqual([sorted[0], sorted.at(-1)]);
    }
  });

  it.each(['float', 'double'])('enclose both zeros of a %s, and give no bounds with NaN', (kind) => {
    const bounds = (values) => boundsOf(write(kind, values), { kind });
    for (const zero of [0, -0]) expect(bounds([zero])).toEqual([-0, 0]);
    expect(bounds([Infinity, 1, -Infinity])).toEqual([-Infinity, Infinity]);
    for (const at of [0, 1, 2])
      expect(bounds([2, 1, 3].with(at, Number.NaN))).toEqual([undefined, undefined]);
  });

  it('shorten a long string between characters, and say so', () => {
    expect(statisticsOf(write('string', ['é'.repeat(100), '\uD7FF'.repeat(100)]))).toEqual({
      nulls: 0,
      min: Buffer.from('é'.repeat(32)),
      max: Buffer.from(`${'\uD7FF'.repeat(31)}\uE000`),
      isMinExact: false,
      isMaxExact: false,
    });
  });

  it('give no bounds where no short one is true', () => {
    expect(statisticsOf(write('string', ['a', '\u{10FFFF}'.repeat(40)])).max).toBeUndefined();
    expect(statisticsOf(write('binary', [new Uint8Array(65).fill(255)])).max).toBeUndefined();
  });

  it('count null and empty lists among the nulls of their elements', () => {
    const file = write('array<int>', [null, [], [5, null], [7]]);
    expect([statisticsOf(file).nulls, ...boundsOf(file, { kind: 'integer' })]).toEqual([3, 5, 7]);
  });
});

describe('the bytes of a file', () => {
  const hexOf = (rows, compression) => Buffer.from(encodeParquet(rows, compression)).toString('hex');

  it.each(['snappy', 'zstd'])('do not depend on what was written before (%s)', (compression) => {
    const all = [...PRIMITIVES, ...NESTED].map((declaration, seed) => {
      const distinct = sampleOf(declaration, seed, 11);
      return rowsOf(declaration, seed % 2 === 0 ? distinct : [...distinct, ...distinct]);
    });
    // Its last group of indexes is mostly padding.
    all.push(
      rowsOf(
        'int not null',
        times(1601, (row) => row % 200),
      ),
    );
    const first = all.map((rows) => hexOf(rows, compression));
    const large = rowsOf(
      'array<bigint>',
      times(500, (row) => (row % 3 === 0 ? null : times(9, (i) => BigInt(-1 - i - row)))),
    );
    for (const [i, rows] of [...all.entries()].reverse()) {
      encodeParquet(large, compression);
      expect(hexOf(rows, compression)).toBe(first[i]);
    }
  });

  it.each(PRIMITIVES)('do not depend on what lies under nulls or in spare room (%s)', (declaration) => {
    const others = sampleOf(`${declaration} not null`, 1, 40);
    const values = others.slice(0, 21).map((value, row) => (row % 4 === 0 ? null : value));
    const rows = rowsOf(declaration, values);
    const [clean] = rows.columns;
    const { length, nullCount, validity } = clean;
    const filled = others.map((other, row) => (row >= length || isNullAt(clean, row) ? other : values[row]));
    const dirty = { ...columnFromValues(clean.type, filled), length, nullCount, validity };
    expect(hexOf({ ...rows, columns: [dirty] }, 'snappy')).toBe(hexOf(rows, 'snappy'));
  });
});

it.each(['timestamp', 'timestamp_ntz'])('marks a %s for readers that know only converted types', (type) => {
  expect(parquetMetadata(write(type, [0n]).buffer).schema[1].converted_type).toBe('TIMESTAMP_MICROS');
});
