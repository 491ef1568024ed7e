import fc from 'fast-check';
import { expect, it } from 'vitest';
import { createBuilder } from '../src/builders.ts';
import { takeRows } from '../src/take.ts';
import { parseColumnType } from '../src/type-names.ts';
import { columnFromValues, concatColumns, valueAt } from '../src/values.ts';
import { NESTED, PRIMITIVES, valuesOf } from './arbitraries.ts';

function read(column) {
  const values = Array.from({ length: column.length }, (_, row) => valueAt(column, row));
  expect(column.nullCount).toBe(values.filter((value) => value === null).length);
  return values;
}

it.each([...PRIMITIVES, ...NESTED])('%s survives rollback, reuse, taking and joining', (declaration) => {
  const type = parseColumnType(declaration);
  const [builder, other] = [createBuilder(type), createBuilder(type)];
  const run = fc.array(valuesOf(type), { maxLength: 40, size: 'max' });
  const property = fc.property(run, run, run, fc.array(fc.nat()), (kept, dropped, more, picks) => {
    for (const value of [...kept, ...dropped]) builder.appendValue(value);
    builder.truncate(kept.length);
    for (const value of more) builder.appendValue(value);
    const column = builder.finish();
    const values = [...kept, ...more];
    expect(read(column)).toEqual(values);

    const [start, end] = [picks[0] ?? 0, picks[1] ?? 0]
      .map((pick) => pick % (values.length + 1))
      .sort((a, b) => a - b);
    for (const value of [...more, ...dropped]) other.appendValue(value);
    other.truncate(more.length);
    other.appendRange(column, start, end);
    expect(read(other.finish())).toEqual([...more, ...values.slice(start, end)]);

    const indexes = picks.map((pick) => (pick % (values.length + 1)) - 1);
    expect(read(takeRows(column, Int32Array.from(indexes)))).toEqual(indexes.map((i) => values[i] ?? null));
    expect(read(concatColumns([columnFromValues(type, dropped), column]))).toEqual([...dropped, ...values]);
  });
  fc.assert(property, { seed: 4, numRuns: 15 });
});
