import { completeThroughMs } from '@weir/ledger';
import { newTableFields } from '@weir/rows';
import { systemClock } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { newTable } from '../../delta/src/schema/redefine.ts';
import { MemoryStore } from '../../store/test/memory-store.ts';
import { adoptFormerName, adoptOffsets } from '../src/adopt/adopt.ts';
import { readSparkCheckpoint } from '../src/adopt/spark-checkpoint.ts';
import { describeOffsets } from '../src/offsets/calls.ts';
import { holdCommit, once, span, Workshop } from './workshop.ts';

const entries = (object) => new Map(Object.entries(object).map(([appId, value]) => [appId, BigInt(value)]));

/** Two partitions of five records, and a table in which another writer has left these entries. */
async function leftBy(txns) {
  const shop = new Workshop(2);
  shop.append(span(0, 4));
  shop.append(span(10, 14), 1);
  const definition = { fields: newTableFields(shop.config()), partitionColumns: [], properties: {} };
  await shop.commit({ ...newTable({ ...definition, id: 'id', nowMs: 0 }), txns: entries(txns) });
  return shop;
}

function adopt(shop, from, { hook = undefined, ...options } = {}) {
  const request = {
    table: shop.pair(hook).main,
    cluster: shop.kafka,
    pipeline: 'main',
    topics: [shop.topic],
  };
  return adoptOffsets({ ...request, from, execute: true, retry: once, ...options });
}

describe('taking over from kafka-delta-ingest', () => {
  const from = { kind: 'kafka-delta-ingest', appId: 'my-app' };
  const theirs = (txns) => [txns.get('my-app-0'), txns.get('my-app-1')];

  it('resumes after its last offsets, and keeps them current through resets and restores', async () => {
    const shop = await leftBy({ 'my-app-0': 2, 'my-app-1': 0, 'my-app-2-0': 99 });
    expect(await adopt(shop, from, { execute: false })).toMatchObject({ version: null });
    const { version } = await adopt(shop, from);
    await shop.catchUp();
    await shop.expectToHold([3, 4, ...span(11, 14)]);
    expect(theirs(await shop.txns())).toEqual([4n, 4n]);
    shop.append([5]);
    await shop.reset('latest');
    expect(theirs(await shop.txns())).toEqual([5n, 4n]);
    await shop.restore(version);
    expect(theirs(await shop.txns())).toEqual([2n, 0n]);
    await expect(shop.restore(0)).rejects.toMatchObject({ code: 'restore_before_takeover' });
  });

  it('stops when the old writer has written again, until that is adopted too', async () => {
    const shop = await leftBy({ 'my-app-0': 2, 'my-app-1': 4 });
    await adopt(shop, from);
    await shop.commit({ txns: entries({ 'my-app-0': 3 }) });
    await expect(shop.catchUp()).rejects.toMatchObject({ code: 'other_writer_running' });
    await adopt(shop, from);
    await shop.catchUp();
    await shop.expectToHold([4]);
  });

  it('takes the position that holds when its commit lands', async () => {
    const shop = await leftBy({ 'my-app-0': 2, 'my-app-1': 4 });
    const held = holdCommit('main');
    const adopting = adopt(shop, from, { hook: held.hook });
    await held.reached;
    await shop.commit({ txns: entries({ 'my-app-0': 3 }) });
    held.open();
    expect((await adopting).offsets).toMatchObject([{ nextOffset: 4n }, { nextOffset: 5n }]);
  });

  it('asks about a partition that it never wrote', async () => {
    const shop = await leftBy({ 'my-app-0': 2 });
    await expect(adopt(shop, from)).rejects.toMatchObject({ code: 'unread_partition' });
    expect((await adopt(shop, from, { unread: 'latest' })).offsets).toMatchObject([
      { nextOffset: 3n },
      { nextOffset: 5n },
    ]);
  });

  it.each([
    ['nothing_to_adopt', { 'other-0': 2 }],
    ['position_not_in_topic', { 'my-app-0': 5, 'my-app-1': 0 }],
    ['position_not_in_topic', { 'my-app-0': 0, 'my-app-2': 0 }],
    ['already_registered', { 'my-app-0': 0, 'my-app-1': 0, 'weir:main:events:0': 3 }],
  ])('refuses with %s', async (code, txns) => {
    await expect(adopt(await leftBy(txns), from)).rejects.toMatchObject({ code });
  });

  it('refuses a position that a RESTORE has left ahead of the rows', async () => {
    const shop = await leftBy({ 'my-app-0': 2, 'my-app-1': 4 });
    await shop.restoreAsAnotherEngine(0);
    await expect(adopt(shop, from)).rejects.toMatchObject({ code: 'foreign_restore' });
  });
});

describe('taking over from Spark', () => {
  const batch = (...sources) => ['v1', '{"batchWatermarkMs":0,"conf":{}}', ...sources].join('\n');
  const FILES = {
    metadata: '{"id":"query"}\n',
    'offsets/6': batch('{"events":{"0":1}}'),
    'offsets/7': batch('{"events":{"0":3}}'),
    'offsets/8': batch('{"events":{"0":5}}'),
    'commits/6': 'v1\n{}',
  };

  async function checkpointOf(changes = {}) {
    const store = new MemoryStore(systemClock, 's3://memory/checkpoint');
    for (const [key, text] of Object.entries({ ...FILES, ...changes }))
      if (text) await store.put(key, Buffer.from(text));
    return store;
  }

  it("resumes from the table's batch, not from the newest file, and notices if Spark runs again", async () => {
    const shop = await leftBy({ query: 7 });
    const from = { kind: 'spark', checkpoint: await checkpointOf() };
    const { version } = await adopt(shop, from);
    await shop.commit({ txns: entries({ query: 8 }) });
    await expect(shop.catchUp()).rejects.toMatchObject({ code: 'other_writer_running' });
    expect((await adopt(shop, from)).offsets).toMatchObject([{ nextOffset: 5n }, { nextOffset: 0n }]);
    await shop.restore(version);
    await shop.catchUp();
    await shop.expectToHold([3, 4, ...span(10, 14)]);
  });

  it('reads large offsets exactly, however the file was saved', async () => {
    const text = `\ufeff${batch('{"__proto__":{"0": 9007199254740993}}').replaceAll('\n', '\r\n')}\r\n`;
    const { offsets } = await readSparkCheckpoint(
      await checkpointOf({ 'offsets/7': text }),
      entries({ query: 7 }),
      once,
    );
    expect(offsets.get('__proto__').get(0)).toBe(9007199254740993n);
  });

  it.each([
    [/no txn of query/, { metadata: '{"id":"another"}' }],
    [/names no query/, { metadata: '<html>' }],
    [/no file offsets\/7/, { 'offsets/7': null }],
    [/finished batch 8/, { 'commits/8': 'v1\n{}' }],
    [/has state/, { 'state/0/0/1.delta': 'x' }],
    [/exactly one Kafka source/, { 'offsets/7': batch('{"events":{"0":3}}', '{"events":{"0":3}}') }],
    [/exactly one Kafka source/, { 'offsets/7': batch('{"logOffset":3}') }],
    [/format v1/, { 'offsets/7': FILES['offsets/7'].replace('v1', 'v2') }],
  ])('refuses a checkpoint: %s', async (reason, changes) => {
    await expect(
      readSparkCheckpoint(await checkpointOf(changes), entries({ query: 7 }), once),
    ).rejects.toThrow(reason);
  });
});

describe('renaming a pipeline', () => {
  const rename = (shop, formerName, pipeline) =>
    adoptFormerName({ table: shop.open(), pipeline, formerName, execute: true });

  it('carries over what the audit needs, and leaves nothing that holds back sealing', async () => {
    const shop = new Workshop();
    shop.append([0, 1]);
    await shop.catchUp({ source: { startFrom: 'latest' } });
    shop.append([2, 3]);
    await shop.catchUp({ filter: 'id <> 2' });
    shop.append([4]);
    await shop.reset('latest');
    await expect(shop.catchUp({ name: 'new' })).rejects.toMatchObject({ code: 'pipeline_renamed' });
    const before = describeOffsets(await shop.txns(), 'main');
    await rename(shop, 'main', 'new');
    expect(describeOffsets(await shop.txns(), 'new')).toEqual(before);

    const renamedMs = Date.now();
    shop.append([5]);
    await shop.catchUp({ name: 'new' });
    await shop.expectToHold([3, 5], [], { name: 'new' });
    expect(completeThroughMs(await shop.txns())).toBeGreaterThanOrEqual(renamedMs);
    await expect(rename(shop, 'main', 'third')).rejects.toMatchObject({ code: 'nothing_to_adopt' });

    await rename(shop, 'new', 'main');
    shop.append([6]);
    await shop.catchUp();
    await shop.expectToHold([3, 5, 6]);
  });

  it('stops an ingester of the old name that has a batch in flight', async () => {
    const shop = new Workshop();
    await shop.catchUp();
    shop.append([0, 1]);
    const held = holdCommit();
    const old = shop.start({}, { store: held.store });
    await held.reached;
    await rename(shop, 'main', 'new');
    await shop.catchUp({ name: 'new' });
    held.open();
    await expect(old.ended).rejects.toMatchObject({ code: 'pipeline_adopted' });
    await shop.expectToHold([0, 1], [], { name: 'new' });
  });
});
