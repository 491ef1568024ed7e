import { describe, expect, it } from 'vitest';
import { compilePredicate } from '../src/compile.ts';
import { evaluate, rowsOf } from './evaluate.ts';

describe('an expression with no columns', () => {
  it.each([
    ['1 + 2 * 3 - -4', 'int', '11'],
    ['-2147483648', 'int', '-2147483648'],
    ['9007199254740992 + 1', 'bigint', '9007199254740993'],
    ['2147483647 + 1', 'int', '!out_of_range'],
    ['7 / 2', 'double', '3.5'],
    ['-7 div 2', 'bigint', '-3'],
    ['1 / 0', 'double', '!division_by_zero'],
    ['pmod(-7, 3)', 'int', '2'],
    ['0.1 + 0.2', 'decimal(2,1)', '0.3'],
    ['1.25 * 100', 'decimal(7,2)', '125.00'],
    ['2.0 / 3', 'decimal(7,6)', '0.666667'],
    ['round(1.005D, 2)', 'double', '1.01'],
    ['round(-25, -1)', 'int', '-30'],
    ['floor(-0.5)', 'decimal(1,0)', '-1'],
    ['NULL AND false', 'boolean', 'false'],
    ['NULL OR false', 'boolean', null],
    ['NOT 1 = 2 AND NULL <=> NULL', 'boolean', 'true'],
    ['1 NOT IN (2, NULL)', 'boolean', null],
    ['NULL IS NOT TRUE AND 1 IS DISTINCT FROM NULL', 'boolean', 'true'],
    ["cast('NaN' AS double) > cast('Infinity' AS double)", 'boolean', 'true'],
    ["'ｚ' < '🌲'", 'boolean', 'true'],
    ["'10' > 9", 'boolean', 'true'],
    [
      String.raw`'a.%c' LIKE 'a.\%_' AND 'axbc' NOT LIKE 'a.%' AND 'A_' ILIKE 'a!_' ESCAPE '!'`,
      'boolean',
      'true',
    ],
    [String.raw`'it''s' || "\t" || r'\n' -- comment`, 'string', "it's\t\\n"],
    ["concat('a', NULL)", 'string', null],
    ["concat_ws('-', 'a', NULL, array(1, 2))", 'string', 'a-1-2'],
    ["substring('🌲abc', -6, 4)", 'string', '🌲a'],
    ["trim(' \\ta ')", 'string', '\ta'],
    ["split('a.b..c', '[.]', 3)", 'array<string>', '["a","b",".c"]'],
    ["split('a, b', ',\\\\s*')[1]", 'string', 'b'],
    ["substring_index('a.b.c', '.', -2)", 'string', 'b.c'],
    ["lpad('x', 2000000000)", 'string', '!out_of_range'],
    ["crc32('ABC')", 'bigint', '2743272264'],
    ["hex(x'ff00') || hex('é')", 'string', 'FF00C3A9'],
    ["cast(unbase64(base64(x'C3A9')) AS string)", 'string', 'é'],
    ['array(1, 2)[2]', 'int', '!invalid_argument'],
    ['get(array(1, 2), 2)', 'int', null],
    ['element_at(array(1, 2.5), -1)', 'decimal(11,1)', '2.5'],
    ['array_contains(array(1, NULL), 2)', 'boolean', null],
    [
      "cast(named_struct('b', '2', 'a', 1) AS struct<a: string, b: int>)",
      'struct<a: string, b: int>',
      '{"a":"1","b":2}',
    ],
    ['cast(-1.9 AS int)', 'int', '-1'],
    ["' 1.005 '::decimal(3,2)", 'decimal(3,2)', '1.01'],
    ["try_cast('1.5' AS int)", 'int', null],
    ['try_cast(1 / 0 AS int)', 'int', '!division_by_zero'],
    [
      "concat(3D, ' ', 1e10, ' ', 0.1F, ' ', TIMESTAMP '2026-03-01 10:00')",
      'string',
      '3.0 1.0E10 0.1 2026-03-01 10:00:00',
    ],
    ["cast(TIMESTAMP '1969-12-31 23:59:59.5' AS bigint)", 'bigint', '-1'],
    ["DATE '2024-1-31' + INTERVAL 1 MONTH", 'date', '2024-02-29'],
    ["DATE '2026-03-01' - INTERVAL '1 day 6 hours'", 'timestamp', '2026-02-27T18:00:00Z'],
    ["DATE '9999-12-31' + 1", 'date', '!out_of_range'],
    ['timestamp_millis(1772366400000000)', 'timestamp', '!out_of_range'],
    ["to_timestamp('1/Mar/26 12:05 AM +0130', 'd/MMM/yy hh:mm a Z')", 'timestamp', '2026-02-28T22:35:00Z'],
    ["to_date('20260230', 'yyyyMMdd')", 'date', '!invalid_cast'],
    ["try_to_timestamp('soon', 'yyyy')", 'timestamp', null],
    [`date_format(DATE '2026-03-01', "EEE, D 'Q'Q yyyy''XXX")`, 'string', "Sun, 60 Q1 2026'Z"],
    ["from_utc_timestamp('2026-07-01 00:00', 'Europe/Paris')", 'timestamp', '2026-07-01T02:00:00Z'],
    ["extract(week FROM DATE '2027-01-01')", 'int', '53'],
  ])('%s', (text, type, value) => {
    expect(evaluate(text)).toMatchObject({ type, values: [value] });
  });
});

describe('an expression over columns', () => {
  it('reaches into structs, maps and arrays, by names in any case', () => {
    const table = {
      'my col': ['struct<Tags: map<string, array<int>>>', [[['a.b', [1, 2]]]], [[]], null],
      date: ['int', 1, 1, 1],
      interval: ['int', 3, 3, 3],
    } as const;
    expect(evaluate("`MY COL`.tags['a.b'][date] + interval - 1", table).values).toEqual(['4', null, null]);
  });

  it('faults only the rows that take the failing branch, and never quotes their data', () => {
    const table = { kind: ['string', 'n', 'n', 'text'], text: ['string', '5', 'secret', 'secret'] } as const;
    const { values, faults } = evaluate("if(kind = 'n', cast(text AS int), 0)", table);
    expect(values).toEqual(['5', '!invalid_cast', '0']);
    expect(faults.get(1).message).toBe('column c: the text is not a valid int');
    expect(evaluate("kind = 'text' OR cast(text AS int) > 1", table).values[2]).toBe('true');
    expect(evaluate('coalesce(kind, cast(1 / 0 AS string))', table).faults.size).toBe(0);
  });

  it('tells apart the two hours that a clock repeats', () => {
    const table = { ts: ['timestamp', '2026-10-25T00:30:00Z', '2026-10-25T01:30:00Z', null] } as const;
    const inParis = (text) => evaluate(text, table, 'Europe/Paris').values;
    expect(inParis("date_trunc('hour', ts)")).toEqual(['2026-10-25T00:00:00Z', '2026-10-25T01:00:00Z', null]);
    expect(inParis("date_format(ts, 'HH XXX')")).toEqual(['02 +02:00', '02 +01:00', null]);
    expect(inParis("date_trunc('day', ts)")).toEqual(['2026-10-24T22:00:00Z', '2026-10-24T22:00:00Z', null]);
    expect(inParis('ts - INTERVAL 1 DAY')).toEqual(['2026-10-24T00:30:00Z', '2026-10-24T00:30:00Z', null]);
  });

  it('keeps times exact beyond the safe integers, and faults only the row that is out of range', () => {
    const table = { ms: ['bigint', '253402300799999', '-1', '253402300800000', null] } as const;
    expect(evaluate('to_date(timestamp_millis(ms))', table).values).toEqual([
      '9999-12-31',
      '1969-12-31',
      '!out_of_range',
      null,
    ]);
    const far = { ts: ['timestamp', '9999-12-30T23:59:59.999999Z', '9999-12-31T00:00:00Z'] } as const;
    expect(evaluate('day(ts)', far).values).toEqual(['30', '31']);
  });

  it('matches LIKE without going back over the text', () => {
    expect(evaluate(`s LIKE '${'%a'.repeat(30)}%b'`, { s: ['string', 'a'.repeat(100_000)] }).values).toEqual([
      'false',
    ]);
  });
});

describe('compilePredicate', () => {
  const rows = rowsOf({
    Day: ['date', '2026-03-01', '2026-03-02', null],
    hour: ['timestamp', '2026-02-28T23:00:00Z', '2026-03-02T00:00:00Z', null],
    region: ['string', '1', 'eu', 'us'],
  });
  const compile = (text) => compilePredicate(text, rows.fields, { timeZone: 'Europe/Paris' });

  it('compares text with dates and timestamps, in the time zone', () => {
    expect([...compile("day < '2026-03-02'").test(rows)]).toEqual([1, 0, 0]);
    expect([...compile("hour = '2026-03-01' AND hour = day").test(rows)]).toEqual([1, 0, 0]);
  });

  it('names the columns that it reads, and needs no others', () => {
    const predicate = compile("region <> 'eu' OR DAY IS NULL OR region = ''");
    expect(predicate.columns).toEqual(['region', 'Day']);
    expect([...predicate.test(rowsOf({ Day: ['date', '2026-03-01'], region: ['string', 'us'] }))]).toEqual([
      1,
    ]);
  });

  it('fails rather than guess about a row', () => {
    expect(() => compile('region = 1').test(rows)).toThrow('the text is not a valid bigint');
  });
});
