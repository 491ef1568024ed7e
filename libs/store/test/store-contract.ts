import { describe, expect, test } from 'vitest';
import { commitKey, conditionalPutLogStore } from '../src/log-store.ts';

export const bytesOf = (text) => new TextEncoder().encode(text);
export const textOf = (bytes) => bytes && new TextDecoder().decode(bytes);

export async function keysOf(store, prefix = '', startAfter = undefined) {
  const keys = [];
  for await (const { key } of store.list(prefix, startAfter)) keys.push(key);
  return keys.sort();
}

/** What every store must do. `open` gives a new, empty one. */
export function describeStoreContract(name, open) {
  describe(`${name} keeps the store contract`, () => {
    test('an object reads back whole, in ranges and replaced', async () => {
      const store = await open();
      await store.put('a/b', bytesOf('..0123456789..').subarray(2, 12));
      expect(await store.get('a/b')).toEqual(bytesOf('0123456789'));
      expect(textOf(await store.get('a/b', { start: 2, end: 5 }))).toBe('234');
      expect(textOf(await store.get('a/b', { start: 8, end: 99 }))).toBe('89');
      expect(textOf(await store.get('a/b', { start: 4, end: 4 }))).toBe('');
      expect(textOf(await store.get('a/b', { start: 20, end: 30 }))).toBe('');
      const before = await store.head('a/b');
      await store.put('a/b', new Uint8Array());
      expect(await store.get('a/b')).toEqual(new Uint8Array());
      expect(await store.head('a/b')).toMatchObject({
        key: 'a/b',
        sizeBytes: 0,
        modifiedMs: expect.any(Number),
      });
      expect((await store.head('a/b')).etag).not.toBe(before.etag);
    });

    test('a missing object, or a folder, is undefined', async () => {
      const store = await open();
      expect(await keysOf(store)).toEqual([]);
      await store.put('a/b', bytesOf('x'));
      for (const key of ['c', 'a', 'a/b/c']) {
        expect(await store.get(key)).toBeUndefined();
        expect(await store.get(key, { start: 0, end: 1 })).toBeUndefined();
        expect(await store.head(key)).toBeUndefined();
      }
    });

    test('of sixteen racing creates exactly one wins, and its bytes stay', async () => {
      const store = await open();
      const racers = Array.from({ length: 16 }, (_, i) => store.create('log/0', bytesOf(`writer ${i}`)));
      const results = await Promise.all(racers);
      expect(results.filter((result) => result === 'created')).toHaveLength(1);
      expect(textOf(await store.get('log/0'))).toBe(`writer ${results.indexOf('created')}`);
      expect(await keysOf(store)).toEqual(['log/0']);
    });

    test('a listing honours prefix and start, at any depth', async () => {
      const store = await open();
      for (const key of ['log/01', 'log/02', 'log/03', 'log/x/04', 'logs', 'z'])
        await store.put(key, bytesOf('x'));
      expect(await keysOf(store, 'log/')).toEqual(['log/01', 'log/02', 'log/03', 'log/x/04']);
      expect(await keysOf(store, 'log/0', 'log/01')).toEqual(['log/02', 'log/03']);
      expect(await keysOf(store, 'log', 'log/03')).toEqual(['log/x/04', 'logs']);
      expect(await keysOf(store, 'z', 'a')).toEqual(['z']);
      expect(await keysOf(store, 'none/')).toEqual([]);
    });

    test('its folders are those directly under it', async () => {
      const store = await open();
      expect(await store.folders()).toEqual([]);
      for (const key of ['b/x/1', 'b/2', 'a.b c/3', 'file']) await store.put(key, bytesOf('x'));
      expect(await store.folders()).toEqual(['a.b c', 'b']);
    });

    test('keys are taken literally, and are really gone once deleted', async () => {
      const store = await open();
      const keys = ['shift=late night/f', 'k=x+y/f', 'k=p%20q/f', 'k=a&b<c>/f', 'k=🌲/f', '__proto__'].sort();
      for (const key of keys) await store.put(key, bytesOf(key));
      expect(await keysOf(store)).toEqual(keys);
      for (const key of keys) expect(textOf(await store.get(key))).toBe(key);
      expect(await store.delete([...keys, 'never-there'])).toEqual([]);
      expect(await keysOf(store)).toEqual([]);
    });

    test('a child sees its own folder, and not a neighbour with a longer name', async () => {
      const store = await open();
      await store.child('meter').put('f', bytesOf('x'));
      await store.child('meter_eu').put('g', bytesOf('x'));
      expect(store.child('meter').location).toBe(`${store.location}/meter`);
      expect(await keysOf(store.child('meter'))).toEqual(['f']);
      expect(await keysOf(store)).toEqual(['meter/f', 'meter_eu/g']);
    });

    test('conditional-put gives a version to its first claim', async () => {
      const store = await open();
      expect(await conditionalPutLogStore.claim(store, 7, bytesOf('first'))).toBe('claimed');
      expect(await conditionalPutLogStore.claim(store, 7, bytesOf('second'))).toBe('taken');
      expect(textOf(await store.get(commitKey(7)))).toBe('first');
    });
  });
}
