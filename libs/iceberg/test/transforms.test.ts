import { parseColumnType, parseValue } from '@weir/columns';
import { expect, it } from 'vitest';
import { transformOf } from '../src/format/transforms.ts';

function apply(name, typeText, text) {
  const type = parseColumnType(typeText);
  const { apply, format, parse } = transformOf(name, type);
  const value = apply(type.kind === 'string' ? text : parseValue(type, text));
  expect(parse(format(value))).toEqual(value);
  return format(value);
}

// The hashes are those of the specification's appendix B.
it.each([
  ['int', '34', 2017239379],
  ['long', '34', 2017239379],
  ['decimal(9,2)', '14.20', -500754589],
  ['date', '2017-11-16', -653330422],
  ['timestamp_ntz', '2017-11-16T22:31:08', -2047944441],
  ['timestamp', '2017-11-16T14:31:08.000001-08:00', -1207196810],
  ['string', 'iceberg', 1210000089],
])('buckets the %s %s', (type, text, hash) => {
  expect(apply('bucket[999999937]', type, text)).toBe(String((hash & 0x7fffffff) % 999999937));
});

it.each([
  ['truncate[10]', 'int', '-1', '-10'],
  ['truncate[10]', 'long', '9007199254740993', '9007199254740990'],
  ['truncate[50]', 'decimal(9,2)', '10.65', '10.50'],
  ['truncate[2]', 'string', '🌲é🌲', '🌲é'],
  ['year', 'date', '1969-12-31', '1969'],
  ['month', 'timestamp', '1969-12-31T23:59:59.999999Z', '1969-12'],
  ['day', 'timestamp', '2026-03-01T23:30:00-05:00', '2026-03-02'],
  ['hour', 'timestamp_ntz', '1969-12-31T23:59:59.999999', '1969-12-31-23'],
])('gives %s of the %s %s', (name, type, text, expected) => {
  expect(apply(name, type, text)).toBe(expected);
});
