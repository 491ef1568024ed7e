import { expect, test } from 'vitest';
import { removeOf } from '../src/actions.ts';
import { append, collect, commitNow, created, define, file, keysOf, pathsOf } from './tables.ts';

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
