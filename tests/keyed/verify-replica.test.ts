import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { removeOf } from '../../libs/delta/src/actions.ts';
import { DEBEZIUM, event, Replica, tombstone } from '../../libs/operations/test/replica.ts';
import { refusing } from '../../libs/operations/test/workshop.ts';

const BY_VERSION = {
  write: { key: ['id'], orderBy: ['v'], deleteWhen: 'gone' },
  table: { columns: { id: 'long', v: 'long', gone: 'boolean' } },
};
const put = (id, v) => ({ id, value: { id, v, gone: false } });
const gone = (id, v) => ({ id, value: { id, v, gone: true } });
const truncate = (lsn, source) => event('t', undefined, null, lsn, source);
const finding = (kind, offset) => ({ kind, ranges: [[BigInt(offset), BigInt(offset)]] });
const CLEAN = { result: 'ok', faults: [], keys: { undecided: 0 } };

class Audited extends Replica {
  audit() {
    return this.verify(this.settings);
  }

  async liveFiles() {
    const files = [];
    for await (const file of (await this.open().load()).liveFiles()) files.push(file);
    return files;
  }

  /** As a merge that forgot a delete would: the row of the last of these records, at its own offset, is added. */
  async sendAndLetIn(records, partition = 0) {
    const forgetful = new Audited(this.settings);
    const ends = Number(this.log(partition).offset('high-watermark')) + records.length;
    await forgetful.send(Array(ends).fill(records.at(-1)), partition);
    await this.send(records, partition);
    const [add] = await forgetful.liveFiles();
    await this.store.put(add.path, await forgetful.store.get(add.path));
    await this.commit({ adds: [add] });
  }

  async loseEveryRow() {
    const removes = (await this.liveFiles()).map((add) => removeOf(add, { nowMs: 0, dataChange: true }));
    await this.commit({ removes });
  }
}

describe('verify finds a resurrected row', () => {
  it.each([
    ['an older version', BY_VERSION, [put(1, 5), gone(1, 7)], put(1, 6)],
    [
      'a repeated insert',
      DEBEZIUM,
      [event('c', 1, 'a', 10), event('d', 1, 'a', 20), tombstone(1)],
      event('c', 1, 'a', 10),
    ],
    [
      'an insert from before a truncate',
      DEBEZIUM,
      [event('c', 2, 'a', 5), truncate(20)],
      event('c', 1, 'a', 10),
    ],
  ])('of %s', async (_, settings, history, late) => {
    const [honest, faulty] = [new Audited(settings), new Audited(settings)];
    for (const table of [honest, faulty]) await table.send(history);
    await honest.send([late]);
    expect(await honest.audit()).toMatchObject({ ...CLEAN, rows: 0, notChecked: [] });
    await faulty.sendAndLetIn([late]);
    expect((await faulty.audit()).faults).toMatchObject([finding('stale', history.length)]);
  });

  it('whose delete was in another partition', async () => {
    const table = new Audited(BY_VERSION);
    await table.send([put(2, 1), gone(1, 7)], 1);
    await table.sendAndLetIn([put(1, 6)]);
    expect((await table.audit()).faults).toMatchObject([finding('stale', 0)]);
  });

  it("of a dead letter that was replayed after its key's tombstone", async () => {
    const table = new Audited({ ...BY_VERSION, ...refusing(2) });
    await table.send([put(1, 1), tombstone(1)]);
    const lenient = new Audited(BY_VERSION);
    await lenient.send([put(1, 1)]);
    table.settings = lenient.settings;
    await table.replay(table.settings);
    expect(await table.audit()).toMatchObject({ faults: [], rows: 0, deadLetters: 0 });
    const [add] = await lenient.liveFiles();
    await table.store.put(add.path, await lenient.store.get(add.path));
    await table.commit({ adds: [add] });
    expect((await table.audit()).faults).toMatchObject([finding('stale', 0)]);
  });

  it('but leaves it undecided once the delete may have been forgotten', async () => {
    const table = new Audited({ ...BY_VERSION, write: { ...BY_VERSION.write, rememberDeletesFor: '1ms' } });
    await table.send([gone(1, 7)]);
    await table.send([put(1, 6)]);
    expect(await table.audit()).toMatchObject({ faults: [], rows: 1, keys: { undecided: 1 } });
  });
});

describe('verify, on a replica', () => {
  it('lets a truncate excuse no row that came after it', async () => {
    const table = new Audited(DEBEZIUM);
    await table.send([event('c', 1, 'a', 10), event('c', 2, 'a', 11), event('c', 3, 'a', 12)]);
    await table.send([truncate(20), event('c', 4, 'a', 30)]);
    await table.vacuum('main');
    table.log(0).deleteBefore(1n);
    expect(await table.audit()).toMatchObject(CLEAN);
    await table.loseEveryRow();
    expect((await table.audit()).faults).toMatchObject([finding('missing', 4)]);
  });

  it('finds a row that a log which starts lower should have replaced', async () => {
    const table = new Audited(DEBEZIUM);
    await table.send([event('c', 1, 'old', 900)]);
    const before = await table.liveFiles();
    await table.send([event('u', 1, 'new', 5, { ts_ms: 1000 })]);
    expect(await table.audit()).toMatchObject(CLEAN);
    await table.loseEveryRow();
    await table.commit({ adds: before });
    expect((await table.audit()).faults).toMatchObject([finding('stale', 0)]);
  });

  it('excuses a put that a delete kept out, when Kafka has lost the delete', async () => {
    const table = new Audited(BY_VERSION);
    await table.send([put(2, 1), gone(1, 7)]);
    await table.send([put(1, 6), put(3, 1)]);
    table.log(0).compact((offset) => offset !== 1n);
    expect(await table.audit()).toMatchObject({ faults: [], notChecked: [finding('presumed-deleted', 2)] });
    await table.loseEveryRow();
    expect((await table.audit()).faults).toMatchObject([{ kind: 'missing', count: 3n }]);
  });

  it('accounts for the rows that a second snapshot did not send', async () => {
    const read = (id, lsn, snapshot) => event('r', id, 'a', lsn, { snapshot, txId: lsn });
    const table = new Audited({ ...DEBEZIUM, write: { afterSnapshot: 'remove' } });
    await table.send([read(1, 10, 'first'), read(2, 10, 'last')]);
    await table.send([read(1, 90, 'last')]);
    expect(await table.audit()).toMatchObject({ ...CLEAN, notChecked: [finding('deleted', 1)] });
  });

  it('leaves undecided the keys that source rows have left', async () => {
    const table = new Audited({ ...DEBEZIUM, write: { key: ['v'] } });
    const keyless = event('d', 2, null, 40);
    await table.send([event('c', 1, 'a', 10), event('c', 2, 'x', 11), event('c', 3, 'stays', 12)]);
    await table.send([event('u', 1, 'b', 30), keyless, tombstone(2)]);
    expect(await table.rows()).toEqual(['1=b', '3=stays']);
    expect(await table.audit()).toMatchObject({ faults: [], keys: { compared: 4, undecided: 2 } });
    await table.loseEveryRow();
    expect((await table.audit()).faults).toMatchObject([{ kind: 'missing', count: 2n }]);
  });

  it('finds no fault in any history of a connector, whatever Kafka has lost', async () => {
    const step = fc.record({
      what: fc.constantFrom('u', 'u', 'u', 'u', 'd', 'd', 'r', 't', 'repeat', 'repeat', 'new log'),
      id: fc.nat(3),
      v: fc.constantFrom('a', 'b', 'c'),
      endsBatch: fc.boolean(),
    });
    const property = fc.asyncProperty(
      fc.constantFrom({}, {}, { key: ['v'] }),
      fc.array(step, { minLength: 4, maxLength: 12, size: 'max' }),
      fc.nat(4),
      async (write, steps, expired) => {
        const table = new Audited({ ...DEBEZIUM, write });
        await table.send([event('c', 9, 'first', 1)]);
        let [sent, lsn] = [[], 100];
        for (const [index, { what, id, v, endsBatch }] of steps.entries()) {
          if (what === 'new log') [sent, lsn] = [[], lsn >> 1];
          else if (what === 'repeat')
            for (const each of sent.slice(-3).slice(0, id + 1)) table.produce(...each);
          else {
            const change = event(what, what === 't' ? undefined : id, v, ++lsn, { ts_ms: 1000 + index });
            sent.push([what === 'd' ? [change, tombstone(id)] : [change], id % 2]);
            table.produce(...sent.at(-1));
          }
          if (endsBatch) await table.send([]);
        }
        await table.send([]);
        expect((await table.audit()).faults).toEqual([]);
        await table.vacuum('main');
        table.log(0).deleteBefore(BigInt(Math.min(expired, Number(table.log(0).offset('high-watermark')))));
        expect((await table.audit()).faults).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 15, numRuns: 15 });
  });
});
