import { it } from 'vitest';
import { runHistory } from '../keyed/histories.ts';
import { describeWith } from '../support/index.ts';

describeWith(['kafka', 'minio', 'python'], 'a keyed table equals a plain map', () => {
  it.each([2, 3, 4])('with deletion vectors, seed %i', (seed) => runHistory({ seed, rounds: 4 }));
  it.each([5, 6])('with copy on write, seed %i', (seed) =>
    runHistory({ seed, rounds: 4, properties: { 'delta.enableDeletionVectors': 'false' } }),
  );
});
