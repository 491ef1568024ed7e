import { valueAt } from '@weir/columns';
import { collectGarbage, threadBytes } from '@weir/runtime';
import { readFileRows } from '@weir/table';
import { describe, expect, it } from 'vitest';
import { gate } from '../../../services/ingester/test/world.ts';
import { Outbox } from '../../sink/src/outbox.ts';
import { adoptFormerName } from '../src/adopt/adopt.ts';
import { abandonDeadLetters } from '../src/dead-letters/abandon.ts';
import { holdCommit, killBetweenTables, killed, once, refusing, span, Workshop } from './workshop.ts';

const IN_THREES = { flush: { maxRecords: 3 } };

/** Offsets 0 to 7 are dead letters, in several files, and 8 and 9 are rows. */
async function withDeadLetters() {
  const shop = new Workshop();
  shop.append(span(0, 9));
  await shop.catchUp(refusing(8, IN_THREES));
  return shop;
}

describe('listDeadLetters', () => {
  it('counts all that match, and returns the first few', async () => {
    const shop = await withDeadLetters();
    const { count, letters } = await shop.list({ where: '_kafka_offset > 1', limit: 2 });
    expect([count, letters.map(({ value }) => Buffer.from(value).toString())]).toEqual([
      6,
      ['{"id":2}', '{"id":3}'],
    ]);
    expect((await shop.list({}, { name: 'other' })).count).toBe(0);
    await expect(shop.list({ where: 'nonsense = 1' })).rejects.toMatchObject({ kind: 'usage' });
  });
});

describe('replayDeadLetters', () => {
  it('leaves only those that do not fit memoryLimit, for a higher one', async () => {
    const shop = await withDeadLetters();
    shop.log().append([{ value: `{"id":10,"items":[{}${',{}'.repeat(60_000)}]}` }]);
    await shop.catchUp({ checks: { low: 'id < 0' } });
    const fields = span(1, 100).map((n) => `f${n}: long`);
    const wide = { table: { columns: { id: 'long', items: `array<struct<${fields}>>` } } };
    collectGarbage();
    const report = await shop.replay(wide, { memoryLimitBytes: threadBytes() + (248 << 20) });
    expect(report).toMatchObject({ recovered: 8, failing: { record_too_large: 1 } });
    expect(report.firstFailure.fault.message).toContain('raise memoryLimit');
    expect(await shop.replay(wide)).toMatchObject({ recovered: 1, failing: {} });
    await shop.expectToHold(span(0, 10), [], wide);
  });

  it('recovers what now fits, and keeps the rest for the next fix', async () => {
    const shop = await withDeadLetters();
    const before = await shop.version();
    expect(await shop.replay(refusing(4), { dryRun: true })).toMatchObject({ recovered: 4 });
    expect(await shop.replay(refusing(8))).toMatchObject({ recovered: 0, firstFailure: { topic: 'events' } });
    expect(await shop.version()).toBe(before);

    const report = await shop.replay(refusing(4, IN_THREES));
    expect([report.recovered, Object.values(report.failing)]).toEqual([4, [4]]);
    await shop.expectToHold(span(4, 9), span(0, 3));
    const entries = (await shop.txns()).size;
    expect(await shop.replay(IN_THREES)).toMatchObject({ recovered: 4, failing: {} });
    expect(await shop.replay()).toMatchObject({ recovered: 0 });
    await shop.expectToHold(span(0, 9));
    expect([(await shop.txns()).size, await shop.keys('_weir/corrections/')]).toEqual([entries, []]);
  });

  it('gives a record the row that ingestion would have', async () => {
    const columns = {
      id: 'long',
      key: { type: 'string', from: '$key' },
      long: { type: 'string', from: '$headers.long' },
      none: { type: 'string', from: '$headers.none' },
    };
    const shop = new Workshop();
    shop
      .log()
      .append([
        { key: 'k', value: '{"id":1}', headers: { none: null, long: 'é'.repeat(200) } },
        { value: '{"id":2}' },
      ]);
    const rows = async () => {
      const table = shop.open();
      const snapshot = await table.load();
      const found = [];
      for await (const add of snapshot.liveFiles()) {
        for await (const { columns, length } of readFileRows(table.store, snapshot, add))
          found.push(...span(0, length - 1).map((row) => columns.map((column) => valueAt(column, row))));
      }
      return found;
    };
    await shop.catchUp({ table: { columns } });
    const ingested = await rows();
    await shop.restore(0);
    await shop.catchUp(refusing(9, { table: { columns } }));
    await shop.replay({ table: { columns } });
    expect(ingested[0]).toContain('é'.repeat(200));
    expect(await rows()).toEqual(ingested);
  });

  it('lets go of what the filter now skips, in a way that an audit can explain later', async () => {
    const shop = await withDeadLetters();
    expect(await shop.replay({ filter: 'id >= 2' })).toMatchObject({ recovered: 6, skipped: 2 });
    await shop.expectToHold(span(2, 9));
  });

  it('recovers each once although it is killed at every request in turn', async () => {
    const shop = await withDeadLetters();
    let kills = 0;
    for (let isDone = false; !isDone; ) {
      let writes = 0;
      const hook = (_table, method) => {
        if (method !== 'get' && writes++ >= kills) throw killed();
      };
      isDone = await shop.replay({ flush: { maxRecords: 1 } }, { hook }).then(
        () => true,
        (error) => expect(error.code, error.stack).toBe('killed') && false,
      );
      kills++;
    }
    expect(kills).toBeGreaterThan(4);
    await shop.expectToHold(span(0, 9));
  });

  it.each(['main', 'deadLetters'])(
    'recovers each once when a rival overtakes it at the %s commit',
    async (which) => {
      const shop = await withDeadLetters();
      const held = holdCommit(which);
      const slow = shop.replay({}, { where: '_kafka_offset < 6', hook: held.hook });
      await held.reached;
      const fast = await shop.replay({}, { where: '_kafka_offset > 2' });
      held.open();
      expect(fast.recovered + (await slow).recovered).toBe(8);
      await shop.expectToHold(span(0, 9));
    },
  );

  it('recovers none twice when a stalled process applies the correction to an old version', async () => {
    const shop = await withDeadLetters();
    const { main, deadLetters } = shop.pair();
    const stall = gate();
    const load = main.load.bind(main);
    main.load = () => stall.pass().then(load);
    const publishing = new Outbox({ main, deadLetters, env: shop.env(), retry: once }).publish();
    await stall.reached;

    shop.append([10]);
    await shop.catchUp(refusing(11));
    await expect(shop.replay({}, { hook: killBetweenTables })).rejects.toMatchObject({ code: 'killed' });
    stall.open();
    await publishing;
    expect(await shop.replay()).toMatchObject({ recovered: 0 });
    await shop.expectToHold(span(0, 10));
  });

  it('finds recovered dead letters after they were compacted and vacuumed', async () => {
    const shop = await withDeadLetters();
    await expect(shop.replay(refusing(4), { hook: killBetweenTables })).rejects.toMatchObject({
      code: 'killed',
    });
    await shop.optimize('deadLetters');
    await shop.vacuum('deadLetters');
    await shop.vacuum('main');
    expect((await shop.list()).count).toBe(4);
    await shop.expectToHold(span(4, 9), span(0, 3));
  });

  it('goes on when the files that it is reading are vacuumed', async () => {
    const shop = await withDeadLetters();
    const held = holdCommit('main');
    const replaying = shop.replay({ flush: { maxRecords: 1 } }, { hook: held.hook });
    await held.reached;
    await shop.optimize('deadLetters');
    await shop.vacuum('deadLetters');
    held.open();
    expect(await replaying).toMatchObject({ recovered: 8 });
    await shop.expectToHold(span(0, 9));
  });

  it('is undone by a restore, and can then be done again', async () => {
    const shop = await withDeadLetters();
    const version = await shop.version();
    await shop.replay(IN_THREES);
    await shop.restore(version);
    await shop.expectToHold([8, 9], span(0, 7));
    await shop.replay();
    await shop.expectToHold(span(0, 9));
  });

  it('does not recover what a restore has voided meanwhile', async () => {
    const shop = await withDeadLetters();
    const held = holdCommit('main');
    const replaying = shop.replay({}, { hook: held.hook });
    await held.reached;
    await shop.restore(0);
    held.open();
    expect(await replaying).toMatchObject({ recovered: 0 });
    await shop.catchUp();
    await shop.expectToHold(span(0, 9));
  });

  it('tells apart two records with one offset, from a topic that was created again', async () => {
    const shop = new Workshop();
    shop.append([1]);
    await shop.catchUp(refusing(9));
    shop.kafka.createTopic(shop.topic, 1);
    shop.append([5]);
    await shop.reset('earliest');
    await shop.catchUp(refusing(9));
    await shop.replay(refusing(3));
    expect((await shop.list()).letters.map(({ value }) => Buffer.from(value).toString())).toEqual([
      '{"id":1}',
    ]);
  });

  it("recovers those of the pipeline's former name", async () => {
    const shop = await withDeadLetters();
    await adoptFormerName({ table: shop.open(), pipeline: 'new', formerName: 'main', execute: true });
    await shop.replay(refusing(4, { name: 'new' }));
    await shop.expectToHold(span(4, 9), span(0, 3), { name: 'new' });
  });
});

describe('abandonDeadLetters', () => {
  it('gives up a lost file and no other, and the pipeline and its audit go on', async () => {
    const shop = await withDeadLetters();
    expect(await abandonDeadLetters(shop.pair())).toEqual([]);
    shop.append([1, 11]);
    const unpublished = { deadLetterStore: { put: () => Promise.reject(killed()) } };
    await expect(shop.catchUp(refusing(8), unpublished)).rejects.toMatchObject({ code: 'killed' });
    await shop.store.delete(await shop.keys('_weir/outbox/'));
    await expect(shop.catchUp()).rejects.toMatchObject({ code: 'dead_letters_missing' });

    expect(await abandonDeadLetters(shop.pair())).toMatchObject([
      { ranges: [{ firstOffset: 10n, lastOffset: 11n }] },
    ]);
    shop.append([2]);
    await shop.catchUp(refusing(8));
    await shop.expectToHold([8, 9, 11], [...span(0, 7), 12]);
    expect((await shop.verify()).notChecked).toMatchObject([{ kind: 'skipped-by-operator', count: 1n }]);
  });

  it('gives up a lost correction, after which the audit names what is in both tables', async () => {
    const shop = await withDeadLetters();
    await expect(shop.replay(refusing(7), { hook: killBetweenTables })).rejects.toMatchObject({
      code: 'killed',
    });
    await shop.store.delete(await shop.keys('_weir/corrections/'));
    await expect(shop.replay()).rejects.toMatchObject({ code: 'dead_letters_missing' });
    expect(await abandonDeadLetters(shop.pair())).toMatchObject([{ holds: 'correction' }]);
    await shop.catchUp();
    expect((await shop.verify()).faults).toMatchObject([{ kind: 'repeated', ranges: [[7n, 7n]] }]);
    expect(await shop.replay()).toMatchObject({ recovered: 7, alreadyRecovered: 1 });
    expect(await shop.ids()).toEqual(span(0, 9));
  });
});
