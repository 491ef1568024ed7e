import { describe, it } from 'vitest';
import { failureText } from '../simulator/failure-text.ts';
import { simulate } from '../simulator/launch.ts';

const SEEDS = 10_000;
const SEEDS_A_PROCESS = 2500;
const firsts = Array.from({ length: SEEDS / SEEDS_A_PROCESS }, (_, index) => 1 + index * SEEDS_A_PROCESS);

describe('the simulator', () => {
  it.concurrent.for(firsts)(
    `keeps every promise in ${SEEDS_A_PROCESS} seeds from %i`,
    async (first, { expect }) => {
      const report = await simulate({
        kind: 'seeds',
        first,
        last: first + SEEDS_A_PROCESS - 1,
        maxFailures: 5,
      });
      console.log(`${report.seedsRun} seeds from ${first} took ${report.cpuSeconds.toFixed(0)} s of CPU`);
      expect(report.failures.map((failure) => failureText(failure))).toEqual([]);
      expect(report.seedsRun).toBe(SEEDS_A_PROCESS);
    },
  );
});
