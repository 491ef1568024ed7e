import { FAMILIES } from '@weir/ledger';
import { expect, it } from 'vitest';
import { CatchUpGoal } from '../src/feed.ts';

const endingAt = (highWatermark: bigint) => ({
  topics: [{ name: 't', partitionCount: 1 }],
  watermarks: { highWatermarks: new Map([['t-0', highWatermark]]) },
});

it('a catch-up goal falls with a log that an election cuts short, and never rises', () => {
  const goal = new CatchUpGoal('p', ['t']);
  const fiveRead = new Map([[FAMILIES.offset.key({ pipeline: 'p', topic: 't', partition: 0 }), 4n]]);
  const isMetAfter = (highWatermark: bigint) => {
    goal.observe(endingAt(highWatermark));
    return goal.isMet(fiveRead);
  };
  expect([10n, 12n, 5n, 20n].map(isMetAfter)).toEqual([false, false, true, true]);
});
