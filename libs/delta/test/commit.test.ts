import { commitKey, conditionalPutLogStore, openLogStore } from '@weir/store';
import { expect, test } from 'vitest';
import {
  append,
  appendMany,
  batch,
  collect,
  commitNow,
  created,
  define,
  fault,
  keysOf,
  openTable,
  pathsOf,
  readEntry,
  writeEntry,
} from './tables.ts';

test('a commit is one entry with its files and txn values, exact to 64 bits', async () => {
  const { table, other, snapshot, store } = await created();
  const change = {
    ...batch('a', undefined, 9007199254740993n),
    metrics: { numFiles: 1 },
    notes: { batch: 'b1' },
  };
  expect(await table.commitActions(snapshot, change)).toMatchObject({
    kind: 'committed',
    version: 1,
    lostRaces: 0,
  });
  const loaded = await other.load();
  expect(loaded.txns.get('offset')).toBe(9007199254740993n);
  expect(await pathsOf(loaded)).toEqual(['a']);
  expect(await pathsOf(snapshot)).toEqual([]);
  expect((await readEntry(store, 1))[0].commitInfo).toMatchObject({
    readVersion: 0,
    isBlindAppend: true,
    isolationLevel: 'WriteSerializable',
    operationMetrics: { numFiles: '1' },
    weir: { batch: 'b1' },
  });
});

test('a commit whose reply is lost is recognised as ours', async () => {
  const { table, other, spy, snapshot } = await created();
  spy.once('create', async (proceed) => {
    await proceed();
    await commitNow(other, append('theirs'));
    throw fault();
  });
  expect(await table.commitActions(snapshot, append('ours'))).toMatchObject({
    kind: 'committed',
    version: 1,
  });
  expect((await other.load()).version).toBe(2);
  expect(spy.keysFor('delete')).toEqual([]);
});

test('a 412 from our own retry is recognised as ours, and not as being fenced', async () => {
  const { table, spy, snapshot } = await created();
  spy.once('create', async (proceed) => (await proceed()) && proceed());
  expect(await table.commitActions(snapshot, batch('a', undefined, 5n))).toMatchObject({
    kind: 'committed',
    version: 1,
  });
});

test.each([
  ['answers 409', () => Promise.reject(fault())],
  ['is called taken', async () => 'exists'],
])('a version that %s and stays absent is sent again, never the next', async (_, answer) => {
  const { table, spy, snapshot } = await created();
  const bodies = [];
  spy.hooks.create = (proceed, _key, bytes) => (bodies.push(bytes) < 3 ? answer() : proceed());
  expect(await table.commitActions(snapshot, append('a'))).toMatchObject({ kind: 'committed', version: 1 });
  expect(spy.keysFor('create')).toEqual([commitKey(1), commitKey(1), commitKey(1)]);
  expect(bodies[2]).toEqual(bodies[0]);
});

test('a writer that wakes after another took its offsets is fenced', async () => {
  const { table, other, spy } = await created();
  const { snapshot } = await commitNow(table, batch('first', undefined, 99n));
  spy.once('create', async (proceed) => (await commitNow(other, batch('b', 99n, 179n))) && proceed());
  const outcome = await table.commitActions(snapshot, batch('a', 99n, 149n));
  expect(outcome).toMatchObject({ kind: 'fenced', appId: 'offset' });
  expect(await pathsOf(outcome.snapshot)).toEqual(['b', 'first']);
});

test('offset 0 is not mistaken for none', async () => {
  const { table, other } = await created();
  await commitNow(table, batch('a', undefined, 0n));
  expect(await commitNow(other, batch('b', undefined, 0n))).toMatchObject({ kind: 'fenced' });
});

test('a writer 40 versions behind catches up in one step, and waits after a lost race', async () => {
  const { table, other, spy, snapshot, clock } = await created();
  await appendMany(other, 40);
  spy.once('create', async (proceed) => (await commitNow(other, append('racer'))) && proceed());
  expect(await table.commitActions(snapshot, append('late'))).toMatchObject({ version: 42, lostRaces: 1 });
  expect(spy.keysFor('create').filter((key) => key.endsWith('.json'))).toEqual([
    commitKey(41),
    commitKey(42),
  ]);
  expect(clock.sleeps.filter((ms) => ms > 0)).toHaveLength(1);
});

test("batches in flight from one old snapshot neither lose a PUT nor read the process's own commits", async () => {
  const { table, spy, snapshot } = await created();
  const offsets = [undefined, 9n, 19n, 29n, 39n];
  const commits = offsets
    .slice(1)
    .map((to, i) => table.commitActions(snapshot, batch(`f${i}`, offsets[i], to)));
  expect((await Promise.all(commits)).map((outcome) => outcome.version)).toEqual([1, 2, 3, 4]);
  expect(spy.keysFor('create')).toHaveLength(4);
  expect(spy.keysFor('get')).toEqual([]);
});

test('eight processes that load and commit at once lose nothing', async () => {
  const { open, snapshot, other } = await created(define({ 'delta.checkpointInterval': '1000' }));
  const writers = Array.from({ length: 8 }, async (_, writer) => {
    const table = open({ retry: { retries: 500, minWaitMs: 1, maxWaitMs: 5 } });
    for (let i = 0; i < 5; i++)
      await Promise.all([table.commitActions(snapshot, append(`${writer}-${i}`)), table.load()]);
  });
  await Promise.all(writers);
  expect((await other.load()).version).toBe(40);
  expect(await pathsOf(await other.load())).toHaveLength(40);
});

test('lost races are bounded by the policy, and nothing has landed', async () => {
  const { table, other, spy, snapshot } = await created();
  let racers = 0;
  spy.hooks.create = async (proceed) => (await commitNow(other, append(`racer${racers++}`))) && proceed();
  await expect(table.commitActions(snapshot, append('ours'))).rejects.toMatchObject({
    code: 'commit_contention',
  });
  expect(racers).toBe(6);
  expect(await pathsOf(await other.load())).not.toContain('ours');
});

test('of two processes that create a table, one wins', async () => {
  const { store } = await created();
  const create = () =>
    openTable(store.child('new')).commitActions(undefined, { operation: 'CREATE TABLE', ...define() });
  const outcomes = await Promise.all([create(), create()]);
  expect(outcomes.map(({ kind, name }) => name ?? kind).sort()).toEqual([
    'ProtocolChangedException',
    'committed',
  ]);
  expect(outcomes[0].snapshot.metadata.id).toBe(outcomes[1].snapshot.metadata.id);
});

test.each([
  ['a fault', () => Promise.reject(fault())],
  ['half of it', async (proceed) => (await proceed()).subarray(0, 40)],
])('a log file is read again after %s', async (_, answer) => {
  const { table, other, spy } = await created();
  await commitNow(other, append('a'));
  spy.once('get', answer);
  expect(await pathsOf(await table.load())).toEqual(['a']);
});

test('a log file that is stored cut short stops the load and is named', async () => {
  const { table, store } = await created();
  await writeEntry(store, 1, ['{"add":{"path":"a","si']);
  await expect(table.load()).rejects.toMatchObject({
    kind: 'stop',
    message: expect.stringContaining('version 1'),
  });
});

test('loading an unchanged table is one listing', async () => {
  const { table, spy, snapshot } = await created();
  expect(await table.load()).toBe(snapshot);
  expect(spy.calls.map(([method]) => method)).toEqual(['list']);
});

test.each([
  ['deleted', undefined],
  ['replaced by a shorter one', 0],
  ['replaced by one as long', 2],
  ['replaced by a longer one', 5],
])('a table that was %s stops loads and commits, and is not written to', async (_, appends) => {
  const { table, store, open } = await created();
  await appendMany(table, 2);
  const snapshot = await table.load();
  await store.delete(await keysOf(store));
  if (appends !== undefined) {
    await commitNow(open(), { operation: 'CREATE TABLE', ...define() });
    await appendMany(open(), appends);
  }
  const before = await keysOf(store);
  await expect(table.load()).rejects.toMatchObject({ kind: 'stop', code: 'table_replaced' });
  await expect(table.commitActions(snapshot, append('a'))).rejects.toMatchObject({ code: 'table_replaced' });
  await expect(open().commitActions(snapshot, append('a'))).rejects.toMatchObject({ code: 'table_replaced' });
  expect(await keysOf(store)).toEqual(before);
});

test('a version that was claimed but not yet copied is recovered before the listing', async () => {
  const { open, store, snapshot } = await created();
  const claims = new Map();
  const logStore = {
    type: 'conditional-put',
    claim: async (_table, version, bytes) =>
      claims.has(version) ? 'taken' : claims.set(version, bytes) && 'claimed',
    recover: async () => {
      for (const [version, bytes] of claims) await conditionalPutLogStore.claim(store, version, bytes);
    },
  };
  const outcomes = await Promise.all(
    ['a', 'b'].map((path) => open({ logStore }).commitActions(snapshot, append(path))),
  );
  expect(outcomes.map((outcome) => outcome.version).sort()).toEqual([1, 2]);
});

test('a table that records another log store is refused', async () => {
  const { table, store, snapshot } = await created();
  await writeEntry(store, 1, [
    { metaData: { ...snapshot.metadata, configuration: { 'weir.logStore': 'redis' } } },
  ]);
  await expect(commitNow(table, append('a'))).rejects.toMatchObject({
    kind: 'stop',
    code: 'log_store_mismatch',
  });
});

test('history runs newest first, reads lazily, and tells whose RESTORE it was', async () => {
  const { table, store, open, spy } = await created(define({ 'delta.checkpointInterval': '1000' }));
  for (let version = 1; version < 230; version++)
    await writeEntry(store, version, [{ txn: { appId: 'a', version } }]);
  await writeEntry(store, 230, [{ commitInfo: { operation: 'RESTORE', engineInfo: 'Apache-Spark' } }]);
  await commitNow(table, { operation: 'RESTORE' });
  const history = await collect(table.history());
  expect(history.map((entry) => entry.version)).toEqual(Array.from({ length: 232 }, (_, i) => 231 - i));
  expect(history.filter((entry) => entry.isForeignRestore).map((entry) => entry.version)).toEqual([230]);
  expect((await open().load()).foreignRestoreVersion).toBe(230);
  spy.calls.length = 0;
  for await (const entry of table.history(150)) {
    expect(entry.txns).toEqual(new Map([['a', 150n]]));
    break;
  }
  expect(spy.keysFor('list')).toHaveLength(2);
});

test('an earlier version can be loaded, and one that never was is a usage error', async () => {
  const { table } = await created();
  await appendMany(table, 12);
  expect(await pathsOf(await table.loadVersion(2))).toEqual(['f0', 'f1']);
  expect(await pathsOf(await table.loadVersion(11))).toHaveLength(11);
  await expect(table.loadVersion(13)).rejects.toMatchObject({ kind: 'usage', code: 'no_such_version' });
});

test('a commit that lands while the store is probed costs no lost race', async () => {
  const { other, store } = await created();
  const table = openTable(store, { logStore: openLogStore({ type: 'conditional-put' }) });
  const remove = store.delete.bind(store);
  // The probe ends by deleting its object.
  store.delete = (keys) => commitNow(other, append('rival')).then(() => remove(keys));
  expect(await commitNow(table, append('a'))).toMatchObject({ kind: 'committed', version: 2, lostRaces: 0 });
});
