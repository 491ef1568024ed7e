import { expect, it } from 'vitest';
import { formatColumnType, parseColumnDeclaration, parseColumnType } from '../src/type-names.ts';

it.each([
  ['LONG', 'bigint'],
  ['numeric( 12 , 2 )', 'decimal(12,2)'],
  ['decimal', 'decimal(10,0)'],
  ['STRUCT<os string,`a``b c`:INTEGER NOT NULL>', 'struct<os: string, `a``b c`: int not null>'],
  ['map<string,array<byte not null>>', 'map<string, array<tinyint not null>>'],
])('reads %s', (text, printed) => {
  expect(formatColumnType(parseColumnType(text))).toBe(printed);
  expect(parseColumnType(printed)).toEqual(parseColumnType(text));
});

it('reads not null', () => {
  expect(parseColumnDeclaration('string NOT NULL')).toEqual({ type: { kind: 'string' }, nullable: false });
});

it.each([
  ['strng', 'Did you mean "string"?'],
  ['decimal(12', 'quote it'],
  ['decimal(39,0)', '1 to 38'],
  ['struct<a: int, A: int>', 'twice'],
  ['array<int', 'expected ">"'],
  ['int int', 'nothing more'],
  ['', 'a type name'],
  ['array<'.repeat(100), 'levels deep'],
])('explains what is wrong with %j', (text, explanation) => {
  expect(() => parseColumnDeclaration(text)).toThrow(
    expect.toSatisfy(
      (error) => error.kind === 'usage' && `${error.message} ${error.hint}`.includes(explanation),
    ),
  );
});
