import { alterTable } from '@weir/maintenance';
import { expect, it } from 'vitest';
import { PublishedLake } from '../../libs/mirror/test/published-lake.ts';
import { LocalStore } from '../../libs/store/src/local-store.ts';
import { describeWith, tempFolder } from '../support/index.ts';
import {
  FILTERS,
  liveThroughAlterations,
  liveThroughEveryChange,
  SNAPSHOTS,
  unusualTables,
} from './every-change.ts';
import { judgeSnapshots, runJudge } from './judge.ts';

describeWith(['python'], 'PyIceberg', () => {
  it('returns the rows of delta-rs after each kind of change, with and without filters', async () => {
    const lake = await liveThroughEveryChange();
    const snapshots = await judgeSnapshots(lake.store.location, { filters: FILTERS });

    expect(snapshots).toMatchObject(SNAPSHOTS);
    expect(
      snapshots.flatMap(({ filtered }) => filtered).filter((count) => typeof count !== 'number'),
    ).toEqual([]);
    const sizes = await runJudge(
      `result = [each["id"]["column_size"] for each in open_iceberg(input).inspect.entries()["readable_metrics"].to_pylist()]`,
      lake.store.location,
    );
    expect(sizes.some((size) => size > 0)).toBe(true);
    // Each filter finds rows, and bounds or partition values spare files.
    expect(snapshots[1].filtered).not.toContain(0);
    expect(snapshots[1].filesRead.slice(0, 3)).toEqual([6, 4, 1]);
  });

  it.each(['none', 'name'])('follows alterations, with column mapping %s', async (mode) => {
    const copies = [];
    const lake = await liveThroughAlterations(mode, undefined, async (published) => {
      const names = (await published.keys()).filter((key) => key.endsWith('.metadata.json'));
      copies.push(Math.max(...names.map((key) => Number(/v(\d+)\./.exec(key)[1]))));
    });
    const results = await runJudge(
      `result = [judge_snapshots(input['location'], ['id = 2'], metadata=each) for each in input['copies']]`,
      { location: lake.store.location, copies },
    );
    for (const snapshot of results.flat()) expect(snapshot).toMatchObject({ rows: 2, filtered: [1] });
    // Iceberg can promote an int, so the snapshot before that is kept.
    if (mode === 'none') expect(results[0]).toHaveLength(2);
  });

  it.each([
    ['host.name', 'struct<name: string>', ['x']],
    ['host.element', 'array<string>', ['x']],
  ])('is not given %s beside %s until it is renamed', async (name, type, value) => {
    const columns = { id: 'int', host: type, [name]: 'string' };
    const lake = await PublishedLake.create({ store: new LocalStore(tempFolder()), columns });
    await lake.append([1, value, 'y']);
    await expect(lake.publish()).rejects.toMatchObject({ code: 'iceberg_unsupported' });
    expect((await lake.status()).problem.hint).toContain(`\`${name}\`=${name.replace('.', '_')}`);
    await alterTable(lake.table, { renames: [{ path: [name], name: 'other' }] }, lake.context);
    await lake.publish();
    expect(await judgeSnapshots(lake.store.location)).toMatchObject([{ rows: 1 }]);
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
