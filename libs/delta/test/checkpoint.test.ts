import { silentLogger, WeirError } from '@weir/runtime';
import { versionPrefix } from '@weir/store';
import { parseStats } from '@weir/table';
import { parquetReadObjects } from 'hyparquet';
import { expect, test, vi } from 'vitest';
import { removeOf } from '../src/actions.ts';
import {
  append,
  appendMany,
  batch,
  collect,
  commitNow,
  created,
  DAY_MS,
  define,
  field,
  file,
  keysOf,
  pathsOf,
} from './tables.ts';

const HINT = '_delta_log/_last_checkpoint';
const checkpointKey = (version) => `${versionPrefix(version)}.checkpoint.parquet`;
const checkpointsOf = async (store) => (await keysOf(store)).filter((key) => key.endsWith('.parquet'));
const bytesOf = (text) => new TextEncoder().encode(text);
const everyCommit = { 'delta.checkpointInterval': '1' };

async function dropCommits(store) {
  await store.delete((await keysOf(store)).filter((key) => key.endsWith('.json')));
}

test('every tenth version gets one file, and then a hint with no parts', async () => {
  const { table, store, spy } = await created();
  await appendMany(table, 24);
  expect(await checkpointsOf(store)).toEqual([checkpointKey(10), checkpointKey(20)]);
  expect(JSON.parse(new TextDecoder().decode(await store.get(HINT)))).toEqual({
    version: 20,
    size: 22,
    numOfAddFiles: 20,
  });
  const writes = spy.calls
    .filter(([method]) => method === 'put' || method === 'create')
    .map(([, key]) => key);
  expect(writes.indexOf(HINT)).toBe(writes.indexOf(checkpointKey(10)) + 1);
});

test('a checkpoint alone gives back every field of every action', async () => {
  const definition = define({ ...everyCommit, 'delta.enableDeletionVectors': 'true', ['__proto__']: 'kept' });
  const { table, store, other, clock } = await created(definition);
  const deletionVector = {
    storageType: 'u',
    pathOrInlineDv: 'ab',
    offset: 1,
    sizeInBytes: 34,
    cardinality: 2,
  };
  const adds = [
    file('a%20b', {
      deletionVector,
      baseRowId: 2n ** 60n + 1n,
      defaultRowCommitVersion: 1,
      tags: { t: null },
    }),
    file('b', { partitionValues: { day: null, ['__proto__']: 'x' }, stats: undefined, size: 2 ** 40 }),
    file('c', { stats: '{"minValues":{"d":899999999999999999,"e":0.0000000003}}', partitionValues: {} }),
  ];
  const remove = removeOf(file('gone', { deletionVector }), { nowMs: clock.nowMs(), dataChange: false });
  await commitNow(table, {
    operation: 'WRITE',
    adds,
    removes: [remove],
    txns: new Map([['a', -(2n ** 63n)]]),
  });
  await appendMany(table, 1);
  await dropCommits(store);
  const snapshot = await other.load();
  expect(snapshot.metadata).toEqual(definition.metadata);
  expect(Object.keys(snapshot.metadata.configuration)).toContain('__proto__');
  expect(snapshot.protocol).toEqual(definition.protocol);
  expect(snapshot.txns).toEqual(new Map([['a', -(2n ** 63n)]]));
  expect(await collect(snapshot.liveFiles())).toEqual(
    [file('f0'), ...adds].map((add) => ({ ...add, dataChange: false })),
  );
  expect(await collect(snapshot.tombstones())).toEqual([remove]);
});

test('a tombstone stays until the retention has passed, and a later commit hides a checkpointed file', async () => {
  const { table, open, clock } = await created(define({ 'delta.checkpointInterval': '2' }));
  await appendMany(table, 2);
  await commitNow(table, {
    operation: 'DELETE',
    removes: [removeOf(file('f0'), { nowMs: clock.nowMs(), dataChange: true })],
  });
  expect(await pathsOf(await open().load())).toEqual(['f1']);
  clock.time += 6 * DAY_MS;
  await appendMany(table, 1, 'g');
  expect(await collect((await open().load()).tombstones())).toMatchObject([{ path: 'f0' }]);
  clock.time += 2 * DAY_MS;
  await appendMany(table, 2, 'h');
  expect(await collect((await open().load()).tombstones())).toEqual([]);
});

test('a failed checkpoint is only logged, and the next commit tries again', async () => {
  const { open, store, spy } = await created();
  const warnings = [];
  const table = open({ store: spy, logger: { ...silentLogger, warn: (message) => warnings.push(message) } });
  await appendMany(table, 9);
  spy.hooks.create = (proceed, key) =>
    key === checkpointKey(10) ? Promise.reject(new WeirError('failed', 'store_denied', 'denied')) : proceed();
  expect(await commitNow(table, append('tenth'))).toMatchObject({ kind: 'committed' });
  expect(warnings).toHaveLength(1);
  await appendMany(table, 3, 'g');
  expect(await checkpointsOf(store)).toEqual([checkpointKey(11)]);
});

test('after a kill during a checkpoint, the first commit of the next process writes one', async () => {
  const { table, other, store, spy } = await created();
  await appendMany(table, 9);
  spy.hooks.create = (proceed, key) => (key === checkpointKey(10) ? new Promise(() => {}) : proceed());
  await table.commitActions(await table.load(), append('tenth'));
  await appendMany(other, 2, 'g');
  expect(await checkpointsOf(store)).toEqual([checkpointKey(11)]);
});

test("a late checkpoint does not land in the log of the table's replacement", async () => {
  const { table, open, store, spy } = await created(define(everyCommit));
  spy.hooks.list = async function* (proceed, prefix) {
    if (prefix.endsWith('.json')) {
      await store.delete(await keysOf(store));
      await commitNow(open(), { operation: 'CREATE TABLE', ...define() });
    }
    yield* proceed();
  };
  await appendMany(table, 1);
  expect(await checkpointsOf(store)).toEqual([]);
});

test.each([
  ['a hint that is not JSON', HINT, '{"version":'],
  ['a hint beyond the log', HINT, '{"version":900,"size":1}'],
  ['a hint with no checkpoint', HINT, '{"version":21,"size":1}'],
  ['a checkpoint that is not Parquet', checkpointKey(20), 'PAR1 cut short'],
  ['an empty checkpoint', checkpointKey(20), ''],
  ['one part of two', `${versionPrefix(22)}.checkpoint.0000000001.0000000002.parquet`, 'PAR1'],
])('%s is passed over', async (_, key, text) => {
  const { table, other, store } = await created();
  await appendMany(table, 23);
  await store.put(key, bytesOf(text));
  expect(await pathsOf(await other.load())).toHaveLength(23);
  expect(await commitNow(other, append('next'))).toMatchObject({ kind: 'committed', version: 24 });
});

test('a large checkpoint is written with pauses, and opening or committing reads little of it', async () => {
  const { table, other, open, store, spy, clock } = await created(
    define({ 'delta.checkpointInterval': '2' }),
  );
  const adds = Array.from({ length: 16_000 }, (_, i) =>
    file(`${i}-${Array.from({ length: 8 }, () => crypto.randomUUID())}`),
  );
  await commitNow(other, { operation: 'WRITE', adds });
  await commitNow(other, batch('last', undefined, 7n));
  expect(clock.sleeps.filter((ms) => ms === 0).length).toBeGreaterThanOrEqual(3);
  const { sizeBytes } = await store.head(checkpointKey(2));
  let readBytes = 0;
  spy.hooks.get = async (proceed) => {
    const bytes = await proceed();
    readBytes += bytes.length;
    return bytes;
  };
  expect(await commitNow(open({ store: spy }), batch('more', 7n, 8n))).toMatchObject({ kind: 'committed' });
  expect(readBytes).toBeLessThan(sizeBytes * 0.75);
  expect(await pathsOf(await table.load())).toHaveLength(16_002);
});

test('a table that wants typed statistics only gets them, with no digit lost', async () => {
  const fields = [
    field('big', { kind: 'decimal', precision: 18, scale: 0 }),
    field('small', { kind: 'decimal', precision: 20, scale: 10 }),
    field('s', {
      kind: 'struct',
      fields: [field('at', 'timestamp'), field('n', 'long'), field('ok', 'boolean')],
    }),
    field('day', 'date'),
  ];
  const properties = {
    ...everyCommit,
    'delta.checkpoint.writeStatsAsJson': 'false',
    'delta.checkpoint.writeStatsAsStruct': 'true',
  };
  const { table, other, store } = await created(define(properties, fields));
  const bounds =
    '{"big":899999999999999999,"small":-0.0000000003,"s":{"at":"1961-04-12T06:07:08.009Z","n":9007199254740993}}';
  const stats = `{"numRecords":3,"minValues":${bounds},"maxValues":${bounds},"nullCount":{"s":{"ok":2}},"tightBounds":true}`;
  await commitNow(table, {
    operation: 'WRITE',
    adds: [file('a', { stats, partitionValues: { day: '2026-03-01' } })],
  });
  const rows = await parquetReadObjects({ file: (await store.get(checkpointKey(1))).buffer });
  expect(rows.at(-1).add).toMatchObject({
    stats: null,
    partitionValues_parsed: { day: new Date('2026-03-01') },
  });
  const [add] = await collect((await other.load()).liveFiles());
  expect(add.stats).toBe(stats);
  expect(parseStats(add).column(['s', 'n']).max).toBe('9007199254740993');
});

test('listing the live files again reads no checkpoint, until there is a new one', async () => {
  const { table, store } = await created();
  await appendMany(table, 11);
  await pathsOf(await table.load());
  const gets = vi.spyOn(store, 'get');
  await appendMany(table, 1, 'g');
  expect(await pathsOf(await table.load())).toHaveLength(12);
  expect(gets).not.toHaveBeenCalled();
  await appendMany(table, 9, 'h');
  expect(await pathsOf(await table.load())).toHaveLength(21);
});

test('a checkpoint that is too large to keep gives all of its files each time', async () => {
  const { table } = await created(define(everyCommit));
  const stats = JSON.stringify({ numRecords: 1, minValues: { note: 'a'.repeat(7 << 20) } });
  await commitNow(table, { operation: 'WRITE', adds: ['a', 'b'].map((path) => ({ ...file(path), stats })) });
  const snapshot = await table.load();
  expect(snapshot.segment.checkpoint.version).toBe(1);
  expect([await pathsOf(snapshot), await pathsOf(snapshot)]).toEqual([
    ['a', 'b'],
    ['a', 'b'],
  ]);
});
