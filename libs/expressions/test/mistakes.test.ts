import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { FUNCTIONS } from '../src/functions/index.ts';
import { ExpressionError } from '../src/syntax.ts';
import { evaluate } from './evaluate.ts';

const TABLE = {
  amount: ['int', 1, -2147483648, null],
  big: ['bigint', '0', '9223372036854775807', null],
  price: ['decimal(38,10)', '0.5', '-9999999999999999999999999999.9', null],
  ratio: ['double', 'NaN', '1e308', null],
  name: ['string', '', '🌲', null],
  bytes: ['binary', Uint8Array.of(), Uint8Array.of(0xff), null],
  day: ['date', '0001-01-01', '9999-12-31', null],
  ts: ['timestamp', '0001-01-01T00:00:00Z', '9999-12-31T23:59:59Z', null],
  device: ['struct<os: string>', ['a'], [null], null],
  list: ['array<int>', [], [null, 1], null],
  tags: ['map<string, string>', [], [['a', null]], null],
} as const;

function mistakeIn(text: string) {
  try {
    evaluate(text, TABLE, 'America/St_Johns');
    return undefined;
  } catch (error) {
    if (!(error instanceof ExpressionError)) throw new Error(`${text} crashed`, { cause: error });
    return `${error.message} ${error.hint ?? ''}`;
  }
}

describe('a mistake in an expression', () => {
  it.each([
    ['amount >', 'Expected a value but found the end, at character 9 of: amount >'],
    ["name = 'open", 'This quote is never closed, at character 8'],
    ['amount 1', "Expected an operator or the end but found '1'"],
    ['amount > 0 && true', 'Write AND.'],
    ['CASE WHEN true THEN 1', 'Expected END'],
    ['date_truncate(ts)', 'Did you mean date_trunc?'],
    ['constructor(1)', 'There is no function constructor'],
    ['amout > 0', 'Did you mean amount?'],
    ['device.oss', 'Did you mean os?'],
    ['lower(name, 1)', 'lower takes 1 argument, not 2'],
    ['cast(name AS strng)', 'Did you mean "string"?'],
    ['ts > now()', 'now is not available'],
    ['day = current_date', 'current_date is not available'],
    ["day = '2026-02-30'", 'Bad literal: the text is not a valid date, at character 7'],
    ['day = 2026-03-01', 'do not go together'],
    ['year(big)', 'timestamp_millis(...)'],
    ['amount AND true', 'needs a condition, not int'],
    ['tags = tags', 'Maps cannot be compared'],
    ["date_format(ts, 'YYYY-MM-dd')", 'YYYY is not supported'],
    ["date_trunc('days', ts)", 'There is no unit days'],
    ["split(name, '+')", 'write [+]'],
    ['name RLIKE name', 'rlike needs a pattern in quotes'],
    ["regexp_extract(name, 'a')", 'its last is 0'],
    ["regexp_extract(name, '(?:(a)b)+')", 'a group inside a repeated group'],
    ["regexp_replace(name, 'a', '$')", 'names no group'],
    ["regexp_replace(name, 'a', '', 0)", 'a number from 1'],
    ["from_json(name, 'a strng')", 'Did you mean "string"?'],
    ["from_json(name, 'map<int, int>')", 'keys to be strings'],
    ['to_json(name)', 'needs a struct, an array or a map, not string'],
    ['map_keys(list)', 'needs a map'],
    ["mask(name, 'ab')", 'one character'],
    ["hmac_sha256('', name)", 'the key is empty'],
    ["hmac_sha256(unbase64('!'), name)", 'not base64'],
    ['INTERVAL 1 DAY', 'can only be added'],
  ])('is explained: %s', (text, explanation) => {
    expect(mistakeIn(text)).toContain(explanation);
  });

  it.each([
    ['parentheses', `${'('.repeat(20_000)}1`],
    ['operators', `1${' + 1'.repeat(20_000)}`],
    ['negations', `${'NOT '.repeat(20_000)}true`],
    ['fields', `device${'.os'.repeat(20_000)}`],
  ])('includes %s nested too deeply', (_, text) => {
    expect(mistakeIn(text)).toContain('at most 100 levels deep');
  });

  it('does not include long lists, or repeated use of one operand', () => {
    const numbers = Array.from({ length: 5000 }, (_, n) => n);
    expect(mistakeIn(`amount IN (${numbers})`)).toBeUndefined();
    expect(mistakeIn(numbers.map((n) => `big = ${n}`).join(' OR '))).toBeUndefined();
    expect(mistakeIn(`${'nullif(try_cast('.repeat(45)}amount${' AS int), 0)'.repeat(45)}`)).toBeUndefined();
  });

  it('is never a crash, whatever a function is given', () => {
    const atom = fc.constantFrom(
      ...Object.keys(TABLE),
      'NULL',
      '0',
      '-1',
      '2.5',
      'true',
      "''",
      "'day'",
      "'yyyy'",
      "'UTC'",
    );
    const name = fc.constantFrom(...[...FUNCTIONS.keys()].filter((known) => /^\w+$/.test(known)));
    const operator = fc.constantFrom(
      '+',
      '-',
      '*',
      '/',
      '%',
      'div',
      '||',
      '=',
      '<',
      '<=>',
      'AND',
      '- INTERVAL 999999999999 YEAR +',
    );
    const type = fc.constantFrom(
      ...Object.values(TABLE).map(([declared]) => declared),
      'boolean',
      'float',
      'timestamp_ntz',
    );
    const combine = (operand) =>
      fc.oneof(
        fc
          .tuple(name, fc.array(operand, { minLength: 1, maxLength: 3 }))
          .map(([called, args]) => `${called}(${args})`),
        fc.tuple(operand, operator, operand).map((parts) => `(${parts.join(' ')})`),
        fc.tuple(operand, type).map(([value, to]) => `cast(${value} AS ${to})`),
      );
    const texts = fc.sample(combine(fc.oneof(atom, atom, combine(atom))), { seed: 7, numRuns: 3000 });
    expect(texts.filter((text) => mistakeIn(text) === undefined).length).toBeGreaterThan(300);
  });
});
