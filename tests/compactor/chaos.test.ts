import { it } from 'vitest';
import { describeWith } from '../support/index.ts';
import { runChaos } from './chaos.ts';

describeWith(['kafka', 'minio', 'python'], 'ingesters and compactors, killed and frozen', () => {
  it('leave every record in one place, and no live file missing', { timeout: 300_000 }, () => runChaos(1000));
});
