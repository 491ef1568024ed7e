import { describe, expect, it } from 'vitest';
import { MAX_NESTING_DEPTH, MAX_RECORD_BYTES } from '../src/record-decoder.ts';
import { decodeOne, decoderFor, feed } from './decoding.ts';

const fault = (code, text) => ({ code, message: expect.stringContaining(text) });

describe('values', () => {
  it.each([
    ['bigint', '9007199254740993', '9007199254740993'],
    ['bigint', '"9007199254740992"', '9007199254740992'],
    ['int', '" 12 "', '12'],
    ['int', '1.20e2', '120'],
    ['decimal(20,10)', '3e-10', '0.0000000003'],
    ['double', '"-Infinity"', '-Infinity'],
    ['boolean', '"TRUE"', 'true'],
    ['boolean', '0', 'false'],
    ['string', '1.50', '1.50'],
    ['string', '{"a": [true]}', '{"a": [true]}'],
    ['string', '"\\ud83c\\udf32\\u00e9\\n\\/ｚ"', '🌲é\n/ｚ'],
    ['string', `"${'x'.repeat(600)}"`, 'x'.repeat(600)],
    ['string', 'null', null],
    ['binary', '"-_8"', '+/8='],
    ['timestamp', '"2026-03-01T01:00:00\\u002b01:00"', '2026-03-01T00:00:00Z'],
    ['map<int, string>', '{"1":"a","2":null,"01":"b"}', '{"1":"b","2":null}'],
    ['map<string, int>', '{"a":"x","A":1,"\\u0061":2}', '{"a":2,"A":1}'],
    ['array<struct<a: int>>', '[{"A":1},null,{}]', '[{"a":1},null,{"a":null}]'],
  ])('%s takes %s', (type, json, text) => {
    expect(decodeOne({ v: type }, `{"v":${json}}`)).toEqual([text]);
  });

  it.each([
    ['int', '2147483648', 'out_of_range', '"v" is outside the range of int'],
    ['int', '1.5', 'type_mismatch', '"v" has a fraction'],
    ['int', '""', 'type_mismatch', '"v" is a string'],
    ['decimal(5,2)', '1.005', 'type_mismatch', 'more fraction digits'],
    ['double', 'NaN', 'invalid_json', '"v"'],
    ['timestamp', '1772366400000', 'type_mismatch', 'timestamp_millis(...)'],
    ['timestamp', '"1772366400000"', 'type_mismatch', 'timestamp_millis(...)'],
    ['binary', '"not base64"', 'type_mismatch', 'base64'],
    ['string', '"\\ud83c"', 'invalid_utf8', '"v"'],
    ['string not null', 'null', 'missing_value', '"v"'],
    ['array<struct<a: int not null>>', '[{"a":1},{}]', 'missing_value', '"v[1].a"'],
    ['map<string, int not null>', '{"k":null}', 'missing_value', '"v.k"'],
    ['map<int, int>', '{"k":1}', 'type_mismatch', 'key'],
    ['struct<a: int>', '[]', 'type_mismatch', 'is an array, not a JSON object'],
  ])('%s refuses %s', (type, json, code, text) => {
    expect(decodeOne({ v: type }, `{"v":${json}}`)).toEqual(fault(code, text));
  });

  it('takes dates and zoneless times in the time zone', () => {
    const inputs = [
      ['a', 'date'],
      ['a', 'timestamp'],
      ['b', 'timestamp'],
    ];
    expect(
      decodeOne(inputs, '{"a":"2026-03-01T20:00:00Z","b":"2026-03-02 09:00"}', { timeZone: 'Asia/Tokyo' }),
    ).toEqual(['2026-03-02', '2026-03-01T20:00:00Z', '2026-03-02T00:00:00Z']);
  });
});

describe('messages', () => {
  it.each([
    '\uFEFF{"lotId":2}',
    ' {\r\n\t"lotId" : 2\r\n}\n',
    '{"LOTID":2}',
    '{"lot\\u0049d":2}',
    '{"lotId":"unfit","lotId":2}',
    '{"lotId":null,"lotId":2}',
  ])('%j is an ordinary row', (message) => {
    expect(decodeOne({ lotId: 'int not null' }, message)).toEqual(['2']);
  });

  it.each([
    ['', 'invalid_json', 'the message ends'],
    ['{"a":1}{"a":2}', 'invalid_json', 'at byte 7'],
    ['{"a":1,}', 'invalid_json', 'at byte 7'],
    ['{"a":1}\0', 'invalid_json', 'at byte 7'],
    ['[{"a":1}]', 'type_mismatch', 'The message is an array'],
    ['null', 'type_mismatch', 'The message is null'],
    [Buffer.from('{"other":"caf\xe9"}', 'latin1'), 'invalid_utf8', '"other"'],
    [Buffer.from('{"a":1}', 'utf16le'), 'invalid_utf8', 'UTF-16'],
    ['\0\0\0\0\x07{"a":1}', 'invalid_json', 'schema registry'],
  ])('%j is refused', (message, code, text) => {
    expect(decodeOne({ a: 'int' }, message)).toEqual(fault(code, text));
  });

  it('are refused beyond the limits, and taken at them', () => {
    const nested = (depth) => `{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
    const sized = (size) => `{"a":"${'x'.repeat(size - 8)}"}`;
    const decoder = decoderFor({ a: 'string' });
    expect(feed(decoder, nested(MAX_NESTING_DEPTH))).toBeUndefined();
    expect(feed(decoder, nested(MAX_NESTING_DEPTH + 1))?.code).toBe('nesting_too_deep');
    expect(feed(decoder, nested(500_000))?.code).toBe('nesting_too_deep');
    expect(feed(decoder, sized(MAX_RECORD_BYTES))).toBeUndefined();
    expect(feed(decoder, sized(MAX_RECORD_BYTES + 1))?.code).toBe('record_too_large');
  });

  it('can be taken whole, as JSON text', () => {
    expect(decodeOne({ '': 'string', a: 'int' }, ' {"a": 1, "b": 2}\n')).toEqual(['{"a": 1, "b": 2}', '1']);
    expect(decodeOne({ '': 'string' }, '"text"')).toEqual(['"text"']);
  });

  it('need the parents of a not-null path, and no others', () => {
    expect(decodeOne({ 'a.b': 'int' }, '{"a":null}')).toEqual([null]);
    expect(decodeOne({ 'a.b': 'int not null' }, '{}')).toEqual(fault('missing_value', '"a.b"'));
    expect(decodeOne({ a: 'struct<b: int not null>' }, '{}')).toEqual([null]);
  });
});

describe('unknown fields', () => {
  it.each([
    [{ a: 'int' }, '{"x":1e400,"a":1,"__proto__":{"a":1}}', '{"x":1e400,"__proto__":{"a":1}}'],
    [{ 'm.a': 'int' }, '{"m":{"a":1,"b":2},"c":3}', '{"m":{"b":2},"c":3}'],
    [{ l: 'array<struct<a: int>>' }, '{"l":[{"a":1},{"b":2}]}', '{"l":[null,{"b":2}]}'],
    [{ m: 'map<string, struct<a: int>>' }, '{"m":{"k":{"b":2},"K":{"a":1}}}', '{"m":{"k":{"b":2}}}'],
    [{ s: 'struct<a: int>', 's.b': 'int' }, '{"s":{"a":1,"b":2,"c":3}}', '{"s":{"c":3}}'],
    [{ '': 'struct<a: int>', b: 'int' }, '{"a":1,"b":2,"c":3}', '{"c":3}'],
    [{ s: 'string', 's.b': 'int' }, '{"s":{"a":1,"b":2}}', undefined],
    [{ s: 'struct<a: int>' }, '{"s":{"b":1},"s":{"a":1}}', undefined],
  ])('of %j in %s are rescued', (inputs, message, rescued) => {
    expect(decodeOne(inputs, message)[Object.keys(inputs).length]).toBe(rescued);
  });

  it('are rejected by name', () => {
    expect(
      decodeOne({ l: 'array<struct<a: int>>' }, '{"l":[{},{"b":2}]}', { unknownFields: 'reject' }),
    ).toEqual(fault('unknown_field', '"l[1].b"'));
  });

  it('are counted by row when ignored, however many names there are', () => {
    const decoder = decoderFor({ a: 'int not null' }, { unknownFields: 'ignore' });
    for (let i = 0; i < 3000; i++) feed(decoder, `{"k${i}":1,"a":${i},"b":1}`);
    feed(decoder, '{"a":1}');
    feed(decoder, '{"b":1}');
    expect(decoder.finish()).toMatchObject({ length: 3001, rowsWithIgnoredFields: 3000, rescued: undefined });
  });
});

it.each([
  ['16777217.0000000001', 16777218],
  ['16777217', 16777216],
  ['-16777218.9999999999', -16777218],
  ['7.006492321624085355e-46', 2 ** -149],
  ['3.40282356779733661637e38', Math.fround(3.4028234e38)],
])('rounds the float %s once', (text, value) => {
  expect(Math.fround(Number(decodeOne({ v: 'float' }, `{"v":${text}}`)[0]))).toBe(value);
});
