import { expect, test } from 'vitest';
import { systemClock, Wakeup } from '../src/clock.ts';
import { retryTransient } from '../src/retry.ts';
import { WeirError } from '../src/weir-error.ts';

function failing(kind, times, retries) {
  const waits = [];
  let calls = 0;
  const options = {
    policy: { retries, minWaitMs: 50, maxWaitMs: 300 },
    clock: { nowMs: () => 0, sleep: async (ms) => void waits.push(ms) },
    random: { fraction: () => 1, uuid: () => '' },
  };
  const result = retryTransient(options, async () => {
    if (calls++ < times) throw new WeirError(kind, 'down', 'it is down');
    return 'done';
  });
  return { result, waits };
}

test('a transient error is retried, with waits that double up to the ceiling', async () => {
  const { result, waits } = failing('transient', 4, 10);
  expect(await result).toBe('done');
  expect(waits).toEqual([100, 200, 300, 300]);
});

test('retries are bounded by the policy', async () => {
  const { result, waits } = failing('transient', 9, 2);
  await expect(result).rejects.toThrow('it is down');
  expect(waits).toHaveLength(2);
});

test('any other error is thrown at once', async () => {
  const { result, waits } = failing('stop', 1, 10);
  await expect(result).rejects.toThrow('it is down');
  expect(waits).toEqual([]);
});

test('a wake-up sent before the wait is not missed', async () => {
  const wakeup = new Wakeup(systemClock);
  wakeup.notify();
  await expect(wakeup.wait(3_600_000)).resolves.toBeUndefined();
});
