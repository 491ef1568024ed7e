import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { removeOf } from '../src/actions.ts';
import { append, appendMany, collect, commitNow, created, define, file, keysOf, pathsOf } from './tables.ts';

test('a checkpoint takes over untouched row groups, and no file that has changed since', async () => {
  const { table, store, open, clock } = await created(define({ 'delta.checkpointInterval': '1' }));
  // Twenty files with statistics of this size fill a row group.
  const statsOf = (i) => JSON.stringify({ numRecords: i, padding: 'x'.repeat(210_000) });
  const files = Array.from({ length: 45 }, (_, i) => file(`f%20${i}`, { size: i, stats: statsOf(i) }));
  await commitNow(table, { operation: 'WRITE', adds: files });
  await commitNow(table, append('second'));
  const removes = [removeOf({ ...files[7], path: 'f 7' }, { nowMs: clock.time, dataChange: true })];
  await commitNow(table, { operation: 'DELETE', removes });
  await commitNow(table, { operation: 'WRITE', adds: [{ ...files[30], size: 1 }] });

  await store.delete((await keysOf(store)).filter((key) => /0[0-3]\.|\.json$/.test(key)));
  const snapshot = await open().load();
  const expected = [...files.filter((_, i) => i !== 7).map(({ path }) => path), 'second'].sort();
  expect(await pathsOf(snapshot)).toEqual(expected);
  expect((await collect(snapshot.liveFiles())).find(({ path }) => path === 'f%2030').size).toBe(1);
  expect((await collect(snapshot.tombstones())).map(({ path }) => path)).toEqual(['f 7']);
  const hint = JSON.parse(new TextDecoder().decode(await store.get('_delta_log/_last_checkpoint')));
  expect(hint).toEqual({ version: 4, size: 48, numOfAddFiles: 45 });
});

test('tombstones are taken over too, but not one whose file is back, nor a group that has expired', async () => {
  const { table, store, open, clock } = await created(define({ 'delta.checkpointInterval': '1' }));
  const files = Array.from({ length: 4000 }, () => file(randomUUID()));
  const removes = files.map((each) => removeOf(each, { nowMs: clock.time, dataChange: true }));
  const tombstones = async () => {
    await table.idle();
    await store.delete((await keysOf(store)).filter((key) => key.endsWith('.json')));
    return (await collect((await open().load()).tombstones())).map(({ path }) => path).sort();
  };
  await commitNow(table, { operation: 'DELETE', removes });
  await commitNow(table, { operation: 'RESTORE', adds: [files[7]] });
  expect(await tombstones()).toEqual(
    files
      .toSpliced(7, 1)
      .map(({ path }) => path)
      .sort(),
  );
  clock.time += 8 * 86_400_000;
  await commitNow(open(), append('later'));
  await commitNow(table, append('latest'));
  expect(await tombstones()).toEqual([]);
});

test('the tombstones of replaced vectors protect every file until the same time, with one for each', async () => {
  const { table, store, open, clock } = await created(define({ 'delta.enableDeletionVectors': 'true' }));
  const withVector = (name, step) =>
    file(name, {
      deletionVector: {
        storageType: 'u',
        pathOrInlineDv: `v${step}`,
        offset: 1,
        sizeInBytes: 34,
        cardinality: 1,
      },
    });
  const names = ['a', 'b', 'c'];
  const removedMs = [];
  await commitNow(table, { operation: 'MERGE', adds: names.map((name) => withVector(name, 0)) });
  for (let step = 1; step < 10; step++) {
    clock.time += 1000;
    removedMs.push(clock.time);
    const removes = names.map((name) =>
      removeOf(withVector(name, step - 1), { nowMs: clock.time, dataChange: true }),
    );
    const adds = names.slice(0, step < 9 ? 3 : 2).map((name) => withVector(name, step));
    await commitNow(table, { operation: 'MERGE', removes, adds });
  }
  await store.delete((await keysOf(store)).filter((key) => key.endsWith('.json')));
  const kept = await collect((await open().load()).tombstones());
  const until = (matches) =>
    Math.max(...kept.filter(matches).map(({ deletionTimestamp }) => deletionTimestamp));
  expect(
    removedMs.map((_, step) => until(({ deletionVector }) => deletionVector.pathOrInlineDv === `v${step}`)),
  ).toEqual(removedMs);
  expect(until(({ path }) => path === 'c')).toBe(removedMs.at(-1));
  expect(kept).toHaveLength(10);
});

test('a large checkpoint waits for a hundred small commits', async () => {
  const { table, store } = await created();
  await commitNow(table, {
    operation: 'WRITE',
    adds: Array.from({ length: 6000 }, () => file(randomUUID())),
  });
  await appendMany(table, 120);
  const versions = (await keysOf(store)).filter((key) => key.endsWith('.checkpoint.parquet'));
  expect(versions.map((key) => Number(/\d+/.exec(key)[0]))).toEqual([10, 110]);
});
