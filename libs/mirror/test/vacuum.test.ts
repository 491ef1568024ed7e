import { expect, it } from 'vitest';
import { DAY_MS } from '../../maintenance/test/lake.ts';
import { PublishedLake, watched } from './published-lake.ts';

async function expectSnapshotsWhole(lake) {
  const stored = (await lake.keys()).map((key) => `${lake.store.location}/${key}`);
  for (const snapshot of (await lake.metadata()).snapshots)
    for (const { file_path } of await lake.entries(snapshot)) expect(stored).toContain(file_path);
}

it('spares the files of retained snapshots, and deletes them and their manifests once those expire', async () => {
  const lake = await PublishedLake.create();
  const [file] = await lake.append([1], [2]);
  const changed = await lake.deleteRows(file, [0]);
  await lake.publish();
  await lake.remove([changed]);
  await lake.append([3]);
  await lake.publish();
  await lake.vacuum({}, lake.open({ iceberg: undefined }));
  await lake.publish();
  await expectSnapshotsWhole(lake);
  expect(await lake.keys()).toContain(file.path);

  lake.nowMs += 6 * DAY_MS;
  const before = await lake.keys();
  await lake.vacuum({ dryRun: true });
  expect(await lake.keys()).toEqual(before);
  const { deleted } = await lake.vacuum();
  await expectSnapshotsWhole(lake);
  expect(deleted.map(({ key }) => key)).toContain(file.path);
  expect((await lake.keys()).filter((key) => /\.(avro|parquet)$/.test(key))).toEqual([
    expect.stringContaining('/manifest-'),
    expect.stringContaining('/snap-'),
    (await lake.files())[0].path,
  ]);
});

it('spares what a publisher is about to commit: its manifests, and files that Delta has since removed', async () => {
  const lake = await PublishedLake.create();
  await lake.publish();
  const files = await lake.append([1]);
  const readOnly = watched(lake.store, (method, key, call) =>
    method === 'create' && key.startsWith('_iceberg/') ? 'exists' : call(),
  );
  const store = watched(lake.store, async (method, _key, call) => {
    if (method === 'create') {
      await lake.remove(files);
      await lake.vacuum({}, lake.open({ store: readOnly }));
    }
    return call();
  });
  await lake.publish(lake.publisher({ store }));
  expect(await lake.entries()).toHaveLength(1);
  await expectSnapshotsWhole(lake);
});

it('deletes nothing when it cannot tell what the snapshots need', async () => {
  const lake = await PublishedLake.create();
  const files = await lake.append([1]);
  await lake.publish();
  await lake.store.delete((await lake.keys()).filter((key) => key.includes('/manifest-')));
  await lake.remove(files);
  await expect(lake.vacuum()).rejects.toMatchObject({ code: 'iceberg_damaged' });
  expect(await lake.keys()).toContain(files[0].path);
});

it('does not let an idle publisher build on an old version that an interrupted VACUUM has left', async () => {
  const lake = await PublishedLake.create();
  const idle = lake.publisher();
  await lake.append([0]);
  await lake.publish(idle);
  for (let id = 1; id <= 14; id++) {
    await lake.append([id]);
    await lake.publish();
  }
  const newest = await lake.metadata();
  await lake.store.delete([2, 3].map((version) => `_iceberg/metadata/v${version}.metadata.json`));
  await lake.append([15]);
  await lake.publish(idle);
  expect((await lake.metadata()).snapshots.at(-1)['parent-snapshot-id']).toBe(newest['current-snapshot-id']);
});

it('does not let a publisher that slept before its commit take the hint back to such a version', async () => {
  const lake = await PublishedLake.create();
  await lake.publish();
  await lake.append([0]);
  const store = watched(lake.store, async (method, key, call) => {
    if (method !== 'create' || !key.endsWith('/v2.metadata.json')) return call();
    for (let id = 1; id <= 14; id++) {
      await lake.append([id]);
      await lake.publish();
    }
    await lake.store.delete([2, 3].map((version) => `_iceberg/metadata/v${version}.metadata.json`));
    return call();
  });
  await lake.publish(lake.publisher({ store }));
  expect(await lake.entries()).toHaveLength(15);
});

it('spares the files of a first publication that begins while it lists', async () => {
  const lake = await PublishedLake.create();
  const files = await lake.append([1]);
  let [publishing, release] = [];
  const atCommit = (reached) =>
    watched(lake.store, async (method, _key, call) => {
      if (method === 'create' && !release) {
        await new Promise((resolve) => {
          release = resolve;
          reached();
        });
      }
      return call();
    });
  const store = Object.assign(Object.create(lake.store), {
    async *list(prefix, startAfter) {
      yield* lake.store.list(prefix, startAfter);
      if (prefix !== '' || publishing) return;
      await new Promise((reached) => {
        publishing = lake.publish(lake.publisher({ store: atCommit(reached) }));
      });
      await lake.remove(files);
      lake.nowMs += 1;
    },
  });
  lake.nowMs += 1;
  await lake.vacuum({ retainMs: 0, force: true }, lake.open({ store, iceberg: undefined }));
  release();
  await publishing;
  await expectSnapshotsWhole(lake);
});
