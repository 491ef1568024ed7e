/** Tables on which other engines move branches, and change the schema or the spec. */
import { optimizeTable, vacuumTable } from '@weir/maintenance';
import { systemClock, systemRandom } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { idOf } from '../src/format/schema.ts';
import { field, Pond, placeInMemory } from './pond.ts';

const OUTSIDE = { clock: systemClock, random: systemRandom };

const pointAt = (name, id, more = {}) => ({
  action: 'set-snapshot-ref',
  'ref-name': name,
  type: 'branch',
  'snapshot-id': id,
  ...more,
});

async function update({ foreign }: Pond, ...updates) {
  expect(await foreign.commit(await foreign.load(), updates)).toBe(true);
}

async function add(pond: Pond, ...row) {
  const base = await pond.table.load();
  await pond.table.commit(base, { operation: 'WRITE', adds: await pond.write(base, [row]) });
}

const headOf = async (pond: Pond) => (await pond.metadata())['current-snapshot-id'];

describe('OPTIMIZE', () => {
  it('sees a fast-forward, which takes no sequence number', async () => {
    const pond = await Pond.create(placeInMemory());
    await add(pond, 4n, 'day');
    await add(pond, 5n, 'night');
    await add(pond, 6n, 'night');
    await pond.foreign.deleteFirstRowOf(({ partition }) => partition.shift === 'night');
    const [erased, left] = [await headOf(pond), await pond.ids()];
    expect(left).toHaveLength(5);
    await pond.foreign.rollBack();

    const table = pond.place.open();
    const commit = table.commit.bind(table);
    table.commit = async (...args) => {
      table.commit = commit;
      await update(pond, pointAt('main', erased));
      return commit(...args);
    };
    expect((await optimizeTable(table, OUTSIDE)).commits).toBe(2);
    expect(await pond.ids()).toEqual(left);
  });

  it('does not bring back what a rollback has undone', async () => {
    const pond = await Pond.create(placeInMemory());
    await add(pond, 4n, 'day');
    await add(pond, 5n, 'night');
    await add(pond, 6n, 'night');
    await pond.foreign.append([[7n, 'night']]);

    const table = pond.place.open();
    const commit = table.commit.bind(table);
    table.commit = async (...args) => {
      table.commit = commit;
      await pond.foreign.rollBack();
      return commit(...args);
    };
    await optimizeTable(table, OUTSIDE);
    expect(await pond.ids()).toEqual([1, 2, 3, 4, 5, 6]);
  });

  it("keeps the files of an earlier spec apart, whatever today's partition values are", async () => {
    const pond = await Pond.create(placeInMemory(), { partitionColumns: [] });
    const shift = (await pond.table.load()).fields[1];
    const term = { 'source-id': idOf(shift), 'field-id': 1000, name: 'shift', transform: 'identity' };
    await update(
      pond,
      { action: 'add-spec', spec: { 'spec-id': 1, fields: [term] } },
      { action: 'set-default-spec', 'spec-id': -1 },
    );
    await add(pond, 4n, '#0');
    const before = await pond.rows();
    const { commits } = await optimizeTable(pond.table, OUTSIDE);
    expect([await pond.rows(), commits]).toEqual([before, 0]);
  });
});

it('refuses columns that differ only in letter case, one of which a new column would displace', async () => {
  const pond = await Pond.create(placeInMemory(), { partitionColumns: [] });
  const { schema } = (await pond.foreign.load()).parts;
  const fields = [...schema.fields, { id: 9, name: 'SHIFT', required: false, type: 'string' }];
  await update(
    pond,
    { action: 'add-schema', schema: { ...schema, 'schema-id': 9, fields }, 'last-column-id': 9 },
    { action: 'set-current-schema', 'schema-id': -1 },
  );
  const base = await pond.table.load();
  const change = { operation: 'WRITE', definition: base.withFields([field('lot', 'int')]) };
  await expect(pond.table.commit(base, change)).rejects.toThrow('letter case (shift and SHIFT)');
});

describe("a branch's own retention", () => {
  it.each([
    ['audit', { 'min-snapshots-to-keep': 2 }, [2, 3]],
    ['audit', { 'max-snapshot-age-ms': 3_600_000 }, [1, 2, 3]],
    ['audit', {}, [3]],
    ['main', { 'min-snapshots-to-keep': 5 }, [1, 2, 3, 4, 5]],
  ])('outlasts commits and VACUUM: %s with %j', async (name, retention, nths) => {
    const pond = await Pond.create(placeInMemory(), { properties: { 'weir.iceberg.maxSnapshots': '3' } });
    const first = (await pond.table.load()).version;
    await pond.append(4);
    await pond.append(5);
    await update(pond, pointAt(name, await headOf(pond), retention));
    await pond.append(6);
    await pond.append(7);
    await vacuumTable(pond.table, { ...OUTSIDE, retainMs: 0, force: true });
    const numbers = (await pond.metadata()).snapshots.map((each) => each['sequence-number']);
    const kept = nths.map((nth) => first + nth - 1);
    expect(numbers).toEqual(expect.arrayContaining(kept));
    if (nths[0] > 1) expect(numbers).not.toContain(kept[0] - 1);
    for (const version of kept) for await (const _ of (await pond.table.loadVersion(version)).liveFiles());
  });
});

it('keeps a write that is staged for its audit, however many commits follow', async () => {
  const pond = await Pond.create(placeInMemory(), { properties: { 'weir.iceberg.maxSnapshots': '2' } });
  const head = (await pond.metadata()).snapshots.at(-1);
  const snapshot = {
    ...head,
    'snapshot-id': 77,
    'parent-snapshot-id': head['snapshot-id'],
    'sequence-number': head['sequence-number'] + 1,
    summary: { operation: 'append', 'wap.id': 'nightly' },
  };
  await update(pond, { action: 'add-snapshot', snapshot });
  for (const id of [4, 5, 6]) await pond.append(id);
  const ids = (await pond.metadata()).snapshots.map((each) => each['snapshot-id']);
  expect([ids.length, ids[0]]).toEqual([3, 77]);
});
