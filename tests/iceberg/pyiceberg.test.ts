import { expect, it } from 'vitest';
import { describeWith } from '../support/index.ts';
import { FILTERS, liveThroughEveryChange, SNAPSHOTS, unusualTables } from './every-change.ts';
import { judgeSnapshots, runJudge } from './judge.ts';

describeWith(['python'], 'PyIceberg', () => {
  it('returns the rows of delta-rs after each kind of change, with and without filters', async () => {
    const lake = await liveThroughEveryChange();
    const snapshots = await judgeSnapshots(lake.store.location, { filters: FILTERS });

    expect(snapshots).toMatchObject(SNAPSHOTS);
    expect(
      snapshots.flatMap(({ filtered }) => filtered).filter((count) => typeof count !== 'number'),
    ).toEqual([]);
    // Each filter finds rows, and bounds or partition values spare files.
    expect(snapshots[1].filtered).not.toContain(0);
    expect(snapshots[1].filesRead.slice(0, 3)).toEqual([6, 4, 1]);
  });

  it('reads partition values of every type, and mapped columns', async () => {
    const results = await runJudge(
      'result = [judge_snapshots(**each) for each in input]',
      await unusualTables(),
    );
    expect(results.flat()).toMatchObject([
      { rows: 2, filtered: [1] },
      { rows: 2, filtered: [1] },
    ]);
  });
});
