import { commitKey, versionPrefix } from '@weir/store';
import { expect, test } from 'vitest';
import { removeOf } from '../src/actions.ts';
import { planLogCleanUp } from '../src/log/clean-up.ts';
import { logFileOf } from '../src/log/listing.ts';
import {
  append,
  appendMany,
  batch,
  collect,
  commitNow,
  created,
  DAY_MS,
  define,
  fault,
  file,
  keysOf,
  pathsOf,
  writeEntry,
} from './tables.ts';

const logFile = (version, suffix, day) =>
  logFileOf({ key: `${versionPrefix(version)}.${suffix}`, sizeBytes: 1, modifiedMs: day * DAY_MS });
const commitsByDay = (...days) => days.map((day, version) => logFile(version, 'json', day));
const plan = (files, hintedVersion = undefined) =>
  planLogCleanUp({ files, hintedVersion, nowMs: 40.9 * DAY_MS, retentionMs: 30 * DAY_MS });

async function outliveRetention({ other, clock }, appends) {
  await appendMany(other, appends, 'other');
  clock.time += 32 * DAY_MS;
  await other.cleanUpLog();
}

test("the plan keeps the last expired checkpoint and that version's commit", () => {
  const expired = [
    ...commitsByDay(1, 2),
    logFile(1, 'checkpoint.parquet', 2),
    logFile(1, 'crc', 2),
    logFile(2, `${'3'.padStart(20, '0')}.compacted.json`, 9),
  ];
  const kept = [
    ...commitsByDay(1, 2, 3, 10, 10.5).slice(2),
    logFile(2, 'checkpoint.parquet', 3),
    logFile(4, 'checkpoint.parquet', 11),
  ];
  expect(plan([...kept, ...expired]).keys).toEqual(expired.map(({ key }) => key).sort());
});

test('protected checkpoints go all at once, and after their commits', () => {
  const checkpoints = [1, 3].map((version) => logFile(version, 'checkpoint.parquet', 1));
  const commits = commitsByDay(1, 1, 1, 1, 20);
  const facts = { files: [...checkpoints, ...commits], nowMs: 40.9 * DAY_MS, retentionMs: 30 * DAY_MS };
  expect(planLogCleanUp({ ...facts, protectedBefore: 4 })).toBeUndefined();
  expect(planLogCleanUp({ ...facts, protectedBefore: 3 }).keys).toEqual(
    [...commits.slice(0, 3), checkpoints[0]].map(({ key }) => key),
  );
});

test('the plan deletes nothing without a whole, expired checkpoint that the hint has reached', () => {
  const commits = commitsByDay(1, 2, 3, 20);
  expect(plan(commits)).toBeUndefined();
  expect(plan([...commits, logFile(3, 'checkpoint.parquet', 20)])).toBeUndefined();
  expect(plan([...commits, logFile(2, 'checkpoint.0000000001.0000000002.parquet', 3)])).toBeUndefined();
  expect(
    plan([...commits, logFile(0, 'checkpoint.parquet', 1), logFile(2, 'checkpoint.parquet', 3)], 0),
  ).toBeUndefined();
});

test('every offset survives a checkpoint at 20, commits to 24, clean-up and a restart', async () => {
  const { table, open, store, clock } = await created();
  for (let i = 1; i <= 24; i++)
    await commitNow(table, append(`f${i}`, { txns: new Map([[`partition ${i}`, BigInt(i)]]) }));
  const { txns } = await table.load();
  clock.time += 32 * DAY_MS;
  const before = await keysOf(store);
  const preview = await table.cleanUpLog({ dryRun: true });
  expect(await keysOf(store)).toEqual(before);
  expect(await table.cleanUpLog()).toEqual(preview);
  expect(preview.deletedKeys).toHaveLength(21);
  const restarted = open();
  expect(txns.size).toBe(24);
  expect((await restarted.load()).txns).toEqual(txns);
  expect(await pathsOf(await table.load())).toHaveLength(24);
  expect((await collect(restarted.history())).map((entry) => entry.version)).toEqual([24, 23, 22, 21, 20]);
  await expect(restarted.loadVersion(19)).rejects.toMatchObject({ code: 'no_such_version' });
});

test('nothing is deleted on the strength of a damaged checkpoint, or when clean-up is switched off', async () => {
  const damaged = await created();
  await appendMany(damaged.table, 20);
  await damaged.store.put(`${versionPrefix(10)}.checkpoint.parquet`, new Uint8Array(99));
  damaged.clock.time += 32 * DAY_MS;
  await damaged.store.put(commitKey(20), await damaged.store.get(commitKey(20)));
  await expect(damaged.table.cleanUpLog()).rejects.toMatchObject({ code: 'damaged_log' });
  expect(await damaged.store.head(commitKey(0))).toBeDefined();

  const off = await created(define({ 'delta.enableExpiredLogCleanup': 'false' }));
  await outliveRetention(off, 12);
  expect(await off.store.head(commitKey(0))).toBeDefined();
});

test.each([
  ['is answered', (proceed) => proceed()],
  ['loses its reply', (proceed) => proceed().then(() => Promise.reject(fault()))],
])('a stale claim of a name that clean-up freed, which %s, is not taken for a commit', async (_, send) => {
  const setup = await created();
  const { table, spy, snapshot, store } = setup;
  spy.once('create', (proceed) => outliveRetention(setup, 12).then(() => send(proceed)));
  const outcome = await table.commitActions(snapshot, batch('stale', undefined, 5n));
  expect(await store.head(commitKey(1))).toBeDefined();
  expect(outcome).toMatchObject({ kind: 'unknown', snapshot: { version: 12 } });
  expect(outcome.snapshot.txns.has('offset')).toBe(false);
  expect(await pathsOf(outcome.snapshot)).not.toContain('stale');
});

test('a commit that landed, lost its reply and was then cleaned away is unknown, and its txn tells', async () => {
  const setup = await created();
  setup.spy.once('create', async (proceed) => {
    await proceed();
    await outliveRetention(setup, 12);
    throw fault();
  });
  const outcome = await setup.table.commitActions(setup.snapshot, batch('ours', undefined, 5n));
  expect(outcome.kind).toBe('unknown');
  expect(outcome.snapshot.txns.get('offset')).toBe(5n);
});

test("a stale writer's entry in a half-cleaned log is believed by nobody", async () => {
  const { table, other, store, clock } = await created();
  const { snapshot } = await commitNow(table, append('f'));
  const removes = [removeOf(file('f'), { nowMs: clock.nowMs(), dataChange: false })];
  await commitNow(other, { operation: 'OPTIMIZE', removes, adds: [file('g', { dataChange: false })] });
  await appendMany(other, 9, 'other');
  clock.time += 32 * DAY_MS;
  await writeEntry(store, 2, [{ add: file('stale') }]);
  const paths = await pathsOf(await table.load());
  expect(paths.filter((path) => !path.startsWith('other'))).toEqual(['g']);
  const rewrite = { operation: 'OPTIMIZE', removes, adds: [file('h', { dataChange: false })] };
  expect(await table.commitActions(snapshot, rewrite)).toMatchObject({ kind: 'conflict' });
});

test('from a snapshot that clean-up has passed, an append lands and a rewrite plans again', async () => {
  const setup = await created();
  const { table } = setup;
  const { snapshot } = await commitNow(table, append('f'));
  await outliveRetention(setup, 12);
  const removes = [removeOf(file('f'), { nowMs: 0, dataChange: false })];
  expect(await table.commitActions(snapshot, { operation: 'OPTIMIZE', removes })).toMatchObject({
    kind: 'conflict',
  });
  expect(await table.commitActions(snapshot, append('late'))).toMatchObject({
    kind: 'committed',
    version: 14,
  });
});
