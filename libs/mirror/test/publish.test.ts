import { silentLogger, WeirError } from '@weir/runtime';
import { commitKey } from '@weir/store';
import { describe, expect, it, vi } from 'vitest';
import { formatJson } from '../../iceberg/src/format/metadata.ts';
import { Follower } from '../src/publish/follower.ts';
import { PublishedLake, watched } from './published-lake.ts';

const HINT = '_iceberg/metadata/version-hint.text';
const outage = () => new WeirError('transient', 'store_unavailable', 'The store is away');
const history = async (lake) =>
  (await lake.metadata()).snapshots.map(
    ({ summary }) => `${summary.operation} ${summary['weir.delta-version']}`,
  );

function passTimeInSleep(lake) {
  lake.clock.sleep = async (delayMs) => {
    await new Promise(setImmediate);
    lake.nowMs += delayMs;
  };
}

async function expectSameFiles(lake) {
  const entries = await lake.entries();
  const deleted = (uri) =>
    entries.filter((each) => each.referenced_data_file === uri).map((each) => each.record_count);
  const listed = entries
    .filter(({ content }) => content === 0)
    .map(({ file_path }) => [file_path, deleted(file_path)]);
  const live = (await lake.files()).map(({ path, deletionVector }) => [
    `${lake.store.location}/${path}`,
    deletionVector ? [deletionVector.cardinality] : [],
  ]);
  expect(listed.sort()).toEqual(live.sort());
  expect(entries).toHaveLength(live.length + live.flatMap(([, vectors]) => vectors).length);
  const hinted = Buffer.from(await lake.store.get(HINT)).toString();
  const { snapshots } = JSON.parse(
    Buffer.from(await lake.store.get(`_iceberg/metadata/v${hinted}.metadata.json`)),
  );
  expect(snapshots.at(-1).summary['weir.delta-version']).toBe(String((await lake.snapshot()).version));
}

describe('catching up', () => {
  it('starts from the live files of an existing table, counting the rows of those without statistics', async () => {
    const lake = await PublishedLake.create();
    const [file] = await lake.append([1], [2]);
    await lake.deleteRows(file, [0]);
    const { adds } = await lake.stage([[3], [4], [5]]);
    await lake.commit({ operation: 'WRITE', adds: [{ ...adds[0], stats: undefined }] });
    expect(await lake.status()).toMatchObject({ publishedVersion: null, lagVersions: 4 });
    await lake.publish();
    await expectSameFiles(lake);
    expect((await lake.metadata()).snapshots[0].summary).toMatchObject({ 'total-records': '5' });
    expect(await lake.status()).toMatchObject({ publishedVersion: 3, lagVersions: 0, problem: null });
  });

  it('joins like commits in one snapshot, and keeps a compaction apart from appends', async () => {
    const lake = await PublishedLake.create();
    await lake.publish();
    await lake.append([1]);
    await lake.append([2]);
    await lake.optimize();
    await lake.append([3]);
    await lake.publish();
    expect(await history(lake)).toEqual(['append 0', 'append 2', 'replace 3', 'append 4']);
    await expectSameFiles(lake);
  });

  it('lists a file once when it is added again, and restores its deleted rows', async () => {
    const lake = await PublishedLake.create();
    const [file] = await lake.append([1], [2]);
    await lake.publish();
    await lake.commit({ operation: 'COMPUTE STATS', adds: [{ ...file, dataChange: false }] });
    await lake.publish();
    await expectSameFiles(lake);
    const changed = await lake.deleteRows(file, [1]);
    await lake.publish();
    await lake.commit({ operation: 'UPDATE', adds: [file], removes: [changed] });
    await lake.publish();
    await expectSameFiles(lake);
  });

  it('crosses a gap that log clean-up has left', async () => {
    const lake = await PublishedLake.create({ properties: { 'delta.checkpointInterval': '3' } });
    const files = await lake.append([1]);
    await lake.publish();
    await lake.remove(files);
    await lake.append([2]);
    await lake.table.idle();
    await lake.store.delete([0, 1, 2].map(commitKey));
    await lake.publish();
    await expectSameFiles(lake);
  });

  it('follows a new Delta table at the same location, whose versions start again', async () => {
    const old = await PublishedLake.create();
    await old.append([1]);
    await old.append([2]);
    await old.publish();
    await old.store.delete([0, 1, 2].map(commitKey));
    const lake = await PublishedLake.create({ store: old.store, columns: { id: 'string' } });
    await lake.append(['a']);
    await lake.publish();
    await expectSameFiles(lake);
    expect((await lake.metadata()).schemas.at(-1).fields).toMatchObject([{ id: 2, type: 'string' }]);
  });

  it('is done by a process without the setting, until the folder is deleted', async () => {
    const lake = await PublishedLake.create();
    await lake.publish();
    await lake.append([1]);
    const other = lake.publisher({ iceberg: undefined });
    await lake.publish(other);
    await expectSameFiles(lake);
    await lake.store.delete((await lake.keys()).filter((key) => key.startsWith('_iceberg/')));
    await lake.append([2]);
    await lake.publish(other);
    expect(await lake.keys()).toHaveLength(2);
  });

  it('moves no more at the 200th commit than twice what it does at the 20th', async () => {
    const lake = await PublishedLake.create({ properties: { 'delta.checkpointInterval': '50' } });
    const costs = [];
    const store = watched(lake.store, async (_method, _key, call, bytes) => {
      const result = await call();
      costs.at(-1).requests++;
      costs.at(-1).bytes += bytes?.length ?? (result instanceof Uint8Array ? result.length : 0);
      return result;
    });
    const publisher = lake.publisher({ store });
    for (let id = 0; id < 208; id++) {
      await lake.append([id]);
      costs.push({ requests: 0, bytes: 0 });
      await lake.publish(publisher);
    }
    const around = (commit, name) =>
      costs.slice(commit - 8, commit + 8).reduce((sum, cost) => sum + cost[name], 0);
    for (const name of ['requests', 'bytes']) expect(around(200, name)).toBeLessThan(2 * around(20, name));
    await expectSameFiles(lake);
  }, 30_000);
});

describe('with faults and rivals', () => {
  it.each(['before', 'after'])(
    'is finished by another process after a death %s any request',
    async (when) => {
      for (let fatal = 1, hasDied = true; hasDied; fatal++) {
        const lake = await PublishedLake.create();
        const [file] = await lake.append([1], [2]);
        await lake.publish();
        await lake.deleteRows(file, [0], [[3]]);
        let requests = 0;
        const store = watched(lake.store, async (_method, _key, call) => {
          if (++requests < fatal) return call();
          if (requests === fatal && when === 'after') await call();
          throw new Error('killed');
        });
        await lake.publish(lake.publisher({ store })).catch(({ message }) => expect(message).toBe('killed'));
        hasDied = requests >= fatal;
        await lake.publish(lake.publisher());
        await expectSameFiles(lake);
        expect(await history(lake)).toEqual(['append 1', 'overwrite 2']);
      }
    },
  );

  it('ends level with Delta after ten writers upsert and publish at once, losing replies', async () => {
    const properties = { 'commit.retry.num-retries': '100', 'commit.manifest.min-count-to-merge': '3' };
    const lake = await PublishedLake.create({
      columns: { id: 'int', part: 'int' },
      partitionBy: ['part'],
      properties,
    });
    let seed = 7;
    const pick = (count) => {
      seed = (seed * 48271) % 2147483647;
      return seed % count;
    };
    const store = watched(lake.store, async (method, _key, call) => {
      for (let turns = pick(6); turns > 0; turns--) await new Promise(setImmediate);
      const result = await call();
      if (method !== 'head' && pick(15) === 0) throw outage();
      return result;
    });
    const write = async (_, part) => {
      const publisher = lake.publisher({ store });
      let [file] = await lake.append([0, part], [1, part], [2, part]);
      for (const positions of [[0], [0, 1]]) {
        await lake.publish(publisher);
        file = await lake.deleteRows(file, positions, [[10 + positions.length, part]]);
      }
      await lake.publish(publisher);
    };
    await Promise.all(Array.from({ length: 10 }, write));
    await expectSameFiles(lake);
    expect(await lake.rows()).toHaveLength(30);
    const versions = (await history(lake)).map((each) => Number(each.split(' ')[1]));
    expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
  });

  it.each([
    ['its hint', HINT],
    ['its commit, whose name VACUUM has since freed', '_iceberg/metadata/v2.metadata.json'],
  ])('does not turn readers back by waking up before %s', async (_, frozenAt) => {
    const lake = await PublishedLake.create({ properties: { 'weir.iceberg.maxSnapshots': '1' } });
    await lake.publish();
    await lake.append([0]);
    let hasSlept = false;
    const store = watched(lake.store, async (method, key, call) => {
      if (key === frozenAt && (method === 'put' || method === 'create') && !hasSlept) {
        hasSlept = true;
        for (let id = 1; id < 15; id++) await lake.append([id]).then(() => lake.publish());
        if (key !== HINT) await lake.vacuum();
      }
      return call();
    });
    await lake.publish(lake.publisher({ store }));
    await expectSameFiles(lake);
  });

  it.each([
    [{}, 5],
    [{ 'commit.retry.num-retries': '2' }, 3],
    [{ 'commit.retry.total-timeout-ms': '2500' }, 3],
  ])('honours the retry properties %j', async (stated, attempts) => {
    const waits = { 'commit.retry.min-wait-ms': '1000', 'commit.retry.max-wait-ms': '1000' };
    const lake = await PublishedLake.create({ properties: { ...waits, ...stated } });
    passTimeInSleep(lake);
    const refuse = vi.fn(() => Promise.reject(outage()));
    const store = watched(lake.store, (method, _key, call) => (method === 'create' ? refuse() : call()));
    await expect(lake.publish(lake.publisher({ store }))).rejects.toMatchObject({
      code: 'store_unavailable',
    });
    expect(refuse).toHaveBeenCalledTimes(attempts);
  });

  it('reports its lag through an outage, warns once, and catches up by itself', async () => {
    const lake = await PublishedLake.create({ properties: { 'commit.retry.num-retries': '0' } });
    await lake.publish();
    passTimeInSleep(lake);
    let isDown = true;
    const store = watched(lake.store, (method, _key, call) =>
      isDown && method === 'put' ? Promise.reject(outage()) : call(),
    );
    const logger = { ...silentLogger, warn: vi.fn() };
    const follower = new Follower(lake.open({ store }), { ...lake.outside, logger });
    await lake.append([1]);
    await lake.append([2]);
    follower.follow(await lake.snapshot());
    await vi.waitUntil(() => follower.lag.failures > 2);
    expect(follower.lag.versions).toBe(2);
    expect(follower.lag.waitedMs).toBeGreaterThanOrEqual(4000);
    expect(logger.warn).toHaveBeenCalledOnce();
    isDown = false;
    await vi.waitUntil(() => follower.lag.versions === 0);
    await follower.finish();
    await expectSameFiles(lake);
  });
});

describe('refusals', () => {
  const commitAsAnother = (lake, version, metadata) =>
    lake.store.create(`_iceberg/metadata/v${version}.metadata.json`, Buffer.from(formatJson(metadata)));

  it("stops at another engine's snapshot, and resumes after a rollback", async () => {
    const lake = await PublishedLake.create();
    await lake.append([1]);
    await lake.publish();
    const ours = await lake.metadata();
    const id = 9007199254740993n;
    const snapshot = {
      ...ours.snapshots[0],
      'snapshot-id': id,
      'sequence-number': 2,
      summary: { operation: 'delete' },
    };
    const rolledBack = { ...ours, 'last-sequence-number': 2, snapshots: [...ours.snapshots, snapshot] };
    await commitAsAnother(lake, 2, { ...rolledBack, 'current-snapshot-id': id });
    await lake.append([2]);
    const problem = {
      code: 'iceberg_foreign_commit',
      message: expect.stringContaining(String(id)),
      hint: expect.stringContaining(`back to snapshot ${ours['current-snapshot-id']}`),
    };
    await expect(lake.publish()).rejects.toMatchObject(problem);
    expect(await lake.status()).toMatchObject({ publishedVersion: 1, lagVersions: 1, problem });

    await commitAsAnother(lake, 3, rolledBack);
    await lake.publish();
    await expectSameFiles(lake);
    expect((await lake.metadata()).snapshots[1]['snapshot-id']).toBe(id);
  });

  it.each([
    ['iceberg_foreign_commit', (ours) => ({ ...ours, schemas: [{ ...ours.schemas[0], fields: [] }] })],
    ['iceberg_elsewhere', (ours) => ({ ...ours, location: 's3://original/_iceberg' })],
    ['iceberg_damaged', () => ({ snapshots: 'none' })],
  ])('reports %s, and starts afresh once the metadata is deleted', async (code, change) => {
    const lake = await PublishedLake.create();
    await lake.publish();
    await commitAsAnother(lake, 2, change(await lake.metadata()));
    await lake.append([1]);
    await expect(lake.publish()).rejects.toMatchObject({ code });
    await lake.store.delete((await lake.keys()).filter((key) => key.startsWith('_iceberg/metadata/')));
    await lake.publish();
    await expectSameFiles(lake);
  });

  it('refuses mapped columns with a list, and a store without an atomic create', async () => {
    const properties = { 'delta.columnMapping.mode': 'name' };
    const mapped = await PublishedLake.create({ columns: { tags: 'array<int>' }, properties });
    await expect(mapped.publish()).rejects.toMatchObject({ code: 'iceberg_unsupported' });
    const lake = await PublishedLake.create();
    const publisher = lake.publisher({ logStore: { type: 'redis' } });
    await expect(lake.publish(publisher)).rejects.toMatchObject({ code: 'iceberg_needs_catalog' });
    expect(await lake.keys()).toEqual([]);
  });
});
