import { restoredEntry } from '@weir/ledger';
import { optimizeTable, vacuumTable } from '@weir/maintenance';
import { systemRandom, WeirError } from '@weir/runtime';
import { DATA_TIME_TAG } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { collect, testClock } from '../../delta/test/tables.ts';
import { formatJson, parseJson } from '../src/format/metadata.ts';
import { field, OFFSET, Pond, placeInMemory } from './pond.ts';

const refusal = (status) => ({ status, body: { error: { message: 'not today' } } });
const isCommit = ({ body }) => body?.includes('"requirements"');
const noReply = () => {
  throw new WeirError('transient', 'catalog_unavailable', 'No answer');
};

/** A table whose own commits go through `intercept(request, forward, count)`, once it has its first rows. */
async function pondBehind(intercept, shape = {}) {
  const clock = testClock();
  const place = placeInMemory(clock);
  await Pond.create(place, shape);
  let commits = 0;
  const send = async (request) => {
    const forward = (body = request.body) => place.server.send({ ...request, body });
    return (isCommit(request) && (await intercept(request, forward, commits++))) || forward();
  };
  const pond = new Pond(place, { send });
  return Object.assign(pond, { clock, maintenance: { clock, random: systemRandom } });
}

describe('a commit whose outcome is unknown', () => {
  it.each([
    ['no reply', noReply],
    ['a 500', () => refusal(500)],
    ['a 503', () => refusal(503)],
    ['a 409, as to a copy that a proxy sent', () => refusal(409)],
  ])('is recognised as landed after %s', async (_, reply) => {
    const pond = await pondBehind(async (_, forward) => forward().then(reply));
    expect(await pond.append(4)).toMatchObject({ kind: 'committed' });
    expect(await pond.ids()).toEqual([1, 2, 3, 4]);
  });

  it.each([400, 403, 409])('is not taken for refused when its second copy gets a %i', async (status) => {
    let late;
    const pond = await pondBehind(async (_, forward, count) => {
      late ??= forward;
      if (count === 0) return refusal(504);
      await late();
      return refusal(status);
    });
    expect(await pond.append(4)).toMatchObject({ kind: 'committed' });
    expect(await pond.ids()).toEqual([1, 2, 3, 4]);
  });

  it('is sent again as it was, so that a late copy cannot land too', async () => {
    const held = [];
    const pond = await pondBehind(
      (request, forward, count) => held.push({ request, forward }) && count < 2 && refusal(504),
    );
    await pond.append(4);
    expect(new Set(held.map(({ request }) => request.body)).size).toBe(1);
    expect(await held[0].forward()).toMatchObject({ status: 409 });
    expect(await pond.ids()).toEqual([1, 2, 3, 4]);
  });

  it('is recognised after another engine has rewritten its rows and expired its snapshot', async () => {
    const pond = await pondBehind(async (_, forward) => {
      await forward();
      await pond.foreign.rewriteDataFiles();
      await pond.foreign.expireSnapshots();
      return refusal(502);
    });
    expect(await pond.append(4)).toMatchObject({ kind: 'committed' });
    expect(await pond.ids()).toEqual([1, 2, 3, 4]);
  });

  it('is not taken for landed on a 200 that does not show it', async () => {
    const pond = await pondBehind(
      (_, forward, count) => count === 0 && forward('{"requirements":[],"updates":[]}'),
    );
    await pond.append(4);
    expect(await pond.ids()).toEqual([1, 2, 3, 4]);
  });
});

describe('a catalog that could lose commits', () => {
  const createThrough = (alter) => {
    const place = placeInMemory();
    const send = (request) =>
      place.server.send(
        isCommit(request) ? { ...request, body: formatJson(alter(parseJson(request.body))) } : request,
      );
    return Pond.create({ ...place, open: () => place.open({ send }) });
  };

  it.each([
    ['checks no requirement', (body) => ({ ...body, requirements: [] })],
    [
      'drops properties',
      (body) => ({ ...body, updates: body.updates.filter(({ action }) => action !== 'set-properties') }),
    ],
  ])('is refused if it %s', async (_, alter) => {
    await expect(createThrough(alter)).rejects.toMatchObject({ code: 'unsafe_catalog' });
  });
});

describe('the ledger', () => {
  it.each([
    ['unset', { 'weir.ledger': undefined, 'weir.ledger-digest': undefined }],
    ['edited', { 'weir.ledger': '{"commits":[[9,9]],"entries":{}}' }],
  ])('comes from the snapshot if its property is %s, and stops once that is gone', async (_, changes) => {
    const pond = await Pond.create(placeInMemory());
    await pond.foreign.rewriteDataFiles();
    const now = await pond.foreign.load();
    await pond.foreign.setProperties(changes);
    expect(await pond.state()).toEqual({ offset: 3n, restored: undefined });

    const own = now.parts.metadata.snapshots.filter(({ summary }) => summary['weir.ledger-digest']);
    await pond.foreign.commit(now, [
      { action: 'remove-snapshots', 'snapshot-ids': [own.at(-1)['snapshot-id']] },
    ]);
    await expect(pond.state()).rejects.toMatchObject({ code: 'damaged_log' });
  });

  it('is not taken from properties that were copied from an earlier version', async () => {
    const pond = await Pond.create(placeInMemory());
    const { properties } = await pond.metadata();
    await pond.append(4);
    await pond.foreign.setProperties(properties);
    expect(await pond.state()).toEqual({ offset: 4n, restored: undefined });
  });

  it('is in doubt where expiry has cut all ways back to it, unless it was put on top in time', async () => {
    const states = [];
    for (const isKept of [false, true]) {
      const pond = await Pond.create(placeInMemory(), {
        properties: { 'write.metadata.previous-versions-max': '1' },
      });
      for (let round = 0; round < 4; round++) await pond.foreign.rewriteDataFiles();
      if (isKept) await pond.table.cleanUpLog();
      await pond.foreign.rewriteDataFiles();
      await pond.foreign.expireSnapshots();
      for (const note of ['a', 'b']) await pond.foreign.setProperties({ note });
      states.push((await pond.state()).restored);
    }
    expect(states).toEqual([0n, undefined]);
  });

  it('is in doubt after a foreign commit in Nessie, which shows no parents', async () => {
    const place = placeInMemory();
    const pond = await Pond.create(place);
    let commits = 0;
    const send = async (request) => {
      const reply = await place.server.send(request);
      const { metadata } = reply.body;
      if (!metadata) return reply;
      const { 'parent-snapshot-id': _, ...current } = metadata.snapshots.at(-1);
      Object.assign(metadata, { snapshots: [current], 'metadata-log': [] });
      Object.assign(metadata.properties, { 'nessie.commit.id': `${commits++}`, 'gc.enabled': 'false' });
      return reply;
    };
    const [one, other] = [new Pond(place, { send }), new Pond(place, { send })];
    const base = await one.table.load();
    await other.table.commit(await other.table.load(), { operation: 'WRITE' });
    expect(await one.table.commit(base, await one.batch(base, 4))).toMatchObject({ kind: 'committed' });
    await pond.foreign.rewriteDataFiles();
    const { txns } = await one.table.load();
    expect([txns.get(OFFSET), txns.get(restoredEntry('p'))]).toEqual([4n, 0n]);
  });
});

describe("the table's properties", () => {
  it('bound the retries after lost races, and set their waits', async () => {
    const properties = {
      'commit.retry.num-retries': '2',
      'commit.retry.min-wait-ms': '4000',
      'commit.retry.max-wait-ms': '4000',
    };
    let sent = 0;
    const pond = await pondBehind(async () => void (++sent && (await pond.foreign.append([[9n, 'day']]))), {
      properties,
    });
    await expect(pond.append(4)).rejects.toMatchObject({ code: 'commit_contention' });
    expect(sent).toBe(3);
    expect(Math.max(...pond.clock.sleeps)).toBeGreaterThan(100);
    await pond.foreign.setProperties({
      'commit.retry.num-retries': '100',
      'commit.retry.total-timeout-ms': '0',
    });
    await expect(pond.append(4)).rejects.toMatchObject({ code: 'commit_contention' });
    expect(sent).toBe(4);
  });

  it.each([
    ['serializable', 'conflict'],
    ['snapshot', 'committed'],
  ])('decide whether a delete may miss an append: %s', async (level, kind) => {
    const pond = await Pond.create(placeInMemory(), {
      properties: { 'write.delete.isolation-level': level },
    });
    const base = await pond.table.load();
    const removes = await collect(base.liveFiles());
    await pond.foreign.append([[9n, 'day']]);
    expect(
      await pond.table.commit(base, {
        operation: 'DELETE',
        removes,
        read: { files: removes, wholeTable: true },
      }),
    ).toMatchObject({ kind });
  });
});

describe('a table that lives long', () => {
  it("keeps few snapshots and manifests, and each file's arrival and tags", async () => {
    const pond = await pondBehind(() => undefined, { properties: { 'weir.iceberg.maxSnapshots': '10' } });
    const base = await pond.table.load();
    const [add] = await pond.write(base, [[0n, 'night']]);
    const kept = {
      modificationTime: 1234,
      tags: { [DATA_TIME_TAG]: '99', 'weir.tier': '2', 'weir.zOrderBy': '["id"]' },
    };
    await pond.table.commit(base, { operation: 'WRITE', adds: [{ ...add, ...kept }] });
    for (let id = 4; id < 80; id++) await pond.append(id);

    const now = await pond.place.open().load();
    const files = await collect(now.liveFiles());
    expect(now.parts.metadata.snapshots).toHaveLength(10);
    expect(new Set(files.map(({ manifest }) => manifest.manifest_path)).size).toBeLessThan(16);
    expect(files.find(({ path }) => path === add.path)).toMatchObject(kept);
    expect(await pond.ids()).toEqual([...Array(80).keys()]);
  });

  it('commits less often where only the catalog may expire snapshots, once there are many', async () => {
    const pond = await pondBehind(({ body }) => body.includes('remove-snapshots') && refusal(400));
    const [{ metadata }] = pond.place.server.tables.values();
    metadata.snapshots.unshift(
      ...Array.from({ length: 10_000 }, (_, at) => ({
        ...metadata.snapshots[0],
        'snapshot-id': at + 1,
        'sequence-number': 0,
      })),
    );
    await pond.append(4);
    const startMs = pond.clock.nowMs();
    await pond.append(5);
    expect(pond.clock.nowMs() - startMs).toBe(45_000);
  });

  it('is left whole by VACUUM, with the snapshots that a tag names', async () => {
    const pond = await pondBehind(() => undefined);
    const tagged = await pond.foreign.load();
    const id = tagged.parts.snapshot['snapshot-id'];
    await pond.foreign.commit(tagged, [
      { action: 'set-snapshot-ref', 'ref-name': 'audit', type: 'tag', 'snapshot-id': id },
    ]);
    await pond.append(4);
    await pond.foreign.deleteWhereEqual(['id'], [[1n]]);
    await optimizeTable(pond.table, pond.maintenance);
    pond.clock.time += 1000;
    const { deleted } = await vacuumTable(pond.table, { ...pond.maintenance, retainMs: 0, force: true });

    expect(deleted.filter(({ key }) => key.endsWith('.parquet'))).toHaveLength(2);
    expect(await pond.ids()).toEqual([2, 3, 4]);
    for (const snapshot of (await pond.metadata()).snapshots) {
      for await (const { path } of (
        await pond.place.open().loadVersion(snapshot['sequence-number'])
      ).liveFiles())
        expect(await pond.table.store.head(path)).toBeDefined();
    }
  });

  it("does not bring back rows that another engine's equality delete hid during a rewrite", async () => {
    const pond = await pondBehind(
      async (_, __, count) => void (count === 1 && (await pond.foreign.deleteWhereEqual(['id'], [[2n]]))),
    );
    await pond.append(4);
    await optimizeTable(pond.table, pond.maintenance);
    expect(await pond.ids()).toEqual([1, 3, 4]);
  });
});

it('refuses a column that format version 3 would take for the ids of its rows', async () => {
  const shape = {
    fields: [field('id', 'long'), field('shift', 'string'), field('_row_id', 'long')],
    properties: { 'format-version': '3' },
  };
  await expect(Pond.create(placeInMemory(), shape)).rejects.toMatchObject({ code: 'unsupported_table' });
});
