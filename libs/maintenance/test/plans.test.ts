import { type AddFile, delta } from '@weir/delta';
import { Z_ORDER_TAG } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { planRewrites } from '../src/optimize/plan.ts';
import { isVacuumCandidate, nestedTableOf, planSweep } from '../src/vacuum/plan.ts';

const file = (path: string, size: number, more: Partial<AddFile> = {}): AddFile => ({
  path,
  size,
  partitionValues: {},
  modificationTime: 0,
  dataChange: true,
  ...more,
});

describe('the OPTIMIZE plan', () => {
  const plan = (files: AddFile[], settings = {}) =>
    planRewrites(files, { targetFileSizeBytes: 100, zOrderBy: [], ...settings }).map((group) =>
      group.map(({ path }) => path).join(''),
    );
  const clustered = { tags: { [Z_ORDER_TAG]: '["x"]' } };

  it('merges small files, oldest first, and leaves full-sized ones alone', () => {
    expect(plan([file('a', 5, { modificationTime: 9 }), file('F', 51), file('b', 50)])).toEqual(['ba']);
    expect(plan([file('a', 5), file('F', 90), file('G', 500)])).toEqual([]);
  });

  it('rewrites a file with deleted rows, whatever its size', () => {
    const deletionVector = { storageType: 'i', pathOrInlineDv: '', sizeInBytes: 0, cardinality: 1 };
    expect(plan([file('F', 9000, { deletionVector })])).toEqual(['F']);
  });

  it('bounds each rewrite', () => {
    expect(plan(Array.from({ length: 70 }, () => file('a', 50))).map(({ length }) => length)).toEqual([
      32, 32, 6,
    ]);
  });

  it("keeps time windows apart, and another engine's clusters whole", () => {
    const files = [...'abcd'].map((path, index) => file(path, 1, { modificationTime: index * 5 }));
    expect(plan(files, { mergeWindowMs: 10 })).toEqual(['ab', 'cd']);
    expect(plan(files.map((each) => ({ ...each, clusteringProvider: 'liquid' })))).toEqual([]);
  });

  it('clusters new files together with small clustered ones, and then rests', () => {
    const done = [file('F', 90, clustered), file('a', 9, clustered), file('b', 9, clustered)];
    expect(plan(done, { zOrderBy: ['x'] })).toEqual([]);
    expect(plan([...done, file('c', 70)], { zOrderBy: ['x'] })).toEqual(['abc']);
    expect(plan(done, { zOrderBy: ['y'] })).toEqual(['Fab']);
  });
});

describe('the VACUUM plan', () => {
  const scope = { fileNames: delta.fileNames, partitionColumns: ['_day'], includesOutbox: true };

  it.each([
    'a.parquet',
    'shift=late night/a.parquet',
    '_day=1/a.parquet',
    '_change_data/_day=1/cdc.parquet',
    'ab/deletion_vector_1.bin',
    '_weir/outbox/1.parquet',
  ])('reaches %s', (key) => expect(isVacuumCandidate(key, scope)).toBe(true));

  it.each([
    '_delta_log/1.checkpoint.parquet',
    '_dead_letters/a.parquet',
    '_day=1/_SUCCESS',
    '_other=1/a.parquet',
    'x/.a.parquet',
    '_weir/a.parquet',
    'metadata/v1.metadata.json',
    'README.md',
  ])('does not reach %s', (key) => expect(isVacuumCandidate(key, scope)).toBe(false));

  it('dooms only what is old, unneeded under any spelling, and ours', () => {
    const keys = [
      'orphan',
      'live',
      'p=1/twin',
      'p=2/twin',
      'e\u0301/respelled',
      'inner/data',
      'inner_eu/data',
    ];
    const objects = keys.map((key) => ({ key, sizeBytes: 1, modifiedMs: 5 }));
    const deletable = planSweep({
      objects: [...objects, { key: 'young', sizeBytes: 1, modifiedMs: 11 }],
      nestedTables: new Set([nestedTableOf('inner/_delta_log/0.json', delta)!]),
      cutoffMs: 10,
      needed: new Set(['live', 'p=1/twin', '\u00e9/respelled']),
    });
    expect(deletable.map(({ key }) => key)).toEqual(['orphan', 'p=2/twin', 'inner_eu/data']);
  });
});
