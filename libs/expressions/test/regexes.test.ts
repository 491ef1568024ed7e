import { describe, expect, it } from 'vitest';
import { evaluate } from './evaluate.ts';

const { raw } = String;
const on = (expression, text) => evaluate(expression, { s: ['string', text] }).values[0];

describe('a regular expression', () => {
  it.each([
    ['c$', 'abc\n', 'ab<c>\n'],
    ['$', 'a\n\r\n', 'a\n<>\r\n<>'],
    [raw`\s$`, 'a \n', 'a< ><\n>'],
    ['.+', 'a\rb\u2028c', '<a>\r<b>\u2028<c>'],
    [raw`\s`, '\v\u00a0', '<\v>\u00a0'],
    [raw`\v`, '\n', '<\n>'],
    ['(?i)[ké]', 'K\u212aÉ', '<K>\u212aÉ'],
    [raw`\b\w+\b`, '🌲 café au e\u0301', '🌲 café <au> e\u0301'],
    ['a*', 'baac', '<>b<aa><>c<>'],
    ['', '🌲', '<>🌲<>'],
    [raw`\Q.*\E+`, '.**', '<.**>'],
    [raw`[]\p{Lu}]`, 'a]É', 'a<]><É>'],
  ])("has Java's meaning: %s", (pattern, text, marked) => {
    expect(on(`regexp_replace(s, r'${pattern}', '<$0>')`, text)).toBe(marked);
  });

  it.each([
    ['a(?=b)', 'lookahead'],
    ['(?<!a)b', 'lookbehind'],
    [raw`(a)\1`, 'backreference'],
    ['a++', 'possessive'],
    ['(?>a)', 'atomic group'],
    ['(?m)^a', 'the flag (?m)'],
    ['[a-z&&b]', 'intersection'],
    ['[[:alpha:]]', 'a class inside a class'],
    [raw`\p{InGreek}`, raw`\p{InGreek}`],
    [raw`\R`, raw`\R`],
    ['(a|)*', 'a repetition of what may be empty'],
    ['a{1001}', 'a count above 1000'],
    ['(a{100}){100}', 'too large'],
    ['(?P<n>a)', 'a named group is'],
    ['a{,2}', 'repeats nothing'],
    ['(a', 'never closed'],
    ['[a', 'never closed'],
    ['a)', 'closes no group'],
    ['('.repeat(5000), 'levels deep'],
  ])('is refused by name (%#)', (pattern, problem) => {
    expect(() => on(`s RLIKE r'${pattern}'`, '')).toThrow(problem);
  });

  it('never backtracks', () => {
    expect(on("s RLIKE '^(a+)+$'", `${'a'.repeat(100_000)}!`)).toBe('false');
  });

  it('fails a text that it would read again for each match, but not one with many matches', () => {
    const text = 'a'.repeat(20_000);
    expect(on("regexp_replace(s, 'a*b|a', '')", text)).toBe('!out_of_range');
    expect(on("regexp_replace(s, 'zz|(a)', '$1')", text)).toBe(text);
  });

  it('cannot grow a text without bound', () => {
    expect(on("regexp_replace(s, '', s)", 'a'.repeat(10_000))).toBe('!out_of_range');
  });
});
