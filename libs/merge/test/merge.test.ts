import { columnFromValues, parseValue } from '@weir/columns';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Lake } from '../../maintenance/test/lake.ts';
import { CHANGE, Fold } from '../src/fold.ts';
import { KeyCache } from '../src/keys/key-cache.ts';
import { Merge } from '../src/merge.ts';
import { findColumn } from '../src/merge-rules.ts';
import { readMergeState, swapMergeState } from '../src/state/merge-state.ts';

const LONG = 'a prefix that is longer than any bound in the statistics ';
/** Neighbours that a rounded number, a cut bound or the order of UTF-16 would confuse. */
const KEYS = {
  long: ['9007199254740992', '9007199254740993', '-1', '0'],
  string: ['', 'ｚ', '🌲', `${LONG}a`, `${LONG}b`],
  'decimal(30,10)': ['0.0000000003', '0.0000000004', '18446744073709551616.5', '-0.0000000003'],
  timestamp: ['2026-03-01T06:07:08.009750Z', '2026-03-01T06:07:08.009751Z', '1961-01-01T00:00:00Z'],
  date: ['1961-04-12', '9999-12-31'],
  boolean: ['true', 'false'],
  tinyint: ['-128', '0', '127'],
};

/** A row is [key, region, rank, serial]. The key and the region identify it. */
async function merge(lake, mode, pieces, cache) {
  const snapshot = await lake.snapshot();
  const paths = (...names) => names.map((name) => findColumn(snapshot.fields, name));
  const rules = { mode, key: paths('key', 'region'), orderBy: paths('rank'), position: [] };
  const keyed = pieces.map((changes) => {
    const column = (at) =>
      columnFromValues(
        snapshot.fields[at].type,
        changes.map(({ row }) => row[at]),
      );
    const kinds = Uint8Array.from(changes, ({ kind }) => kind);
    return { rules, keys: [column(0), column(1)], ranks: [column(2)], kinds, keeps: new Map() };
  });
  const uploaded = [];
  for (const [index, changes] of pieces.entries()) {
    const survivors = Array.from(new Fold(keyed[index]).survivors(), (at) => changes[at]);
    uploaded.push(
      (await lake.stage(survivors.flatMap(({ kind, row }) => (kind === CHANGE.put ? [row] : [])))).adds,
    );
  }
  const context = {
    ...lake.context,
    store: lake.store,
    retry: lake.table.retry,
    compression: 'snappy',
    cache,
    rememberDeletesForMs: 3_600_000,
  };
  const before = await readMergeState(context, snapshot);
  const { change, counts, state } = await new Merge(context, snapshot, keyed).plan(
    snapshot,
    uploaded,
    before,
  );
  await lake.apply({
    operation: 'MERGE',
    ...change,
    ...(await swapMergeState(context, snapshot, before, state)),
  });
  return counts;
}

/** The map holds each key's last change that applied. */
function applyTo(map, mode, change) {
  const { id, kind, row } = change;
  const last = map.get(id);
  if (last && (mode === 'dedupe' || (kind !== CHANGE.tombstone && (last.row[2] ?? -1) > (row[2] ?? -1))))
    return;
  if (kind === CHANGE.tombstone) map.delete(id);
  else map.set(id, change);
}

const change = fc.record({
  key: fc.nat(4),
  region: fc.constantFrom('north dock', 'a/b'),
  rank: fc.option(fc.nat(2)),
  kind: fc.constantFrom(CHANGE.put, CHANGE.put, CHANGE.put, CHANGE.delete, CHANGE.tombstone),
});
const history = fc.record({
  mode: fc.constantFrom('upsert', 'upsert', 'dedupe'),
  partitionBy: fc.constantFrom([], ['region']),
  hasVectors: fc.boolean(),
  mapping: fc.constantFrom('none', 'name'),
  cacheBytes: fc.constantFrom(0, 5000, 2 ** 20),
  commits: fc.array(
    fc.array(fc.array(change, { minLength: 1, maxLength: 8 }), { minLength: 1, maxLength: 3 }),
    { minLength: 3, maxLength: 5 },
  ),
});

describe('a merge of several pieces', () => {
  it.each(Object.keys(KEYS))('equals its changes applied one by one, with a %s in the key', (type) =>
    fc.assert(
      fc.asyncProperty(history, async ({ mode, partitionBy, hasVectors, mapping, cacheBytes, commits }) => {
        const columns = { key: type, region: 'string', rank: 'int', serial: 'int' };
        const properties = {
          'delta.enableDeletionVectors': String(hasVectors),
          'delta.columnMapping.mode': mapping,
        };
        const lake = await Lake.create({ columns, partitionBy, properties });
        const { fields } = await lake.snapshot();
        const [cache, expected] = [new KeyCache(cacheBytes), new Map()];
        let serial = 0;
        const changeOf = ({ key, region, rank, kind }) => {
          const text = KEYS[type][key % KEYS[type].length];
          const row = [parseValue(fields[0].type, text), region, rank, serial++];
          return { id: `${text} ${region}`, kind: mode === 'dedupe' ? CHANGE.put : kind, row };
        };
        for (const drawn of commits) {
          const pieces = drawn.map((piece) => piece.map(changeOf));
          const { inserted, updated, deletes, superseded } = await merge(lake, mode, pieces, cache);
          for (const each of pieces.flat()) applyTo(expected, mode, each);
          const bySerial = (a, b) => a[3] - b[3];
          expect((await lake.rows()).sort(bySerial)).toEqual(
            [...expected.values()]
              .flatMap(({ kind, row }) => (kind === CHANGE.put ? [row] : []))
              .sort(bySerial),
          );
          expect(inserted + updated + deletes + superseded).toBe(pieces.flat().length);
          expect(cache.sizeBytes).toBeLessThanOrEqual(cacheBytes);
        }
      }),
      { seed: 8, numRuns: 15 },
    ),
  );

  it('stops at an empty key in a partition column, which it could never find again', async () => {
    const columns = { key: 'int', region: 'string', rank: 'int', serial: 'int' };
    const lake = await Lake.create({ columns, partitionBy: ['region'] });
    const merging = merge(lake, 'upsert', [[{ kind: CHANGE.put, row: [1, '', 0, 1] }]], new KeyCache(0));
    await expect(merging).rejects.toMatchObject({ code: 'null_key' });
  });

  it('leaves one row of a key that the table had twice', async () => {
    const lake = await Lake.create({ columns: { key: 'int', region: 'string', rank: 'int', serial: 'int' } });
    await lake.append([1, 'x', 0, 1], [1, 'x', 0, 2], [2, 'x', 0, 3]);
    await merge(lake, 'upsert', [[{ kind: CHANGE.put, row: [1, 'x', 0, 4] }]], new KeyCache(0));
    expect((await lake.rows()).map((row) => row[3]).sort()).toEqual([3, 4]);
  });
});
