import { expect, it } from 'vitest';
import { simulate } from '../simulator/launch.ts';

it('holds 200 writers on one table, none starved, with p99 freshness under 90 s', async () => {
  const report = await simulate({
    kind: 'scale',
    seed: 1,
    writers: 200,
    warmUpMs: 120_000,
    measuredMs: 180_000,
  });
  console.log(report);
  expect(report.fewestCommits).toBeGreaterThanOrEqual(2);
  expect(report.steady.p99Ms).toBeLessThan(90_000);
  expect(Math.max(report.warmUp.maxMs, report.steady.maxMs)).toBeLessThan(150_000);
});
