import { it } from 'vitest';
import { runChaos } from '../compactor/chaos.ts';
import { describeWith } from '../support/index.ts';

describeWith(
  ['kafka', 'minio', 'python'],
  'ingesters and compactors, killed and frozen for five minutes',
  () => {
    it('leave every record in one place, and no live file missing', () => runChaos(300_000));
  },
);
