import { formatColumnType, formatValueAsJson, parseColumnType, rangeOfNumber, valueAt } from '@weir/columns';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { withDecodings } from '../src/field-matching.ts';
import { inferFields } from '../src/json/infer-fields.ts';
import { modelOfNumber } from '../src/json/infer-types.ts';
import { createJsonDecoder } from '../src/json/json-decoder.ts';
import { JsonSource } from '../src/json/source.ts';
import { decodeOne, feed } from './decoding.ts';

function decode(fields, messages) {
  const inferred = withDecodings(fields, () => ({ isExact: true, rescues: true }));
  const inputs = inferred.map(({ name, ...field }) => ({ path: [name], ...field }));
  const decoder = createJsonDecoder({ inputs, unknownFields: 'rescue', timeZone: 'UTC' });
  expect(messages.flatMap((message) => feed(decoder, message) ?? [])).toEqual([]);
  return decoder.finish();
}

/** Also checks that every message is a row, and that looking again soon adds nothing. */
function infer(messages, { existing, maxColumns = 1000 } = {}) {
  const before = existing ? parseColumnType(`struct<${existing}>`).fields : [];
  const grow = (known) => inferFields(known, decode(known, messages).rescued, { maxColumns }).fields;
  const fields = grow(grow(before));
  const { rescued } = decode(fields, messages);
  const again = inferFields(fields, rescued, { maxColumns });
  expect(again.fields).toBe(fields);
  return {
    columns: formatColumnType({ kind: 'struct', fields }).slice('struct<'.length, -1),
    left: messages.flatMap((_, row) => valueAt(rescued, row) ?? []),
    misfits: again.misfits.map(
      ({ column, count, type }) => `${count} ${column.join('.')}=${formatColumnType(type)}`,
    ),
  };
}

it.each([
  [['true', 'null'], 'boolean'],
  [['1', '9007199254740993'], 'bigint'],
  [['1', '2.5'], 'double'],
  [['10.0'], 'double'],
  [['18446744073709551615'], 'decimal(38,0)'],
  [['9007199254740993', '0.5'], 'decimal(38,18)'],
  [['0.10000000000000001'], 'decimal(38,18)'],
  [['1'.repeat(45)], 'string'],
  [['"2026-03-01T12:00:00+01:00"'], 'timestamp'],
  [['"2026-03-01T12:00:00Z"', '"soon"'], 'string'],
  [['"2026-03-01"'], 'string'],
  [['1', '"a"', '"b"'], 'string'],
  [['[]', '[{"a":1},{"b":[true]}]'], 'array<struct<a: bigint, b: array<boolean>>>'],
  [['{"17":1,"2026-03-01":2}'], 'map<string, bigint>'],
  [Array.from({ length: 60 }, (_, i) => `{"user${i}":true}`), 'map<string, boolean>'],
])('types %j', (values, type) => {
  expect(infer(values.map((value) => `{"v":${value}}`))).toMatchObject({ columns: `v: ${type}`, left: [] });
});

it.each([
  [['"n/a"', '1'], 'bigint', '"n/a"', 'string'],
  [['"2026-03-01T12:00:00Z"', '""'], 'timestamp', '""', 'string'],
  [['[]', '{"a":1}'], 'struct<a: bigint>', '[]', 'string'],
  [['1', '2', '1e400'], 'double', '1e400', 'string'],
  [['[1,"x",2]'], 'array<bigint>', '[null,"x"]', 'array<string>'],
])('does not let the odd one of %j decide', (values, type, odd, remedy) => {
  expect(infer(values.map((value) => `{"v":${value}}`))).toEqual({
    columns: `v: ${type}`,
    left: [`{"v":${odd}}`],
    misfits: [`1 v=${remedy}`],
  });
});

describe('an inferred column', () => {
  const cellOf = (type, value) => {
    const { columns, rescued } = decode(parseColumnType(`struct<v: ${type}>`).fields, [`{"v":${value}}`]);
    return [formatValueAsJson(columns[0].type, valueAt(columns[0], 0)), valueAt(rescued, 0)];
  };

  it.each([
    ['bigint', '1.2e1', '12'],
    ['bigint', '"-12"', '-12'],
    ['double', '"10.5"', '10.5'],
    ['double', '9007199254740992', '9007199254740992'],
    ['double', '1E300', '1e+300'],
    ['decimal(38,2)', '1.500', '1.50'],
    ['string', '1.50', '"1.5"'],
    ['string', '9007199254740993', '"9007199254740993"'],
    ['timestamp', '"2026-03-01 13:00:00.000000900+01:00"', '"2026-03-01T12:00:00Z"'],
    ['date', '"2026-03-01"', '"2026-03-01"'],
  ])('of %s stores %s', (type, value, stored) => {
    expect(cellOf(type, value)).toEqual([stored, null]);
  });

  it.each(
    Object.entries({
      bigint: [
        '"02134"',
        '"+15550100"',
        '"12e3"',
        '" 7"',
        '"-0"',
        '"7.0"',
        '10.5',
        'true',
        '[]',
        '"\\ud83d"',
      ],
      double: [
        '9007199254740993',
        '1152921504606847000',
        '0.10000000000000001',
        '1e400',
        '1e-400',
        '"NaN"',
        '"1.50"',
      ],
      float: ['16777217', '0.123456789'],
      boolean: ['1', '"true"', '"yes"'],
      string: ['true', '{"a":1}', '[]', '1e400', '"a\\ud83d"'],
      timestamp: ['""', '"2026-03-01"', '"2026-03-01T12:00:00"', '"2016-12-31T23:59:60Z"', '1772366400'],
      timestamp_ntz: ['"2026-03-01T12:00:00Z"'],
      date: ['"20260301"', '"2026-03-01T12:00:00Z"'],
      binary: ['"_w"'],
      'struct<a: bigint>': ['[]', '""'],
      'map<string, bigint>': ['{"\\ud83d":1}', '7'],
      'map<bigint, bigint>': ['{"07":1}'],
    }).flatMap(([type, values]) => values.map((value) => [type, value])),
  )('of %s rescues %s', (type, value) => {
    expect(cellOf(type, value)).toEqual(['null', `{"v":${value}}`]);
  });
});

describe('names that differ only by case', () => {
  it('are one column while no message has both', () => {
    expect(infer(['{"lotId":1}', '{"LOTID":2}']).columns).toBe('lotId: bigint');
    expect(infer(['{"LOTID":2}'], { existing: 'lotId: bigint' })).toMatchObject({
      columns: 'lotId: bigint',
      left: [],
    });
  });

  it('get a column each once one has', () => {
    const messages = ['{"P":"0.2","p":"1.5","P_2":"x"}'];
    const columns = 'p: string, P_2: string, P_2_2: string';
    expect(infer(messages, { existing: 'p: string' })).toMatchObject({ columns, left: [] });
    expect(infer(['{"o":{"p":1,"P":true}}']).columns).toBe('o: struct<p: bigint, P_2: boolean>');
  });

  it('give a declared column the exact spelling, in either order', () => {
    expect(decodeOne({ p: 'string' }, '{"p":"1.5","P":"0.2"}')).toEqual(['1.5', '{"P":"0.2"}']);
    expect(decodeOne({ p: 'int' }, '{"P":"x","p":1}')).toEqual(['1', '{"P":"x"}']);
    expect(decodeOne({ p: 'int', P: 'int' }, '{"P":2,"p":1}')).toEqual(['1', '2']);
    expect(decodeOne({ p: 'int' }, '{"P":2,"p":1}', { unknownFields: 'reject' }).code).toBe('unknown_field');
  });
});

it('rescues a name that Delta forbids, and not a field that says nothing', () => {
  const message = '{"a":null,"b":[],"c":{"x":{}},"d e":1,"":1,"_Rescued":1,"f":[null],"\\ud83d":1}';
  expect(infer([message])).toMatchObject({
    columns: '',
    left: ['{"d e":1,"":1,"_Rescued":1,"f":[null],"\\ud83d":1}'],
  });
});

it('extends structs at any depth up to maxColumns, and names what finds no room', () => {
  const existing = 'l: array<struct<a: int>>, s: struct<a: int not null>';
  expect(infer(['{"l":[{},{"b":"x"}],"S":{"a":1,"c":1,"d":2},"e":3}'], { existing, maxColumns: 4 })).toEqual({
    columns: 'l: array<struct<a: int, b: string>>, s: struct<a: int not null, c: bigint>',
    left: ['{"s":{"d":2},"e":3}'],
    misfits: ['1 s.d=bigint', '1 e=bigint'],
  });
});

it('gives fields under which every message is a row', () => {
  const message = fc.dictionary(fc.constantFrom('a', 'A', 'b', 'c'), fc.jsonValue({ maxDepth: 3 }));
  const property = fc.property(fc.array(message, { maxLength: 4 }), fc.nat(20), (messages, maxColumns) => {
    const texts = messages.map((value) => JSON.stringify(value));
    infer(texts, { maxColumns });
  });
  fc.assert(property, { seed: 3, numRuns: 200 });
});

it("adds no field inside a map's values, where delta-rs could not read the older files", () => {
  const existing = 'm: map<string, struct<a: bigint>>';
  expect(infer(['{"m":{"1":{"a":1,"b":2}}}'], { existing })).toMatchObject({
    columns: existing,
    left: [expect.stringContaining('"b":2')],
  });
});

it('studies a short number by a model that asks the same of a type', () => {
  const source = new JsonSource();
  const number = fc.stringMatching(/^-?(0|[1-9][01]{0,17})(\.[05]{1,16})?([eE]-?\d)?$/);
  const property = fc.property(number, (text) => {
    source.load(Buffer.from(text));
    expect(rangeOfNumber(modelOfNumber(source, 0))).toEqual(rangeOfNumber(text));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
