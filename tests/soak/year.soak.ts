/**
 * A year of 10-second commits. Three million real ones take hours, so a model gives the files and the bytes written.
 * The cost of a commit is measured on a real table: in its first hours, and again once it has a year's log.
 */
import { randomUUID } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { columnFromValues } from '@weir/columns';
import { offsetEntry, partitionEntry } from '@weir/ledger';
import { openStore } from '@weir/store';
import { describe, expect, it } from 'vitest';
import { DAY_MS, Lake } from '../../libs/maintenance/test/lake.ts';
import { CHANGE } from '../../libs/merge/src/fold.ts';
import { KeyCache } from '../../libs/merge/src/keys/key-cache.ts';
import { Merge } from '../../libs/merge/src/merge.ts';
import { findColumn } from '../../libs/merge/src/merge-rules.ts';
import { readMergeState } from '../../libs/merge/src/state/merge-state.ts';
import { TableKeeper } from '../../services/compactor/src/table-keeper.ts';
import { Estate } from '../../services/compactor/test/estate.ts';
import { COMMIT_MS, COMMITS_PER_PASS, modelYear } from '../compactor/year-model.ts';
import { Dice } from '../simulator/world/dice.ts';
import { tempFolder } from '../support/index.ts';

const COLUMNS = {
  id: 'long',
  user: 'string',
  page: 'string',
  at: 'timestamp',
  _kafka_topic: 'string',
  _kafka_offset: 'long',
};
const KEYED = { write: { mode: 'upsert', key: ['id'] } };
const COMMITS_PER_HOUR = 360;
/** The unsealed hour and one pass, and nine files in each of a few tiers. */
const MAX_SPARE_FILES = COMMITS_PER_HOUR + COMMITS_PER_PASS + 50;
const KEYS = 100_000;
const UPDATES = 20;

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');
const dice = new Dice(1);
let offset = 0n;
const rowOf = (id) => [
  BigInt(id),
  `user-${dice.between(0, 1e6)}`,
  `/page/${dice.between(0, 500)}`,
  BigInt(dice.between(0, 1e7)) + offset * 1000n,
  'events',
  offset++,
];
const rowsOf = (count, idOf = () => dice.between(0, 2 ** 50)) =>
  Array.from({ length: count }, (_, row) => rowOf(idOf(row)));

async function estateOf(isKeyed, store = undefined) {
  const properties = isKeyed ? { 'delta.enableDeletionVectors': 'true' } : {};
  return new Estate(await Lake.create({ columns: COLUMNS, properties, store }));
}

/** Between the sizes of real files, and beyond them at the rate of the largest. */
async function measuredSizes(lake) {
  const points = [];
  for (const rows of [1, 100, 1000, 10_000, 200_000])
    points.push([rows, (await lake.stage(rowsOf(rows))).adds[0].size]);
  return (rows) => {
    const index = Math.min(
      points.length - 2,
      Math.max(
        0,
        points.findLastIndex(([count]) => count <= rows),
      ),
    );
    const [[fewer, smaller], [more, larger]] = points.slice(index);
    return Math.round(smaller + ((larger - smaller) * (rows - fewer)) / (more - fewer));
  };
}

describe('the files of a year', () => {
  it.each([
    ['10 appended rows', { inserts: 10 }],
    ['200 appended rows', { inserts: 200 }],
    ['2,000 appended rows', { inserts: 2000 }],
    ['100 new keys and 100 updates', { firstRows: KEYS, inserts: 100, updates: 100 }],
  ])('with %s in each commit', async (name, load) => {
    const estate = await estateOf(load.updates);
    const [settings] = estate.tables(load.updates ? KEYED : {});
    const sizeOf = await measuredSizes(estate.lake);
    const year = modelYear({ settings, snapshot: await estate.lake.snapshot(), sizeOf, ...load });
    console.log(name, JSON.stringify(year));
    expect(year.mostSpareFiles).toBeLessThanOrEqual(MAX_SPARE_FILES);
    if (!load.updates) expect(year.writtenPerIngested).toBeLessThanOrEqual(5);
  });
});

describe('a commit after a year', () => {
  it.each([false, true])('costs at most twice what it did at first; keyed: %s', async (isKeyed) => {
    const estate = await estateOf(isKeyed, openStore(tempFolder()));
    const { lake } = estate;
    const keeper = new TableKeeper(estate.tables({ ...(isKeyed && KEYED), vacuum: false })[0], estate.env);
    const context = {
      ...lake.context,
      store: lake.store,
      retry: lake.table.retry,
      compression: 'snappy',
      cache: new KeyCache(64 << 20),
      rememberDeletesForMs: DAY_MS,
    };
    const partition = { topic: 'events', partition: 0 };
    const commit = async () => {
      const firstKey = dice.between(0, KEYS);
      const rows = isKeyed ? rowsOf(UPDATES, (row) => (firstKey + row * 4999) % KEYS) : rowsOf(200);
      const snapshot = await lake.snapshot();
      let change = { adds: (await lake.stage(rows)).adds };
      if (isKeyed) {
        const key = findColumn(snapshot.fields, 'id');
        const rules = { mode: 'upsert', key: [key], orderBy: [], position: [] };
        const keys = [
          columnFromValues(
            key.type,
            rows.map(([id]) => id),
          ),
        ];
        const piece = {
          rules,
          keys,
          ranks: [],
          kinds: new Uint8Array(UPDATES).fill(CHANGE.put),
          keeps: new Map(),
        };
        ({ change } = await new Merge(context, snapshot, [piece]).plan(
          snapshot,
          [change.adds],
          await readMergeState(context, snapshot),
        ));
      }
      const txns = new Map([
        [offsetEntry('p0', partition), offset],
        [partitionEntry('p0', partition, 'time'), BigInt(lake.nowMs)],
      ]);
      expect((await lake.table.commit(snapshot, { operation: 'WRITE', ...change, txns })).kind).toBe(
        'committed',
      );
      await lake.table.idle();
    };
    /** Checkpoints count, and the compactor's passes do not. */
    const run = async (commits) => {
      let [cpuMicros, heapBytes] = [0, 0];
      for (let done = 1; done <= commits; done++, lake.nowMs += COMMIT_MS) {
        const before = process.cpuUsage();
        await commit();
        const { user, system } = process.cpuUsage(before);
        cpuMicros += user + system;
        if (done % COMMITS_PER_PASS > 0) continue;
        expect((await keeper.pass()).errors).toEqual([]);
        if (done % (4 * COMMITS_PER_PASS) > 0) continue;
        collectGarbage();
        const { heapUsed, external } = process.memoryUsage();
        heapBytes = Math.max(heapBytes, heapUsed + external);
      }
      return {
        cpuMs: Math.round(cpuMicros / commits / 100) / 10,
        heapMiB: Math.round(heapBytes / 2 ** 20),
        residentMiB: Math.round(process.memoryUsage.rss() / 2 ** 20),
      };
    };

    if (isKeyed) await lake.append(...rowsOf(KEYS, (row) => row));
    await run(COMMITS_PER_HOUR + COMMITS_PER_PASS);
    const first = await run(COMMITS_PER_HOUR);
    await giveYearOfLog(lake, isKeyed);
    await run(4 * COMMITS_PER_PASS);
    const last = await run(COMMITS_PER_HOUR + 40);
    console.log(JSON.stringify({ isKeyed, first, last }));
    for (const name of Object.keys(first)) expect(last[name], name).toBeLessThanOrEqual(2 * first[name]);
  });
});

/** The week of tombstones that a table carries, and for appends its full files. A keyed table keeps its size. */
async function giveYearOfLog(lake, isKeyed) {
  const [like] = await lake.files();
  const path = () =>
    `part-${randomUUID().replaceAll('-', '').slice(0, 24)}-0-${randomUUID().slice(-12)}.parquet`;
  const removes = Array.from({ length: (7 * DAY_MS) / COMMIT_MS }, (_, age) => {
    const remove = {
      path: path(),
      size: like.size,
      partitionValues: {},
      dataChange: false,
      deletionTimestamp: lake.nowMs - age * COMMIT_MS,
    };
    const deletionVector = {
      storageType: 'u',
      pathOrInlineDv: randomUUID().slice(0, 20),
      offset: 1,
      sizeInBytes: 34,
      cardinality: 1,
    };
    return isKeyed ? [remove, { ...remove, path: path(), deletionVector }] : [remove];
  }).flat();
  const full = { ...like, size: 2 ** 28, modificationTime: 0 };
  const adds = Array.from({ length: isKeyed ? 0 : 100 }, () => ({ ...full, path: path() }));
  await lake.commit({ operation: 'WRITE', adds, removes });
}
