import { it } from 'vitest';
import { describeWith } from '../support/index.ts';
import { runChaos } from './chaos.ts';

describeWith(
  ['kafka', 'minio', 'python'],
  'ingesters under kills, a freeze, outages and lost replies',
  () => {
    it('leave every record exactly once among rows and dead letters', { timeout: 400_000 }, () =>
      runChaos({ seed: 1, rounds: 1 }),
    );
  },
);
