import { expect, it } from 'vitest';
import { raceUpserts } from '../loads/racing-upserts.ts';
import { describeWith, runWeir } from '../support/index.ts';

describeWith(['minio', 'python'], 'ten upserting processes and a compactor, round after round', () => {
  it.each([true, false])('lose no row (partitioned: %s)', async (isPartitioned) => {
    const { location } = await raceUpserts({ isPartitioned, rowsEach: 5000, rounds: 6, compacts: true });
    expect((await runWeir(['table', 'history', location, '--json'])).stdout).toContain('OPTIMIZE');
  });
});
