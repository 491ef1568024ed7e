/** The repair tools over an in-memory world, in which any request to either table can be paused or failed. */

import { DeltaTable } from '@weir/delta';
import { DEAD_LETTER_FOLDER, pendingOutboxKeys } from '@weir/ledger';
import { optimizeTable, vacuumTable } from '@weir/maintenance';
import { silentLogger, systemClock, systemRandom, WeirError } from '@weir/runtime';
import { openTablePair } from '@weir/sink';
import { COMMIT_KEY, gate, World } from '../../../services/ingester/test/world.ts';
import { listDeadLetters } from '../src/dead-letters/letters.ts';
import { replayDeadLetters } from '../src/dead-letters/replay.ts';
import { resetOffsets } from '../src/offsets/reset.ts';
import { restoreTable } from '../src/restore/restore.ts';
import { absenceRules } from '../src/verify/rules.ts';
import { verifyPipeline } from '../src/verify/verify.ts';

export { span } from '../../../services/ingester/test/world.ts';

import { expect } from 'vitest';

const retry = { retries: 50, minWaitMs: 1, maxWaitMs: 5 };
const access = { retry, logger: silentLogger };
const maintenance = { clock: systemClock, random: systemRandom, retry };
export const once = (request) => request();

/** Records with an id below `limit` are dead letters. */
export const refusing = (limit, more = {}) => ({ checks: { large: `id >= ${limit}` }, ...more });

export const killed = () => new WeirError('failed', 'killed', 'killed');

/** Holds commits: as `hook` a repair's, to one of the tables, and as `store` an ingester's. */
export function holdCommit(which = undefined) {
  const point = gate();
  const hook = (table, method, key) =>
    table === which && method === 'create' && COMMIT_KEY.test(key) ? point.pass() : undefined;
  const create = async (real, key, bytes) => {
    if (COMMIT_KEY.test(key)) await point.pass();
    return real(key, bytes);
  };
  return { ...point, hook, store: { create } };
}

/** A hook that ends the process once it turns to the dead-letter table's log. */
export function killBetweenTables(table, method, key) {
  if (table === 'deadLetters' && method === 'create' && COMMIT_KEY.test(key)) throw killed();
}

export class Workshop extends World {
  constructor(partitions = 1) {
    super();
    this.kafka.createTopic(this.topic, partitions);
  }

  /** A group for each run, so that one which is held does not keep partitions from another. */
  config(settings = {}) {
    return super.config({ ...settings, source: { groupId: systemRandom.uuid(), ...settings.source } });
  }

  /** `hook(table, method, key)` runs before each request that writes or reads one object. */
  env(hook = undefined) {
    const openTable = (location, tableAccess) => {
      const table = location.endsWith(DEAD_LETTER_FOLDER) ? 'deadLetters' : 'main';
      const real = table === 'main' ? this.store : this.store.child(DEAD_LETTER_FOLDER);
      const store = Object.create(real);
      for (const method of ['get', 'put', 'create', 'delete']) {
        store[method] = async (...args) => {
          await hook?.(table, method, args[0]);
          return real[method](...args);
        };
      }
      return new DeltaTable({ store, clock: systemClock, random: systemRandom, ...tableAccess });
    };
    return { clock: systemClock, random: systemRandom, logger: silentLogger, openTable };
  }

  pair(hook = undefined) {
    return openTablePair(this.env(hook), this.store.location, access);
  }

  async version() {
    return (await this.open().load()).version;
  }

  async txns() {
    return (await this.open().load()).txns;
  }

  /** As another engine would. */
  async commit(change, table = this.open()) {
    expect((await table.commitActions(await table.load(), { operation: 'WRITE', ...change })).kind).toBe(
      'committed',
    );
  }

  /** Drops the files that came after a version, and leaves every `txn`. */
  async restoreAsAnotherEngine(version) {
    const table = this.open();
    const kept = new Set();
    for await (const { path } of (await table.loadVersion(version)).liveFiles()) kept.add(path);
    const actions = [{ commitInfo: { operation: 'RESTORE', engineInfo: 'Apache-Spark' } }];
    const newest = await table.load();
    for await (const { path } of newest.liveFiles())
      if (!kept.has(path))
        actions.push({ remove: { path, dataChange: true, deletionTimestamp: Date.now() } });
    const key = `_delta_log/${String(newest.version + 1).padStart(20, '0')}.json`;
    await this.store.put(key, Buffer.from(actions.map((action) => JSON.stringify(action)).join('\n')));
  }

  reset(to, { hook = undefined, ...options } = {}) {
    const request = {
      table: this.pair(hook).main,
      cluster: this.kafka,
      pipeline: 'main',
      topics: [this.topic],
    };
    return resetOffsets({ ...request, to, allowDuplicates: false, execute: true, retry: once, ...options });
  }

  restore(version, { hook = undefined, ...options } = {}) {
    return restoreTable(this.env(hook), { location: this.store.location, version, access, ...options });
  }

  replay(settings = {}, { hook = undefined, ...options } = {}) {
    return replayDeadLetters(this.env(hook), { config: this.config(settings), access, ...options });
  }

  list(options = {}, settings = {}) {
    return listDeadLetters(this.pair(), this.config(settings), { limit: 100, ...options });
  }

  optimize(which) {
    return optimizeTable(this.tables[which], maintenance);
  }

  vacuum(which) {
    const spare = async ({ txns }) => pendingOutboxKeys(txns, (await this.tables.deadLetters.load())?.txns);
    return vacuumTable(this.tables[which], { ...maintenance, retainMs: 0, force: true, spare });
  }

  verify(settings = {}) {
    const config = this.config(settings);
    const rulesFor = (snapshot) => absenceRules({ config }, snapshot, Date.now());
    return verifyPipeline({
      pipeline: config.name,
      tables: this.tables,
      cluster: this.kafka,
      rulesFor,
      retry: once,
    });
  }

  /** Both tables hold just this, and the audit agrees. */
  async expectToHold(ids, deadOffsets = [], settings = {}) {
    expect({ ids: await this.ids(), dead: await this.deadOffsets() }).toEqual({ ids, dead: deadOffsets });
    expect(await this.verify(settings)).toMatchObject({ result: 'ok', faults: [] });
  }

  async keys(prefix) {
    const keys = [];
    for await (const { key } of this.store.list(prefix)) keys.push(key);
    return keys;
  }
}
