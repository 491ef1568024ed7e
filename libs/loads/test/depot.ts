/** Loads in this process, with the files and the table in one bucket in memory. */
import { Readable } from 'node:stream';
import { formatColumnType, formatValue, valueAt } from '@weir/columns';
import { parseConfig } from '@weir/config';
import { DeltaTable } from '@weir/delta';
import { silentLogger, systemClock, systemRandom } from '@weir/runtime';
import { readFileRows } from '@weir/table';
import { expect } from 'vitest';
import { MemoryStore } from '../../store/test/memory-store.ts';
import { loadFiles } from '../src/load.ts';

const BUCKET = 's3://memory';
export const LOCATION = `${BUCKET}/table`;
export const access = { retry: { retries: 50, minWaitMs: 1, maxWaitMs: 5 }, logger: silentLogger };
export const time = { clock: systemClock, random: systemRandom };

export class Depot {
  readonly bucket = new MemoryStore(systemClock, BUCKET);

  constructor(
    private readonly table = { columns: { id: 'long', name: 'string' } } as object,
    private readonly settings = {},
  ) {}

  async put(name, content) {
    await this.bucket.put(`drop/${name}`, Buffer.from(content));
    return `${BUCKET}/drop/${name}`;
  }

  /** `hook(method, key)` runs before each request that reads or writes one object. */
  env(hook = undefined) {
    const openTable = (location, tableAccess) => {
      const real = location === BUCKET ? this.bucket : this.bucket.child(location.slice(BUCKET.length + 1));
      const store = Object.create(real);
      for (const method of ['get', 'put', 'create']) {
        store[method] = async (...args) => {
          await hook?.(method, args[0]);
          return real[method](...args);
        };
      }
      return new DeltaTable({ store, ...time, ...tableAccess });
    };
    return { ...time, logger: silentLogger, openTable };
  }

  open(location = LOCATION) {
    return this.env().openTable(location, access);
  }

  load(sources, { hook = undefined, input = '', set = {}, settings = {}, ...request } = {}) {
    const pipeline = {
      name: 'main',
      table: { location: LOCATION, ...this.table },
      ...this.settings,
      ...settings,
    };
    return loadFiles(this.env(hook), {
      pipeline: parseConfig(JSON.stringify({ pipelines: [pipeline] })).pipelines[0],
      request: { mode: 'append', sources: [sources].flat(), set: new Map(Object.entries(set)), ...request },
      access,
      standardInput: () => Readable.from([Buffer.from(input)]),
    });
  }

  async loadText(content, request = {}, name = 'rows.csv') {
    return this.load(await this.put(name, content), request);
  }

  async version() {
    return (await this.open().load())?.version;
  }

  async schema() {
    const { fields } = await this.open().load();
    return fields
      .map(({ name, type }) => `${name} ${formatColumnType(type)}`)
      .filter((text) => !text.startsWith('_'));
  }

  /** Sorted, each as its values joined by `|`. Of Weir's own columns, only rescued fields show. */
  async rows(names = undefined, location = LOCATION) {
    const table = this.open(location);
    const snapshot = await table.load();
    const texts = [];
    for await (const add of snapshot?.liveFiles() ?? []) {
      for await (const { fields, columns, length } of readFileRows(table.store, snapshot, add, names)) {
        for (let row = 0; row < length; row++) {
          const values = columns.map((column) => formatValue(column.type, valueAt(column, row)));
          texts.push(
            values.filter((text, index) => text !== 'null' || !fields[index].name.startsWith('_')).join('|'),
          );
        }
      }
    }
    return texts.sort();
  }
}

/** A hook that runs `interlude` just before the load's first attempt to commit. */
export function beforeCommit(interlude) {
  let done;
  return (method, key) => {
    if (method === 'create' && key.startsWith('_delta_log/')) done ??= interlude();
    return done;
  };
}

export const csvOf = (ids, name = 'x') => `id,name\n${ids.map((id) => `${id},${name}\n`).join('')}`;
export const span = (count, first = 1) => Array.from({ length: count }, (_, index) => first + index);
export const failure = (message, hint = '') => ({
  name: 'WeirError',
  message: expect.stringContaining(message),
  ...(hint && { hint: expect.stringContaining(hint) }),
});
