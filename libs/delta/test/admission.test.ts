import { conditionalPutLogStore } from '@weir/store';
import { changeProperties, lockTable, switchLogStore, unlockTable } from '@weir/table';
import { describe, expect, test } from 'vitest';
import { MemoryStore } from '../../store/test/memory-store.ts';
import {
  append,
  commitNow,
  created,
  define,
  file,
  openTable,
  pathsOf,
  testClock,
  writeEntry,
} from './tables.ts';

const LOCKED = { kind: 'stop', code: 'table_locked' };
const MISMATCH = { kind: 'stop', code: 'log_store_mismatch' };
const lockAs = (open, owner, untilMs = undefined) =>
  lockTable(open({ lockOwner: owner }), { owner, reason: 'backfill', untilMs });

describe('the maintenance lock', () => {
  test('has one winner among racing lockers', async () => {
    const { open } = await created();
    const owners = ['a', 'b', 'c', 'd', 'e'];
    const results = await Promise.allSettled(owners.map((owner) => lockAs(open, owner)));
    const winners = owners.filter((_, i) => results[i].status === 'fulfilled');
    expect(winners).toEqual([(await open().load()).metadata.configuration['weir.lock.owner']]);
    expect(results.filter(({ reason }) => reason?.code === 'table_locked')).toHaveLength(4);
  });

  test('refuses everyone but its owner, until it is released', async () => {
    const { open, table, snapshot } = await created();
    await lockAs(open, 'ana');
    const refusal = { ...LOCKED, message: expect.stringContaining('locked by ana: backfill') };
    await expect(table.commitActions(snapshot, append('stale'))).rejects.toMatchObject(refusal);
    await expect(commitNow(open({ lockOwner: 'bo' }), append('bo'))).rejects.toMatchObject(LOCKED);
    await expect(table.cleanUpLog()).rejects.toMatchObject(LOCKED);
    await expect(unlockTable(open({ lockOwner: 'bo' }))).rejects.toMatchObject(LOCKED);
    await commitNow(open({ lockOwner: 'ana' }), append('ana'));
    await unlockTable(open({ lockOwner: 'ana' }));
    await commitNow(table, append('later'));
    expect(await pathsOf(await table.load())).toEqual(['ana', 'later']);
  });

  test('refuses a commit that it overtakes at the last moment', async () => {
    const { open, table, spy, snapshot } = await created();
    spy.once('create', (proceed) => lockAs(open, 'ana').then(proceed));
    await expect(table.commitActions(snapshot, append('a'))).rejects.toMatchObject(LOCKED);
    expect(await pathsOf(await table.load())).toEqual([]);
  });

  test('runs out, and a new lock does not inherit the old end', async () => {
    const { open, table, clock } = await created();
    await lockAs(open, 'ana', clock.time + 60_000);
    await expect(commitNow(table, append('a'))).rejects.toMatchObject(LOCKED);
    clock.time += 60_000;
    expect(await commitNow(table, append('a'))).toMatchObject({ kind: 'committed' });
    await lockAs(open, 'bo');
    await expect(commitNow(table, append('b'))).rejects.toMatchObject(LOCKED);
  });
});

describe('the recorded log store', () => {
  const using = (type, scheme = undefined) => ({ logStore: { ...conditionalPutLogStore, type, scheme } });

  test('is written at creation, and refuses any other kind or spelling', async () => {
    const store = new MemoryStore(testClock());
    const table = openTable(store, using('dynamodb', 's3a'));
    const { snapshot } = await commitNow(table, { operation: 'CREATE TABLE', ...define() });
    expect(snapshot.metadata.configuration).toEqual({
      'weir.logStore': 'dynamodb',
      'weir.logStore.scheme': 's3a',
    });
    for (const options of [{}, using('redis'), using('dynamodb')])
      await expect(commitNow(openTable(store, options), append('a'))).rejects.toMatchObject(MISMATCH);
  });

  test('changes only by a switch, which older metadata does not undo', async () => {
    const { open, table, snapshot } = await created();
    const redis = open(using('redis'));
    await expect(commitNow(redis, append('a'))).rejects.toMatchObject(MISMATCH);
    expect(await switchLogStore(redis)).toBe(1);
    expect(await switchLogStore(redis)).toBeUndefined();
    await commitNow(redis, { operation: 'RESTORE', metadata: snapshot.metadata });
    await expect(table.commitActions(snapshot, append('a'))).rejects.toMatchObject(MISMATCH);
    await switchLogStore(table);
    expect((await commitNow(table, append('a'))).snapshot.metadata.configuration).toEqual({});
  });
});

test('an entry that is still empty is not taken for a commit of nothing', async () => {
  const { table, store, snapshot } = await created();
  await writeEntry(store, 1, []);
  await expect(table.commitActions(snapshot, append('a'))).rejects.toMatchObject({ code: 'log_changed' });
});

test('a property is replaced or unset in whatever letter case it was set', async () => {
  const { table } = await created(define({ 'delta.checkpointinterval': '5', 'delta.APPENDONLY': 'false' }));
  await changeProperties(table, { 'delta.checkpointInterval': '7', 'delta.appendOnly': undefined });
  expect((await table.load()).metadata.configuration).toEqual({ 'delta.checkpointInterval': '7' });
});

test.each([
  ['Serializable', ['conflict', 'conflict']],
  ['WriteSerializable', ['committed', 'conflict']],
  ['SnapshotIsolation', ['committed', 'committed']],
])('under %s, a reader that meets a blind append and a reading one ends as %j', async (level, expected) => {
  const { table, other } = await created();
  await changeProperties(table, { 'delta.isolationLevel': level });
  const reading = (path) => ({
    operation: 'MERGE',
    adds: [file(path)],
    read: { files: [], wholeTable: true },
  });
  const outcomes = [];
  for (const winner of [append('blind'), reading('read')]) {
    const base = await table.load();
    await commitNow(other, winner);
    outcomes.push((await table.commitActions(base, reading(`after-${winner.operation}`))).kind);
  }
  expect(outcomes).toEqual(expected);
});

test('a commit that keeps losing waits within its bounds and gives up after its retries', async () => {
  const { open, other, spy, clock, snapshot } = await created(define({ 'delta.checkpointInterval': '99' }));
  let rivals = 0;
  spy.hooks.create = (proceed) => commitNow(other, append(`rival${rivals++}`)).then(proceed);
  const table = open({ store: spy, retry: { retries: 6, minWaitMs: 30, maxWaitMs: 100 } });
  await expect(table.commitActions(snapshot, append('a'))).rejects.toMatchObject({
    code: 'commit_contention',
  });
  expect(rivals).toBe(7);
  expect(clock.sleeps).not.toEqual([]);
  expect(clock.sleeps.filter((ms) => ms < 30 || ms > 100)).toEqual([]);
});
