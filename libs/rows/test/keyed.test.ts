import { describe, expect, it } from 'vitest';
import { encodeRecords } from '../src/batch/encode-records.ts';
import { outOfTurn, planRows } from '../src/plan/planner.ts';
import { batchOf, changesIn, pipeline, planFor, run, TestRecord } from './harness.ts';

const columns = { id: 'long', name: 'string not null', v: 'int' };
const upsert = (write = {}, table = {}) =>
  planFor({ columns, write: { mode: 'upsert', key: ['id'], ...write }, ...table });
const keyed = (key, value) => new TestRecord(value, { key });
const codes = ({ dead }) => dead.map((letter) => letter.error_code);

describe('a keyed batch', () => {
  it('writes the first row of a key under dedupe, and skips tombstones', async () => {
    const result = await run(upsert({ mode: 'dedupe' }), [
      { id: 1, name: 'a' },
      { id: 1, name: 'b' },
      keyed('1', null),
      { name: 'c' },
    ]);
    expect(result.rows).toMatchObject([{ name: 'a' }]);
    expect(changesIn(result)).toEqual(['put 1', 'put 1']);
    expect(result.counts).toMatchObject({ rows: 2, tombstones: 1, deadLettersByCode: { null_key: 1 } });
  });

  it('writes the newest row of each key, over many chunks', async () => {
    const records = Array.from({ length: 10_000 }, (_, i) => ({
      id: i % 4999,
      name: `n${i}`,
      v: (i * 7919) % 13,
    }));
    const newest = new Map();
    for (const record of records) if (!(newest.get(record.id)?.v > record.v)) newest.set(record.id, record);
    const { rows } = await run(upsert({ orderBy: ['v'] }), records);
    expect(rows.map((row) => row.name).sort()).toEqual([...newest.values()].map((row) => row.name).sort());
  });

  it('deletes with only a key, whatever the other columns, checks and filter need', async () => {
    const plan = upsert(
      { orderBy: ['v'], deleteWhen: "op = 'd'" },
      { checks: { big: 'v > 1' }, filter: "name <> 'x'" },
    );
    const result = await run(plan, [
      { id: 1, name: 'a', v: 5 },
      { id: 1, op: 'd', v: 6 },
      { id: 2, op: 'd' },
      keyed({ id: 3 }, null),
      { id: 4, op: 'd', name: 'b', v: 2 },
      { id: 5, op: 'd', name: 'x', v: 2 },
      { op: 'd', name: 'y' },
      { id: 6, name: 'z', v: 1 },
      keyed(null, null),
      { id: 3, name: 'c', v: 2 },
    ]);
    expect(changesIn(result)).toEqual([
      'put 1 5',
      'delete 1 6',
      'tombstone 2 null',
      'tombstone 3 null',
      'delete 4 2',
      'put 3 2',
    ]);
    expect(result.rows).toMatchObject([{ id: 3, _rescued: null }]);
    expect(codes(result)).toEqual(['null_key', 'check_failed', 'null_key']);
    expect(result.counts).toMatchObject({ rows: 6, filtered: 1, tombstones: 0 });
  });

  it('holds a tombstone only to the conditions of the filter that read no message', async () => {
    const plan = upsert({}, { filter: "name is not null and $key.tenant = 'a'" });
    const result = await run(plan, [
      keyed({ id: 1, tenant: 'a' }, null),
      keyed({ id: 2, tenant: 'b' }, null),
    ]);
    expect(changesIn(result)).toEqual(['tombstone 1']);
  });

  it.each([
    [{ id: 'long' }, ['id'], '7', '7'],
    [{ id: 'string' }, ['id'], 'user-7', 'user-7'],
    [{ id: 'string' }, ['id'], '"user-7"', 'user-7'],
    [{ id: 'string' }, ['id'], '1.50', '1.50'],
    [{ id: { type: 'string', from: '$key' } }, ['id'], '"q"', '"q"'],
    [{ id: { type: 'string', from: 'lower(email)' } }, ['id'], 'A@B', 'a@b'],
    [{ id: { type: 'long', from: 'order.no' } }, ['id'], { no: 7 }, '7'],
    [{ a: 'int', b: 'date' }, ['a', 'b'], { B: '1970-01-03', a: 1 }, '1 2'],
    [{ user: 'struct<id: long, n: int>' }, ['user.id'], { user: { id: 7 } }, '7'],
    [{ user: 'struct<id: long, n: int>' }, ['user.id'], { id: 7 }, '7'],
  ])("finds a tombstone's key for %j", async (columns, key, kafkaKey, expected) => {
    expect(changesIn(await run(upsert({ key }, { columns }), [keyed(kafkaKey, null)]))).toEqual([
      `tombstone ${expected}`,
    ]);
  });

  it('refuses a nested key whose struct is null', async () => {
    const plan = upsert({ key: ['user.id'] }, { columns: { user: 'struct<id: long not null>' } });
    const result = await run(plan, [{ user: { id: 1 } }, {}]);
    expect([changesIn(result), codes(result)]).toEqual([['put 1'], ['null_key']]);
  });

  it('refuses an empty key only in a partition column', async () => {
    const table = { columns: { id: 'string', shop: 'string' }, partitionBy: ['shop'] };
    const result = await run(upsert({ key: ['id', 'shop'] }, table), [
      { id: 'a', shop: '' },
      { id: '', shop: 'b' },
    ]);
    expect([result.counts.rows, codes(result)]).toEqual([1, ['null_key']]);
  });

  it('ranks records that come out of turn by their offsets', async () => {
    const result = await run(outOfTurn(upsert()), [{ id: 1, name: 'a' }, keyed('1', null)], 8n);
    expect(changesIn(result)).toEqual(['put 1 t 3 8', 'tombstone 1 t 3 9']);
  });
});

describe('the key', () => {
  const byKafkaKey = { write: { mode: 'upsert' } };

  it('is inferred with the other columns', async () => {
    const plan = planFor({ write: { mode: 'upsert', key: ['id'], orderBy: ['v'], deleteWhen: 'gone' } });
    const result = await run(plan, [
      { id: 1, v: 2 },
      { id: 1, v: 1 },
      { v: 3 },
      keyed('2', null),
      { id: 3, v: 1, gone: true },
    ]);
    expect(changesIn(result)).toEqual(['put 1 2', 'put 1 1', 'tombstone 2 null', 'delete 3 1']);
    expect(result.rows).toMatchObject([{ id: 1, v: 2 }]);
    expect((await run(plan, [keyed('2', null), '{'])).counts).toMatchObject({
      tombstones: 1,
      deadLetters: 1,
    });
  });

  it("defaults to the commonest Kafka key's fields, which the table then remembers", async () => {
    const first = await run(planFor(byKafkaKey), [
      keyed({ stray: 1 }, { n: 0 }),
      keyed({ shop: 'a', id: 1 }, { id: 1, n: 1 }),
      keyed({ id: 2, shop: 'a' }, { n: 2 }),
      { n: 3 },
    ]);
    expect(first.rows).toMatchObject([
      { shop: 'a', id: 1, _rescued: null },
      { shop: 'a', id: 2 },
    ]);
    expect(codes(first)).toEqual(['key_mismatch', 'null_key']);
    const plan = planRows(pipeline(byKafkaKey), first.schemaChange);
    const second = await run(plan, [keyed({ id: 1 }, { n: 4 }), keyed({ id: 1, shop: 'a' }, null)]);
    expect([changesIn(second), codes(second), second.passes]).toEqual([['tombstone a 1'], ['null_key'], 1]);
  });

  it('is kept in _kafka_key when the Kafka key has no fields', async () => {
    const result = await run(planFor({ ...byKafkaKey, columns: { n: 'int' } }), [
      keyed('a', { n: 1 }),
      keyed('b', null),
    ]);
    expect(result.rows).toMatchObject([{ _kafka_key: 'a', n: 1 }]);
    expect(changesIn(result)).toEqual(['put a', 'tombstone b']);
  });

  it.each([
    [{ write: { mode: 'dedupe', key: ['idd'] } }, /write.key names idd, which is not a column; .* id/],
    [{ write: { mode: 'upsert', key: ['id'], orderBy: ['at'] } }, /write.orderBy names at, which/],
    [{ write: { mode: 'upsert', key: ['u.x'] }, columns: { u: 'struct<id: int>' } }, /names u.x, which/],
    [{ write: { mode: 'upsert', key: ['id'] }, columns: { id: 'double' } }, /id cannot be part of the key/],
    [{ ...byKafkaKey, columns: { id: 'int' } }, /Kafka key is the key, and it needs no, which/],
  ])('stops the pipeline when it is no fit column: %j', (settings, message) => {
    expect(() => encodeRecords(planFor(settings), batchOf([keyed({ no: 1 }, { id: 1 })]))).toThrow(message);
  });

  it('must be named when records have no Kafka key', () => {
    expect(() => encodeRecords(planFor(byKafkaKey), batchOf([{ id: 1 }]))).toThrow(/have no Kafka key/);
  });
});
