import { WeirError } from '@weir/runtime';
import { commitKey } from '@weir/store';
import { describe, expect, test } from 'vitest';
import { append, commitNow, define, openTable, pathsOf, watched } from '../../libs/delta/test/tables.ts';
import { bytesOf, keysOf, textOf } from '../../libs/store/test/store-contract.ts';

const WRITES = ['put', 'create', 'delete'];
const RETRY = { retries: 100, minWaitMs: 1, maxWaitMs: 5 };

/** Hands a process's write number `step` to `interfere`. Says afterwards whether it came to that. */
export function interfered(store, step, interfere) {
  const spy = watched(store);
  let writes = 0;
  for (const method of WRITES)
    spy.hooks[method] = (proceed, key) =>
      !String(key).includes('probe') && writes++ === step ? interfere(proceed) : proceed();
  return { spy, wasHit: () => writes > step };
}

/** What every log store must do. `openStore` gives a new, empty table; `openLogStore` stands for a process. */
export function describeLogStoreContract(name, openStore, openLogStore) {
  const created = async () => {
    const store = openStore();
    const open = (through = store) => openTable(through, { logStore: openLogStore(), retry: RETRY });
    await commitNow(open(), { operation: 'CREATE TABLE', ...define() });
    return { store, open };
  };

  describe(`${name} keeps the log store contract`, () => {
    test('of eight racing claims at most one is told that it won, and its bytes stay', async () => {
      const store = openStore();
      const claims = Array.from({ length: 8 }, (_, i) =>
        openLogStore().claim(store, 0, bytesOf(`writer ${i}`)),
      );
      const results = await Promise.all(claims);
      expect(results.filter((result) => result === 'claimed')).toHaveLength(1);
      expect(await openLogStore().claim(store, 0, bytesOf('late'))).toBe('taken');
      expect(textOf(await store.get(commitKey(0)))).toBe(`writer ${results.indexOf('claimed')}`);
      expect(await keysOf(store)).toEqual([commitKey(0)]);
    });

    test('racing writers each land every commit once', async () => {
      const { open } = await created();
      const paths = [0, 1, 2].map((writer) => [0, 1, 2].map((i) => `${writer}-${i}`));
      await Promise.all(
        paths.map(async (own) => {
          const table = open();
          for (const path of own) await commitNow(table, append(path));
        }),
      );
      const snapshot = await open().load();
      expect([snapshot.version, await pathsOf(snapshot)]).toEqual([9, paths.flat()]);
    });

    test.each(['request', 'reply'])('a lost %s at any step leaves the commit there once', async (lost) => {
      for (let step = 0, isHit = true; isHit; step++) {
        const { store, open } = await created();
        const { spy, wasHit } = interfered(store, step, async (proceed) => {
          if (lost === 'reply') await proceed();
          throw new WeirError('transient', 'store_unavailable', 'no reply');
        });
        expect(await commitNow(open(spy), append('a'))).toMatchObject({ kind: 'committed', version: 1 });
        expect((await open().load()).version).toBe(1);
        isHit = wasHit();
      }
    });

    test('a writer frozen at any step holds nobody up, and damages nothing when it wakes', async () => {
      for (let step = 0, isHit = true; isHit; step++) {
        const { store, open } = await created();
        const { spy, wasHit } = interfered(store, step, async (proceed) => {
          for (const path of ['b', 'c']) await commitNow(open(), append(path));
          return proceed();
        });
        expect(await commitNow(open(spy), append('a'))).toMatchObject({ kind: 'committed' });
        isHit = wasHit();
        const snapshot = await open().load();
        expect([snapshot.version, await pathsOf(snapshot)]).toEqual(
          isHit ? [3, ['a', 'b', 'c']] : [1, ['a']],
        );
      }
    });
  });
}
