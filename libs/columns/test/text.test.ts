import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { formatValue, parsePartitionValue, partitionValueText } from '../src/text/format-value.ts';
import { parseValue } from '../src/text/text-appender.ts';
import { timeZoneNamed } from '../src/text/time-zone.ts';
import { parseColumnType } from '../src/type-names.ts';
import { PRIMITIVES, valuesOf } from './arbitraries.ts';

function reprint(declaration, text, options) {
  const type = parseColumnType(declaration);
  const value = parseValue(type, text, options);
  return value === undefined ? undefined : formatValue(type, value);
}

describe('numbers', () => {
  it.each([
    ['bigint', '-9223372036854775808', '-9223372036854775808'],
    ['bigint', '9223372036854775808', undefined],
    ['bigint', '9.007199254740993e15', '9007199254740993'],
    ['bigint', '0e999999999999', '0'],
    ['bigint', '1e999999999999', undefined],
    ['bigint', '1e-999999999999', undefined],
    ['tinyint', '-128', '-128'],
    ['tinyint', '128', undefined],
    ['int', `${'0'.repeat(400)}7.${'0'.repeat(400)}`, '7'],
    ['int', '0x10', undefined],
    ['int', '-', undefined],
    ['decimal(5,2)', '-999.9900', '-999.99'],
    ['decimal(5,2)', '1000', undefined],
    ['decimal(5,2)', '0.001', undefined],
    ['decimal(38,0)', '9'.repeat(38), '9'.repeat(38)],
    ['float', '0.1', '0.1'],
    ['float', '1e39', undefined],
    ['double', '1e309', undefined],
  ])('%s of %s', (type, text, printed) => {
    expect(reprint(type, text)).toBe(printed);
  });

  it('round half away from zero when asked, and then check the range', () => {
    const rounded = ['1.005', '-1.005', '1.0049', '0.0005', '999.995'].map((text) =>
      reprint('decimal(5,2)', text, { roundDecimals: true }),
    );
    expect(rounded).toEqual(['1.01', '-1.01', '1.00', '0.00', undefined]);
  });

  it('give the nearest double', () => {
    const property = fc.property(fc.stringMatching(/^-?\d{1,18}(\.\d{1,9})?(e-?[0-3]?\d)?$/), (text) => {
      expect(parseValue({ kind: 'double' }, text)).toBe(Number(text));
    });
    fc.assert(property, { seed: 5, numRuns: 2000 });
  });
});

describe('times', () => {
  it.each([
    '2024-02-29T08:07:00Z',
    '2024-02-29t08:07z',
    '2024-02-29 08:07:00',
    '2024-02-29 08:07:00 UTC',
    '2024-02-29T08:07:00,000000999Z',
    '2024-02-29T13:37:00+0530',
    '2024-02-29 03:07:00-05',
    '2024-02-29T09:07+01:00[Europe/Paris]',
    '2024-02-29 09:07:00 +0100 CET',
    '20240229T080700Z',
  ])('%s is one instant', (text) => {
    expect(reprint('timestamp', text)).toBe('2024-02-29T08:07:00Z');
  });

  it.each([
    '2023-02-29',
    '2024-04-31',
    '2024-13-01',
    '01/02/2024',
    '2024-02-01T24:01',
    '2024-02-01T08:07:',
    '2024-02-01T08:07:00.',
    '2024-02-01T08:07:00+1',
    '2024-02-01 08:07:00 CET',
    '9999-12-31T23:00:00-05:00',
  ])('%s is refused', (text) => {
    expect(reprint('timestamp', text)).toBeUndefined();
  });

  it.each([
    ['America/New_York', '2024-03-10 02:30', '2024-03-10T07:30:00Z'],
    ['America/New_York', '2024-03-10 03:00', '2024-03-10T07:00:00Z'],
    ['America/New_York', '2024-11-03 01:30', '2024-11-03T05:30:00Z'],
    ['America/New_York', '2024-11-03 02:00', '2024-11-03T07:00:00Z'],
    ['Pacific/Apia', '2011-12-30 12:00', '2011-12-30T22:00:00Z'],
    ['Europe/Paris', '1900-01-01 00:09:21', '1900-01-01T00:00:00Z'],
    ['+05:30', '2024-01-01', '2023-12-31T18:30:00Z'],
  ])('in %s, %s is %s', (zone, text, instant) => {
    expect(reprint('timestamp', text, { timeZone: timeZoneNamed(zone) })).toBe(instant);
  });

  it('refuse an unknown zone', () => {
    expect(() => timeZoneNamed('Mars/Olympus')).toThrow('not a time zone');
  });
});

describe('partition values', () => {
  it.each([
    ['decimal(8,3)', '4.2', '4.200'],
    ['timestamp', '2024-03-09 08:07:06', '2024-03-09T08:07:06.000000Z'],
    ['timestamp_ntz', '1961-03-09T08:07:06.000005', '1961-03-09 08:07:06.000005'],
    ['string', 'null', 'null'],
    ['int', '', null],
  ])('%s %j is written %j', (declaration, text, written) => {
    const type = parseColumnType(declaration);
    expect(partitionValueText(type, parsePartitionValue(type, text))).toBe(written);
  });

  it.each(PRIMITIVES.filter((type) => type !== 'binary'))('of %s read back', (declaration) => {
    const type = parseColumnType(declaration);
    const property = fc.property(valuesOf(type), (value) => {
      fc.pre(value !== '' && !Object.is(value, -0));
      expect(parsePartitionValue(type, partitionValueText(type, value))).toBe(value);
    });
    fc.assert(property, { seed: 6 });
  });
});
