import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { failureText } from './failure-text.ts';
import { ROOT, simulate } from './launch.ts';
import { MUTATIONS, mutate } from './mutations.ts';

const LOADED_MACHINE_MS = 600_000;

/** Seeds that pass prove little unless they get this far. */
const MUST_REACH = [
  'claim of a freed name',
  'catalog: sent twice',
  'change data',
  'commit: ALTER TABLE',
  'commit: DELETE',
  'commit: FOREIGN REWRITE',
  'commit: MERGE',
  'commit: OPTIMIZE',
  'commit: REBUILD',
  'commit: REGISTER PARTITIONS',
  'commit: RESET OFFSETS',
  'commit: RESTORE',
  'commit: dead letters',
  'crash',
  "crash: between a record's rows and its dead letters",
  'deleted: data file',
  'deleted: log file',
  'deleted: merge state',
  'exit: foreign_restore',
  'exit: kafka_log_truncated',
  'expiry: cut files',
  'expiry: whole files',
  'merge: kept a row out',
  'merge: recomputed',
  'outcome: conflict',
  'outcome: fenced',
  'outcome: unknown',
  'sealed by arrival',
  'sealed partition',
  'store: HTTP 409',
  'store: lands late',
  'store: reply lost',
  'truncate',
  'values: moved out of _rescued',
  'values: retyped by alter',
  'values: widened',
];

describe('the simulator', { timeout: LOADED_MACHINE_MS }, () => {
  it('finds every promise kept in 250 seeds', async () => {
    const report = await simulate({ kind: 'seeds', first: 1, last: 250, maxFailures: 3 });
    expect(report.failures.map((failure) => failureText(failure))).toEqual([]);
    expect(report.seedsRun).toBe(250);
    expect(Object.keys(report.counts)).toEqual(expect.arrayContaining(MUST_REACH));
  });

  it('replays a seed to the same trace and the same bytes, whatever ran before it', async () => {
    const forwards = await simulate({ kind: 'trace', seeds: [1, 2, 3, 4] });
    const backwards = await simulate({ kind: 'trace', seeds: [4, 3, 2, 1] });
    expect(backwards.toReversed()).toEqual(forwards);
    expect(new Set(forwards.map(({ digest }) => digest)).size).toBe(4);
    for (const { trace } of forwards) expect(trace.length).toBeGreaterThan(100);
  });

  it('holds 30 writers on one table, none starved', async () => {
    const report = await simulate({
      kind: 'scale',
      seed: 1,
      writers: 30,
      warmUpMs: 20_000,
      measuredMs: 60_000,
    });
    expect(report.fewestCommits).toBeGreaterThanOrEqual(2);
    expect(report.steady.p99Ms).toBeLessThan(30_000);
  });
});

describe('mutations', () => {
  it.each(MUTATIONS)('$name still applies', (mutation) => {
    const source = readFileSync(join(ROOT, mutation.file), 'utf8');
    expect(mutate(source, mutation)).not.toBe(source);
  });

  it('fail loudly when the source has moved on', () => {
    expect(() => mutate('export {};', MUTATIONS[0]!)).toThrow('offset-check no longer applies');
  });
});
