import { gzipSync } from 'node:zlib';
import { collectGarbage, threadBytes } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { bodyOf, sliceOf, withBody } from '../../../libs/kafka/test/batches.ts';
import { writeBatch } from '../../../libs/kafka/test/memory/write-batch.ts';
import { fitBatch } from '../../../libs/rows/src/batch/fit-batch.ts';
import { planFor } from '../../../libs/rows/test/harness.ts';
import { MemoryBudget, planMemory } from '../src/memory-budget.ts';
import { gate, memoryWorld, soon, span } from './world.ts';

const MIB = 2 ** 20;

/** A worker on this thread, which may add so much to what the thread holds. */
function withRoom(roomMiB) {
  collectGarbage();
  const plan = { ...planMemory(Infinity, 1), workerBytes: threadBytes() + roomMiB * MIB };
  return { memory: new MemoryBudget(plan, () => 0), workers: { count: 1, encodeBatch: fitBatch } };
}

/** Three bytes of `{},` become a null in each of 100 columns: 1,200 bytes. */
const fields = span(1, 100).map((n) => `f${n}: long`);
const SPARSE = { table: { columns: { id: 'long', items: `array<struct<${fields}>>` } } };
const sparse = (id, items) => ({ value: `{"id":${id},"items":[{}${',{}'.repeat(items)}]}` });

function worldWith(records) {
  const world = memoryWorld();
  world.log().append(records);
  return world;
}

describe('a worker with too little memory', () => {
  it('makes smaller batches of records that fit one by one', async () => {
    const world = worldWith(span(0, 7).map((id) => sparse(id, 5000)));
    await world.catchUp(SPARSE, { env: withRoom(48) });
    const files = [];
    for await (const add of (await world.open().load()).liveFiles()) files.push(add);
    expect([await world.ids(), files.length > 1]).toEqual([span(0, 7), true]);
  });

  it.each([
    ['as columns', SPARSE, () => sparse(1, 100_000)],
    [
      'while its type is inferred',
      { table: { unknownFields: 'add' } },
      () => ({ value: `{"id":1,"a":[0${',0'.repeat(MIB)}]}` }),
    ],
    ['under a key', { ...SPARSE, write: { mode: 'upsert', key: ['id'] } }, () => sparse(1, 100_000)],
  ])('makes a dead letter of just the record that does not fit %s', async (_, settings, large) => {
    const world = worldWith([sparse(0, 1), large(), sparse(2, 1)]);
    await world.catchUp(settings, { env: withRoom(40) });
    expect([await world.ids(), await world.deadOffsets()]).toEqual([[0, 2], [1]]);
  });

  it.each([
    ['may not make dead letters', { ...SPARSE, onBadRecord: 'stop' }, () => sparse(1, 100_000)],
    ['cannot even keep the bytes', {}, () => ({ value: 'x'.repeat(15 * MIB) })],
  ])('commits what came before, and stops, if it %s', async (_, settings, large) => {
    const world = worldWith([sparse(0, 1), large(), sparse(2, 1)]);
    const stop = { kind: 'stop', code: 'memory_limit', hint: expect.stringContaining('Raise memoryLimit') };
    await expect(world.catchUp(settings, { env: withRoom(24) })).rejects.toMatchObject(stop);
    expect([await world.ids(), await world.nextOffset()]).toEqual([[0], 1]);
  });

  const encodeWithin = (records, roomMiB, idleBytes?) => {
    const slices = [sliceOf([Buffer.from(writeBatch({ baseOffset: 0n, timestampMs: 0, records }))])];
    const memoryBytes = withRoom(roomMiB).memory.plan.workerBytes;
    return fitBatch({ plan: planFor(SPARSE.table), slices, stopAtBadRecord: false, memoryBytes }, idleBytes);
  };

  it('does not blame a record for the columns of a larger one that follows it', async () => {
    const small = span(2, 31).map((id) => sparse(id, 1));
    const { records, stoppedAt } = await encodeWithin([sparse(0, 60_000), sparse(1, 330_000), ...small], 300);
    expect([records.counts.rows, records.counts.deadLetters, stoppedAt]).toEqual([1, 0, undefined]);
  });

  it('stops rather than blame a record for what earlier work has left in the thread', async () => {
    expect(await encodeWithin([sparse(0, 100_000)], 40, 0)).toMatchObject({
      stoppedAt: { fault: { code: 'memory_limit' } },
    });
  });

  it('does not blame a record for the size of its record batch', async () => {
    collectGarbage();
    const halves = Math.ceil(threadBytes() / MIB) + 40;
    const gzipped = () => {
      const records = [sparse(0, 200_000), ...Array(halves).fill({ value: ' '.repeat(MIB / 2) })];
      const batch = Buffer.from(writeBatch({ baseOffset: 0n, timestampMs: 0, records }));
      return sliceOf([withBody(batch, gzipSync(bodyOf(batch), { level: 1 }), 1)]);
    };
    const task = { plan: planFor(SPARSE.table), slices: [gzipped()], stopAtBadRecord: false };
    const { workerBytes } = withRoom(0.6 * halves + 30).memory.plan;
    expect(await fitBatch({ ...task, memoryBytes: workerBytes })).toMatchObject({
      ranges: [],
      stoppedAt: { offset: 0n, fault: { code: 'memory_limit' } },
    });
  });

  it('drops its dead letter if an instance with more memory has made a row of the record', async () => {
    const world = worldWith([sparse(0, 60_000)]);
    const stuck = gate();
    const put = async (real, key, bytes) => {
      if (key.includes('outbox')) await stuck.pass();
      return real(key, bytes);
    };
    const small = world.start(SPARSE, { env: withRoom(24), store: { put } });
    await stuck.reached;
    await world.catchUp({ ...SPARSE, source: { groupId: 'other' } });
    stuck.open();
    await soon(() => expect(small.logs.join()).toContain('The table has moved on'));
    expect([await world.ids(), await world.deadOffsets()]).toEqual([[0], []]);
  });
});
