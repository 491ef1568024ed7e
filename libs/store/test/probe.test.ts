import { systemClock, WeirError } from '@weir/runtime';
import { expect, test } from 'vitest';
import { commitKey } from '../src/log-store.ts';
import { openLogStore } from '../src/log-stores/open-log-store.ts';
import { MemoryStore } from './memory-store.ts';
import { bytesOf, keysOf } from './store-contract.ts';

const open = () => openLogStore({ type: 'conditional-put' });
const fault = () => new WeirError('transient', 'store_unavailable', 'no reply');

/** `create(key, bytes, honest)` stands in for the store's own. */
function storeWith(create, location = undefined) {
  const store = new MemoryStore(systemClock, location);
  const honest = store.create.bind(store);
  return Object.assign(store, { create: (key, bytes) => create(key, bytes, honest, store) });
}

test.each([
  ['ignores the condition', (key, bytes, _honest, store) => store.put(key, bytes).then(() => 'created')],
  [
    'checks and then writes',
    async (key, bytes, _honest, store) =>
      (await store.head(key)) ? 'exists' : store.put(key, bytes).then(() => 'created'),
  ],
  [
    'answers 501',
    async () => {
      throw new WeirError('failed', 'store_refused', '501', {
        cause: { $metadata: { httpStatusCode: 501 } },
      });
    },
  ],
])('a store that %s is refused, and left empty', async (_name, create) => {
  const store = storeWith(create);
  await expect(open().claim(store, 0, bytesOf('x'))).rejects.toMatchObject({
    kind: 'stop',
    code: 'unsafe_store',
    hint: expect.stringContaining('storage.logStore.type'),
  });
  expect(await keysOf(store)).toEqual([]);
});

test('a lost reply is not a second winner', async () => {
  let calls = 0;
  const store = storeWith(async (key, bytes, honest) => {
    const isFirst = calls++ === 0;
    const outcome = await honest(key, bytes);
    if (isFirst) throw fault();
    return outcome;
  });
  expect(await open().claim(store, 0, bytesOf('x'))).toBe('claimed');
  expect(await keysOf(store)).toEqual([commitKey(0)]);
});

test('an outage decides nothing: the next claim probes again', async () => {
  let isDown = true;
  const store = storeWith(async () => (isDown ? Promise.reject(fault()) : 'created'));
  const logStore = open();
  await expect(logStore.claim(store, 0, bytesOf('x'))).rejects.toMatchObject({ kind: 'transient' });
  isDown = false;
  await expect(logStore.claim(store, 0, bytesOf('x'))).rejects.toMatchObject({ code: 'unsafe_store' });
});

test('each bucket or folder is probed once, and never by a reader', async () => {
  const probed = new Set();
  const at = (location) =>
    storeWith((key, bytes, honest) => {
      if (key.includes('probe')) probed.add(location);
      return honest(key, bytes);
    }, location);
  const logStore = open();
  await logStore.recover(at('s3://read/t'));
  const locations = ['s3://a/t', 's3://a/u', 's3://ab/t', '/lake/t', '/lake/t/_dead_letters', '/lake/tt'];
  await Promise.all(locations.map((location) => logStore.claim(at(location), 0, bytesOf('x'))));
  expect([...probed]).toEqual(['s3://a/t', 's3://ab/t', '/lake/t', '/lake/tt']);
});

test('preparing never fails, and a store that it caught once is refused though it behaves afterwards', async () => {
  let calls = 0;
  const store = storeWith(async (key, bytes, honest) => (calls++ === 0 ? 'created' : honest(key, bytes)));
  const logStore = open();
  await logStore.prepare(store);
  await expect(logStore.claim(store, 0, bytesOf('x'))).rejects.toMatchObject({ code: 'unsafe_store' });
  expect(await keysOf(store)).toEqual([]);
});

test('two winners are a verdict, even if the store then goes down', async () => {
  let calls = 0;
  const store = storeWith(async () => (calls++ < 2 ? 'created' : Promise.reject(fault())));
  await expect(open().claim(store, 0, bytesOf('x'))).rejects.toMatchObject({ code: 'unsafe_store' });
});
