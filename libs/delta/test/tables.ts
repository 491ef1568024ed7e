import { silentLogger, systemRandom, WeirError } from '@weir/runtime';
import { commitKey } from '@weir/store';
import { MemoryStore } from '../../store/test/memory-store.ts';
import { DeltaTable } from '../src/delta-table.ts';
import { newTable } from '../src/schema/redefine.ts';

export const DAY_MS = 86_400_000;

/** Sleeping moves the time on at once. */
export function testClock() {
  const clock = {
    time: Date.UTC(2026, 2, 1, 12),
    sleeps: [],
    nowMs: () => clock.time,
    sleep: async (ms) => {
      clock.sleeps.push(ms);
      clock.time += Math.ceil(ms);
    },
  };
  return clock;
}

export function openTable(store, options = {}) {
  const retry = { retries: 5, minWaitMs: 1, maxWaitMs: 20 };
  return new DeltaTable({
    store,
    clock: testClock(),
    random: systemRandom,
    logger: silentLogger,
    retry,
    ...options,
  });
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export const pathsOf = async (snapshot) =>
  (await collect(snapshot.liveFiles())).map((add) => add.path).sort();
export const keysOf = async (store) => (await collect(store.list(''))).map((object) => object.key).sort();
export const field = (name, type, metadata = undefined) => ({
  name,
  type: typeof type === 'string' ? { kind: type } : type,
  nullable: true,
  ...(metadata && { metadata }),
});
export const FIELDS = [field('id', 'long'), field('day', 'string')];
export const fault = () => new WeirError('transient', 'store_unavailable', 'no reply');

export function define(properties = {}, fields = FIELDS, partitionColumns = ['day']) {
  return newTable({ fields, partitionColumns, properties, id: systemRandom.uuid(), nowMs: 0 });
}

export function file(path, more = {}) {
  const stats = '{"numRecords":10}';
  return {
    path,
    partitionValues: { day: 'mon' },
    size: 1,
    modificationTime: 0,
    dataChange: true,
    stats,
    ...more,
  };
}

export const append = (path, more = {}) => ({ operation: 'WRITE', adds: [file(path)], ...more });

/** A batch that covers offsets up to `to`, having started after `from`. */
export const batch = (path, from, to) =>
  append(path, { expects: new Map([['offset', from]]), txns: new Map([['offset', to]]) });

/** Records each call, and hands it to `hooks[method](proceed, ...arguments)` where there is one. */
export function watched(store) {
  const calls = [];
  const hooks = {};
  const proxy = { location: store.location, calls, hooks };
  for (const method of ['get', 'head', 'put', 'create', 'list', 'delete']) {
    proxy[method] = (...args) => {
      calls.push([method, args[0]]);
      const proceed = () => store[method](...args);
      return hooks[method] ? hooks[method](proceed, ...args) : proceed();
    };
  }
  proxy.once = (method, hook) => {
    hooks[method] = (...args) => {
      delete hooks[method];
      return hook(...args);
    };
  };
  proxy.keysFor = (method) => calls.filter((call) => call[0] === method).map((call) => call[1]);
  return proxy;
}

/** A new table in memory: `table` goes through the watched `spy`, and `other` is a second process. */
export async function created(definition = define()) {
  const clock = testClock();
  const store = new MemoryStore(clock);
  const spy = watched(store);
  const open = (options = {}) => openTable(store, { clock, ...options });
  const table = open({ store: spy });
  const { snapshot } = await table.commitActions(undefined, { operation: 'CREATE TABLE', ...definition });
  await table.idle();
  spy.calls.length = 0;
  return { clock, store, spy, table, other: open(), open, snapshot };
}

export async function commitNow(table, change) {
  const outcome = await table.commitActions(await table.load(), change);
  await table.idle();
  return outcome;
}

export async function appendMany(table, count, prefix = 'f') {
  for (let i = 0; i < count; i++) await commitNow(table, append(`${prefix}${i}`));
}

/** Writes a version by hand, as another engine would. */
export function writeEntry(store, version, actions) {
  const text = actions
    .map((action) => (typeof action === 'string' ? action : JSON.stringify(action)))
    .join('\n');
  return store.put(commitKey(version), new TextEncoder().encode(text));
}

export async function readEntry(store, version) {
  const text = new TextDecoder().decode(await store.get(commitKey(version)));
  return text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}
