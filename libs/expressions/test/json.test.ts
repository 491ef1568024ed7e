import { describe, expect, it } from 'vitest';
import { evaluate } from './evaluate.ts';

const on = (expression, text) => evaluate(expression, { s: ['string', text] }).values[0];

describe('the JSON functions', () => {
  const exact = '{"id":9007199254740993,"sum":12345678901234567890.123456789012345678}';

  it.each([
    "get_json_object(s, '$')",
    "to_json(from_json(s, 'id bigint, sum decimal(38,18)'))",
    `from_json('{"a":' || s || '}', 'a string').a`,
  ])('keep every digit: %s', (expression) => {
    expect(on(expression, exact)).toBe(exact);
  });

  it.each([
    ["get_json_object(s, '$.a[*].b')", '{"a":[{"b":"x"},{},{"b":1e2}]}', '["x",100.0]'],
    ["get_json_object(s, '$.a')", '{"a":1,', null],
    ["to_json(from_json(s, 'a int, b int'))", '{"a":"x","b":2}', '{"b":2}'],
    ["to_json(from_json(s, 'a int, b int'))", '{"a":1,', '{}'],
    ["from_json(s, 'a tinyint').a", '{"a":200}', null],
    ["to_json(from_json(s, 'map<string, int>'))", '{"a":1,"a":2}', '{"a":1}'],
    ["array_join(map_keys(from_json(s, 'map<string, int>')), '+')", '{"b":1,"__proto__":2}', 'b+__proto__'],
  ])('give %s of %s', (expression, text, result) => {
    expect(on(expression, text)).toBe(result);
  });

  it('take 1,000 levels, and no more', () => {
    const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
    expect(on("get_json_object(s, '$')", nested(1000))).toBe(nested(1000));
    expect(on("get_json_object(s, '$')", nested(100_000))).toBeNull();
  });
});
