import { it } from 'vitest';
import { runChaos } from '../ingest/chaos.ts';
import { describeWith } from '../support/index.ts';

const seed = Number(process.env.SEED ?? Date.now() % 1_000_000);
const rounds = Number(process.env.ROUNDS ?? 10);

describeWith(['kafka', 'minio', 'python'], 'ingesters under round after round of faults', () => {
  it(`leave every record exactly once (SEED=${seed})`, () => runChaos({ seed, rounds }));
});
