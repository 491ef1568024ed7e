import { setImmediate } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';
import { expect, it } from 'vitest';
import { HeapKeeper } from '../src/heap-keeper.ts';

it('collects old garbage once the heap has grown', async () => {
  const keeper = new HeapKeeper();
  // Eight bytes each, so this at least doubles the heap.
  let ballast = new Array(getHeapStatistics().used_heap_size >> 3).fill(0.5);
  const reference = new WeakRef(ballast);
  // Short-lived objects make V8 move the ballast to the old generation.
  for (let round = 0; round < 2000; round++) new Array(10_000).fill(round);
  await setImmediate();
  expect(ballast.length).toBeGreaterThan(0);
  ballast = undefined;

  keeper.collectIfGrown();
  expect(reference.deref() === undefined).toBe(true);
});
