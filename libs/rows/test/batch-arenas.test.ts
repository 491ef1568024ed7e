import { expect, it } from 'vitest';
import { BatchArenas } from '../src/batch/worker-pool.ts';

const LARGE = 13 * 2 ** 20 + 1;
const batch = (size, ...fills) => fills.map((fill) => ({ batches: new Uint8Array(size).fill(fill) }));
const holds = ({ slices }, ...fills) =>
  slices.every(({ batches }, i) => Buffer.alloc(LARGE, fills[i]).equals(batches));

it('never writes over a batch that a worker may still be reading', () => {
  const arenas = new BatchArenas(2);
  const first = arenas.ship(batch(LARGE, 1, 2));
  const second = arenas.ship(batch(LARGE, 3, 4));
  const beyondArenas = arenas.ship(batch(LARGE, 5, 6));
  expect([holds(first, 1, 2), holds(second, 3, 4), holds(beyondArenas, 5, 6)]).toEqual([true, true, true]);
  expect(beyondArenas.transferList.length).toBe(2);

  first.done();
  const next = arenas.ship(batch(LARGE, 7, 8));
  expect(next.slices[0].batches.buffer === first.slices[0].batches.buffer).toBe(true);
  expect([holds(second, 3, 4), holds(next, 7, 8)]).toEqual([true, true]);
});

it('transfers a small batch as it is', () => {
  const slices = batch(10, 1);
  expect(new BatchArenas(1).ship(slices).transferList[0]).toBe(slices[0].batches.buffer);
});
