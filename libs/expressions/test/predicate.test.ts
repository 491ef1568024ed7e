import { createBuilder } from '@weir/columns';
import { expect, it } from 'vitest';
import { compilePredicate } from '../src/compile.ts';

const fields = [{ name: 'text', type: { kind: 'string' }, nullable: true }];

function rowsOf(...values) {
  const builder = createBuilder(fields[0].type);
  for (const value of values) builder.appendValue(value);
  return { fields, columns: [builder.finish()], length: values.length };
}

it('forgets the rows before one that could not be computed', () => {
  const predicate = compilePredicate('cast(text as int) > 5', fields, { timeZone: 'UTC' });
  expect(() => predicate.test(rowsOf('9', 'nine'))).toThrow('Cannot evaluate');
  expect([...predicate.test(rowsOf('1', '7'))]).toEqual([0, 1]);
});
