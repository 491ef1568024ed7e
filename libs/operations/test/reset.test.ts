import { crc32c } from '@node-rs/crc32';
import { completeThroughMs, epochEntry } from '@weir/ledger';
import { describe, expect, it } from 'vitest';
import { describeOffsets } from '../src/offsets/calls.ts';
import { retireTopic } from '../src/offsets/repairs.ts';
import { holdCommit, span, Workshop } from './workshop.ts';

const at = (offset, partition = 0) => ({ offsets: new Map([[partition, BigInt(offset)]]) });
const range = (first, last) => ({ firstOffset: BigInt(first), lastOffset: BigInt(last) });

async function ingested(partitions = 1) {
  const shop = new Workshop(partitions);
  for (let partition = 0; partition < partitions; partition++)
    shop.append(span(10 * partition, 10 * partition + 4), partition);
  await shop.catchUp();
  return shop;
}

describe('resetOffsets', () => {
  it('only previews unless told to execute', async () => {
    const shop = await ingested();
    const before = await shop.version();
    expect(await shop.reset('earliest', { execute: false })).toMatchObject({
      version: null,
      moves: [{ kind: 'repeat', from: 5n, to: 0n }],
    });
    expect(await shop.reset('latest')).toEqual({ version: null, moves: [] });
    expect(await shop.version()).toBe(before);
  });

  it('lets a pipeline go on past records that expired, on the record', async () => {
    const shop = await ingested();
    shop.append(span(5, 9));
    shop.log().deleteBefore(8n);
    await expect(shop.catchUp()).rejects.toMatchObject({ code: 'kafka_data_lost' });
    await shop.reset(at(8));
    await shop.catchUp();
    await shop.expectToHold([...span(0, 4), 8, 9]);
    expect(describeOffsets(await shop.txns(), 'main')).toMatchObject([
      { skipped: [range(5, 7)], repeated: [] },
    ]);
  });

  it.each([2, 5, 8])("reads a new leader's %i records once, with no consent needed", async (count) => {
    const shop = await ingested();
    shop.append(span(5, 9));
    await shop.catchUp();
    shop.log().electLeader(5n);
    shop.append(span(100, 99 + count));
    await expect(shop.verify()).rejects.toMatchObject({ code: 'kafka_log_truncated' });
    await expect(shop.reset(at(4))).rejects.toMatchObject({ code: 'would_duplicate' });
    expect(await shop.reset(at(5))).toMatchObject({ moves: [{ kind: 'rejoin', from: 10n, to: 5n }] });
    await shop.catchUp();
    await shop.expectToHold([...span(0, 9), ...span(100, 99 + count)]);
  });

  it('notices a second unclean election that follows the reset before any record does', async () => {
    const shop = await ingested();
    shop.append(span(5, 9));
    await shop.catchUp();
    shop.log().electLeader(5n);
    await shop.reset(at(5));
    shop.log().electLeader();
    await shop.catchUp();
    shop.log().electLeader(0n);
    shop.append(span(100, 107));
    await expect(shop.catchUp()).rejects.toMatchObject({ hint: expect.stringContaining('--to 0=0 ') });
  });

  it('notices an unclean election that follows a start at the latest offset', async () => {
    const shop = new Workshop();
    shop.append(span(0, 4));
    await shop.catchUp({ source: { startFrom: 'latest' } });
    shop.log().electLeader(0n);
    shop.append(span(100, 107));
    await expect(shop.catchUp()).rejects.toMatchObject({ hint: expect.stringContaining('--to 0=0 ') });
  });

  it("repeats none of an earlier leader's records that it read after a reset", async () => {
    const shop = await ingested();
    shop.append([5]);
    shop.append([6]);
    shop.log().electLeader();
    shop.append([7]);
    await shop.reset(at(6));
    await shop.catchUp();
    shop.log().electLeader(7n);
    await expect(shop.catchUp()).rejects.toMatchObject({ hint: expect.stringContaining('--to 0=7 ') });
  });

  it("records a new leader's records as skipped if it passes over them", async () => {
    const shop = await ingested();
    shop.log().electLeader(0n);
    shop.append(span(100, 104));
    await shop.reset('latest');
    await shop.catchUp();
    expect(describeOffsets(await shop.txns(), 'main')).toMatchObject([{ skipped: [range(0, 4)] }]);
  });

  it.each([
    ['kafka_corrupt_batch', (batch) => batch.fill(0xff, 23, 27)],
    [
      'kafka_unreadable_batch',
      (batch) => {
        // Marked as gzip, under a true checksum.
        batch.writeInt16BE(1, 21);
        batch.writeUInt32BE(crc32c(batch.subarray(21)), 17);
      },
    ],
  ])('skips only the batch after %s, with all before it committed', async (code, change) => {
    const shop = new Workshop();
    for (const first of [0, 10, 20, 30]) shop.append(span(first, first + 9));
    shop.log().damage(20n, change);
    await expect(shop.catchUp()).rejects.toMatchObject({ code, hint: expect.stringContaining('--to 0=30') });
    expect(await shop.nextOffset()).toBe(20);
    await shop.reset(at(30));
    await shop.catchUp();
    await shop.expectToHold([...span(0, 19), ...span(30, 39)]);
    expect(await shop.verify()).toMatchObject({ result: 'ok', rows: 30 });
  });

  it('skips the record that a pipeline stopped at', async () => {
    const shop = await ingested();
    shop.append(['five', 6]);
    await expect(shop.catchUp({ onBadRecord: 'stop' })).rejects.toMatchObject({ code: 'bad_record' });
    await shop.reset(at(6));
    await shop.catchUp({ onBadRecord: 'stop' });
    await shop.expectToHold([...span(0, 4), 6]);
  });

  it('goes back only with consent, and then takes complete-through back too', async () => {
    const shop = await ingested();
    await expect(shop.reset(at(3))).rejects.toMatchObject({ code: 'would_duplicate' });
    expect(completeThroughMs(await shop.txns())).toBeDefined();
    await shop.reset(at(3), { allowDuplicates: true });
    const txns = await shop.txns();
    expect([completeThroughMs(txns), txns.get(epochEntry('main'))]).toEqual([undefined, 1n]);
    await shop.catchUp();
    await shop.expectToHold([0, 1, 2, 3, 3, 4, 4]);
    expect(completeThroughMs(await shop.txns())).toBeDefined();
  });

  it('answers for the records before its start once it goes back to them', async () => {
    const shop = new Workshop();
    shop.append(span(0, 4));
    await shop.catchUp({ source: { startFrom: 'latest' } });
    await shop.reset({ timeMs: 0 }, { allowDuplicates: true });
    await shop.catchUp();
    expect(await shop.verify()).toMatchObject({ result: 'ok', records: 5, rows: 5 });
  });

  it('refuses a position or a topic that there is not', async () => {
    const shop = await ingested();
    await expect(shop.reset(at(6))).rejects.toMatchObject({ code: 'offset_out_of_range' });
    await expect(shop.reset(at(0, 1))).rejects.toMatchObject({ code: 'no_such_partition' });
    await expect(shop.reset('latest', { pipeline: 'other' })).rejects.toMatchObject({
      code: 'topic_not_registered',
    });
  });

  it('fences a batch that an ingester has in flight', async () => {
    const shop = await ingested();
    shop.append(span(5, 9));
    const held = holdCommit();
    const ingester = shop.start({}, { store: held.store });
    await held.reached;
    await shop.reset(at(8));
    held.open();
    await shop.reaches(10);
    await ingester.stop();
    await shop.expectToHold([...span(0, 4), 8, 9]);
  });

  it('does not turn a skip into a repeat when an ingester gets past it first', async () => {
    const shop = await ingested();
    shop.append(span(5, 9));
    const held = holdCommit('main');
    const resetting = shop.reset(at(8), { hook: held.hook });
    await held.reached;
    await shop.catchUp();
    held.open();
    await expect(resetting).rejects.toMatchObject({ code: 'would_duplicate' });
  });

  it('accepts a topic that was created again with fewer partitions, and later grows', async () => {
    const shop = await ingested(2);
    shop.kafka.createTopic(shop.topic, 1);
    shop.append([100, 101]);
    await expect(shop.catchUp()).rejects.toMatchObject({ code: 'topic_replaced' });
    expect((await shop.reset('earliest')).moves.map(({ kind }) => kind)).toEqual(['replace', 'drop']);
    const resetMs = Date.now();
    await shop.catchUp();
    const old = [...span(0, 4), ...span(10, 14)];
    await shop.expectToHold([...old, 100, 101]);
    expect(completeThroughMs(await shop.txns())).toBeGreaterThanOrEqual(resetMs);

    shop.kafka.growTopic(shop.topic, 2);
    shop.append([200], 1);
    await shop.catchUp();
    await shop.expectToHold([...old, 100, 101, 200]);
  });

  it("does not hide another engine's RESTORE", async () => {
    const shop = await ingested();
    await shop.restoreAsAnotherEngine(0);
    await expect(shop.reset(at(1), { allowDuplicates: true })).rejects.toMatchObject({
      code: 'foreign_restore',
    });
    await expect(retireTopic(shop.open(), 'main', shop.topic)).rejects.toMatchObject({
      code: 'foreign_restore',
    });
  });
});

describe('retireTopic', () => {
  it('stops a removed topic from holding back complete-through', async () => {
    const shop = await ingested();
    shop.kafka.createTopic('next', 1);
    const movedMs = Date.now() + 1;
    await shop.catchUp({ source: { topic: 'next' } });
    expect(completeThroughMs(await shop.txns())).toBeLessThan(movedMs);
    await retireTopic(shop.open(), 'main', shop.topic);
    const [, next] = describeOffsets(await shop.txns(), 'main');
    expect(completeThroughMs(await shop.txns())).toBe(Date.parse(next.completeThrough));
    expect(await retireTopic(shop.open(), 'main', shop.topic)).toEqual({ version: null });
  });
});
