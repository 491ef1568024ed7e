import { formatColumnType } from '@weir/columns';
import { describe, expect, it } from 'vitest';
import { planFor, run } from './harness.ts';

const PADDING = 'x'.repeat(4000);
/** The sample ends within the first 1,100 messages. */
const COUNT = 2400;
const LATE = 1150;

async function infer(fieldsOf) {
  const messages = Array.from({ length: COUNT }, (_, n) => ({ n, padding: PADDING, ...fieldsOf(n) }));
  const { fields, rows, passes } = await run(planFor({}), messages);
  expect(rows.map((row) => row.n)).toEqual(messages.map(({ n }) => n));
  const own = fields.filter(({ name }) => !/^(_|n$|padding$)/.test(name));
  return {
    types: Object.fromEntries(own.map(({ name, type }) => [name, formatColumnType(type)])),
    rows,
    passes,
  };
}

describe('a large first batch', () => {
  it('is read whole only once if its first messages show the types', async () => {
    const { types, rows, passes } = await infer((n) => ({ price: n + 0.5, user: { name: `u${n}` } }));
    expect(types).toEqual({ price: 'double', user: 'struct<name: string>' });
    expect(rows.at(-1)).toMatchObject({
      price: COUNT - 0.5,
      user: { name: `u${COUNT - 1}` },
      _rescued: null,
    });
    expect(passes).toBe(2);
  });

  it.each([
    ['a late fraction', (n) => (n === COUNT - 1 ? 0.5 : n), 'double'],
    ['a later majority of another kind', (n) => (n < LATE ? true : n), 'bigint'],
    ['times that turn out to be rare', (n) => (n < LATE ? '2026-03-01T00:00:00Z' : 'soon'), 'string'],
    ['times after empty strings', (n) => (n < LATE ? '' : '2026-03-01T00:00:00Z'), 'timestamp'],
    ['numbers after empty strings', (n) => (n < LATE ? '' : n), 'bigint'],
    [
      'keys that only just make a map',
      (n) => Object.fromEntries([0, 1, 2, 3, 4].map((i) => [`k${(n + i) % (n < LATE ? 30 : 55)}`, 1])),
      'map<string, bigint>',
    ],
    ['a few odd values at the start', (n) => (n < 20 ? 'unknown' : n < LATE ? null : n), 'bigint'],
    ['a late misfit inside an object', (n) => ({ a: [n < LATE ? n : 0.5] }), 'struct<a: array<double>>'],
    [
      'a late field inside an object',
      (n) => ({ a: 1, b: n < LATE ? null : 2 }),
      'struct<a: bigint, b: bigint>',
    ],
    ['keys that keep coming', (n) => ({ [n < LATE ? 'first' : `k${n % 60}`]: 1 }), 'map<string, bigint>'],
    [
      "a late field inside a map's values",
      (n) => ({ 1: { a: 1, b: n < LATE ? null : 2 } }),
      'map<string, struct<a: bigint, b: bigint>>',
    ],
  ])('gets the type of all its values, given %s', async (_, valueAt, type) => {
    expect((await infer((n) => ({ v: valueAt(n) }))).types).toEqual({ v: type });
  });

  it('keeps what was rescued before a sample that shows no column', async () => {
    const messages = Array.from({ length: COUNT }, (_, n) => ({
      'a b': PADDING,
      ...(n === 0 && { once: 1 }),
    }));
    const { rows } = await run(planFor({}), messages);
    expect(rows[0]).toMatchObject({ once: 1, _rescued: JSON.stringify({ 'a b': PADDING }) });
  });
});
