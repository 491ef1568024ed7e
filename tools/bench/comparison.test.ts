import { expect, it } from 'vitest';
import { compare, interleave } from './comparison.ts';

it('starts each round with the next contender', async () => {
  let turn = 0;
  const samples = await interleave([{ name: 'a' }, { name: 'b' }], 3, async () => turn++);
  expect(Object.fromEntries(samples)).toEqual({ a: [0, 3, 4], b: [1, 2, 5] });
});

it('gives medians, ranges and the ratio of the medians', () => {
  const samples = new Map([
    ['a', [100, 9, 30]],
    ['b', [10, 30]],
  ]);
  expect(compare(samples, [{ label: 'x', decimals: 0, of: (value) => value }]).split('\n')).toEqual([
    '|   | a             | b             | a / b |',
    '| - | ------------- | ------------- | ----- |',
    '| x | 30 (9 to 100) | 20 (10 to 30) | 1.50× |',
  ]);
});
