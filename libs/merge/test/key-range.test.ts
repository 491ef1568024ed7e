import { columnFromValues } from '@weir/columns';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Lake } from '../../maintenance/test/lake.ts';
import { KeyRange } from '../src/keys/key-range.ts';
import { findColumn } from '../src/merge-rules.ts';

it('searches a file exactly when one of the keys is within its bounds', async () => {
  const snapshot = await (await Lake.create()).snapshot();
  const key = findColumn(snapshot.fields, 'id');
  const keys = fc.array(fc.nat(5000), { minLength: 1, maxLength: 300, size: 'max' });
  const property = fc.property(keys, fc.nat(5000), fc.nat(30), (ids, min, width) => {
    const range = new KeyRange(snapshot, { rules: { key: [key] }, keys: [columnFromValues(key.type, ids)] });
    const stats = JSON.stringify({ numRecords: 2, minValues: { id: min }, maxValues: { id: min + width } });
    expect(range.mayBeIn({ partitionValues: {}, stats })).toBe(
      ids.some((id) => min <= id && id <= min + width),
    );
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

async function rangesOf(columns, id) {
  const snapshot = await (await Lake.create({ columns })).snapshot();
  return (name) => {
    const key = findColumn(snapshot.fields, name);
    return new KeyRange(snapshot, { rules: { key: [key] }, keys: [columnFromValues(key.type, [id])] });
  };
}

it("parses a shared file's statistics again for another key", async () => {
  const rangeOf = await rangesOf({ id: 'int', other: 'int' }, 7);
  const bounds = { id: 1, other: 7 };
  const file = { partitionValues: {}, stats: JSON.stringify({ minValues: bounds, maxValues: bounds }) };
  expect(['id', 'other'].map((name) => rangeOf(name).mayBeIn(file))).toEqual([false, true]);
});

it("takes no top-level column's bounds for a nested key's", async () => {
  const rangeOf = await rangesOf({ id: 'int', user: 'struct<id:int>' }, 7);
  const bounds = new Map(['id', 'user'].map((name) => [name, { min: 1, max: 2 }]));
  expect(['id', 'user.id'].map((name) => rangeOf(name).mayBeInGroup(bounds))).toEqual([false, true]);
});
