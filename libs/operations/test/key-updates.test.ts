import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { briskClock } from '../../../services/ingester/test/world.ts';
import { DEBEZIUM, event, Replica, tombstone } from './replica.ts';

const UNSENT = '__debezium_unavailable_value';

/** Debezium's three records for an update of the primary key that leaves `v` alone. */
function move(from, to, lsn) {
  const headers = { '__debezium.newkey': `{"id":${to}}` };
  return [
    { ...event('d', from, null, lsn), headers },
    { ...tombstone(from), headers },
    { ...event('c', to, UNSENT, lsn), headers: { '__debezium.oldkey': `{"id":${from}}` } },
  ];
}

/** Each turn says which of three partitions gets records next, how many, and whether a batch ends there. */
async function readInTurns(table, records, turns) {
  const queues = [0, 1, 2].map((partition) => records.filter(({ id }) => id % 3 === partition));
  for (const turn of turns) {
    const batch = queues[turn % 3].splice(0, 1 + (turn >> 1));
    if (batch.length > 0) table.produce(batch, turn % 3);
    const isLast = queues.every((queue) => queue.length === 0);
    if (isLast || (batch.length > 0 && turn % 4 > 0)) await table.catchUp(table.settings);
    if (isLast) break;
  }
}

describe('an update of the primary key', () => {
  const step = fc.record({
    op: fc.constantFrom('move', 'move', 'move', 'touch', 'set', 'set', 'clear', 'delete', 'repeat', 'repeat'),
    id: fc.nat(4),
    to: fc.nat(4),
  });

  it('carries large values over, whatever the connector repeats and in whatever order the partitions are read', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(step, { minLength: 12, maxLength: 24 }),
        fc.infiniteStream(fc.nat(11)),
        async (steps, turns) => {
          const source = new Map([0, 1].map((id) => [id, `first${id}`]));
          const records = [...source].map(([id, v]) => event('c', id, v, id + 1));
          for (const [index, { op, id, to }] of steps.entries()) {
            const lsn = 10 + index;
            if (op === 'repeat') {
              records.push(...[...new Set(records)].slice(-1 - 2 * id - to));
            } else if (!source.has(id)) {
              if (op !== 'set') continue;
              records.push(event('c', id, `v${lsn}`, lsn));
              source.set(id, `v${lsn}`);
            } else if (op === 'move' && !source.has(to)) {
              records.push(...move(id, to, lsn));
              source.set(to, source.get(id)).delete(id);
            } else if (op === 'delete') {
              records.push(event('d', id, null, lsn), tombstone(id));
              source.delete(id);
            } else {
              const v = { set: `v${lsn}`, clear: null }[op];
              records.push(event('u', id, v === undefined ? UNSENT : v, lsn));
              if (v !== undefined) source.set(id, v);
            }
          }
          const table = new Replica(DEBEZIUM, 3);
          await readInTurns(table, records, turns);
          expect(await table.rows()).toEqual([...source].map(([id, v]) => `${id}=${v}`).sort());
          expect((await table.state()).debts).toEqual([]);
        },
      ),
      { seed: 15, numRuns: 40 },
    ));

  it.each([1, 2])(
    'takes nothing from a truncated row that had the new key, in %i batches',
    async (batches) => {
      const table = new Replica(DEBEZIUM);
      const [removal, gone, arrival] = move(1, 2, 20);
      table.produce([event('c', 2, 'truncated', 5)], 1);
      if (batches === 2) await table.catchUp(table.settings);
      await table.send([arrival], 1);
      await table.send([event('t', undefined, null, 8), event('c', 1, 'large', 10), removal, gone]);
      expect(await table.rows()).toEqual(['2=large']);
    },
  );

  it("lets go of the old row's values after an hour, with no further event", async () => {
    const table = new Replica(DEBEZIUM);
    await table.send([event('c', 1, 'large', 10)]);
    await table.send(move(1, 2, 20));
    expect((await table.state()).moveFiles).toHaveLength(1);
    const clock = { ...briskClock, nowMs: () => Date.now() + 2 * 3_600_000 };
    await table.catchUp(table.settings, { env: { clock } });
    expect([(await table.state()).moveFiles, await table.rows()]).toEqual([[], ['2=large']]);
  });

  it('gives nothing to a later row, though its insert was repeated before its delete came', async () => {
    const table = new Replica(DEBEZIUM);
    const [removal, gone, arrival] = move(1, 2, 20);
    for (const record of [arrival, arrival, event('u', 2, 'later', 30)]) await table.send([record], 1);
    await table.send([event('c', 1, 'large', 10), removal, gone]);
    expect(await table.rows()).toEqual(['2=later']);
  });

  it('is the same if the connector repeats it', async () => {
    const table = new Replica(DEBEZIUM);
    const [removal, gone, arrival] = move(1, 2, 20);
    await table.send([event('c', 1, 'large', 10), removal, gone]);
    await table.send([removal, gone]);
    await table.send([arrival], 1);
    await table.send([arrival], 1);
    expect(await table.rows()).toEqual(['2=large']);
  });
});

describe('a write.key that is not the primary key', () => {
  const settings = { ...DEBEZIUM, write: { key: 'v' } };
  const update = (id, from, to, lsn) => {
    const record = event('u', id, to, lsn);
    return { ...record, value: { ...record.value, before: from && { id, v: from } } };
  };
  const first = [event('c', 1, 'a', 1), event('c', 2, 'x', 2)];

  it.each([
    ['by the row before', [update(1, 'a', 'b', 10)], ['1=b', '2=x']],
    ['by the primary key', [update(1, null, 'b', 10), update(1, null, 'c', 11)], ['1=c', '2=x']],
    ['and back again', [update(1, null, 'b', 10), update(1, null, 'a', 11)], ['1=a', '2=x']],
    [
      'when another row takes its place',
      [update(1, null, 'b', 10), update(2, null, 'a', 11)],
      ['1=b', '2=a'],
    ],
    ...[true, false].flatMap((hasBefore) => {
      const swap = [update(1, hasBefore ? 'a' : null, 'x', 10), update(2, hasBefore ? 'x' : null, 'a', 11)];
      return [swap, swap.toReversed()].map((records) => [
        'through a swap, in either order',
        records,
        ['1=x', '2=a'],
      ]);
    }),
    [
      'when the connector repeats',
      [update(1, null, 'b', 10), first[0], update(1, null, 'b', 10)],
      ['1=b', '2=x'],
    ],
    [
      'and a delete that lacks it',
      [event('d', 1, null, 10), tombstone(1), event('d', 2, '', 11), tombstone(2)],
      [],
    ],
    ['and a tombstone whose delete was compacted away', [tombstone(1)], ['2=x']],
    ['and such a tombstone of a row whose place is taken', [update(2, null, 'a', 11), tombstone(1)], ['2=a']],
  ])('follows its row %s', async (_, records, rows) => {
    for (const batches of [
      [[...first, ...records]],
      [first, records],
      [first, ...records.map((each) => [each])],
    ]) {
      const table = new Replica(settings);
      for (const batch of batches) await table.send(batch);
      expect([await table.rows(), await table.deadOffsets()]).toEqual([rows, []]);
    }
  });

  const step = fc.record({
    op: fc.constantFrom('put', 'put', 'put', 'move', 'delete', 'repeat'),
    id: fc.nat(3),
    to: fc.nat(3),
    v: fc.constantFrom('a', 'b', 'c', 'd'),
  });

  /** The records of these steps, less those that a unique `v` forbids, and the rows that they leave. */
  function historyOf(steps, isFull) {
    const source = new Map(['a', 'b'].entries());
    const sent = [];
    const records = [...source].map(([id, v]) => event('r', id, v, 5));
    for (const [index, { op, id, to, v }] of steps.entries()) {
      const [lsn, old, next] = [10 + index, source.get(id), []];
      const isFree = v === old || ![...source.values()].includes(v);
      if (op === 'repeat') records.push(...sent.slice(to).flat());
      if (op === 'put' && isFree) {
        next.push(old ? update(id, isFull ? old : null, v, lsn) : event('c', id, v, lsn));
        source.set(id, v);
      } else if (old && (op === 'delete' || (op === 'move' && !source.has(to)))) {
        const [removal, gone, arrival] = move(id, to, lsn);
        const { value } = event('d', id, isFull ? old : null, lsn);
        source.delete(id);
        if (op === 'delete') next.push({ id, value }, tombstone(id));
        else next.push({ ...removal, value }, gone, { ...arrival, ...event('c', to, old, lsn) });
        if (op === 'move') source.set(to, old);
      }
      if (next.length > 0) sent.push(next);
      records.push(...next);
    }
    return { records, rows: [...source].map(([id, v]) => `${id}=${v}`).sort() };
  }

  it('equals its source, whatever the connector repeats and in whatever order the partitions are read', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(step, { minLength: 12, maxLength: 30 }),
        fc.boolean(),
        fc.infiniteStream(fc.nat(23)),
        async (steps, isFull, turns) => {
          const { records, rows } = historyOf(steps, isFull);
          const table = new Replica(settings, 3);
          await readInTurns(table, records, turns);
          expect(await table.rows()).toEqual(rows);
        },
      ),
      { seed: 15, numRuns: 40 },
    ));

  it('does not bring back a former key from a dead letter', async () => {
    const table = new Replica({ ...settings, checks: { ok: "v <> 'bad'" } });
    await table.send([...first, update(1, null, 'bad', 10), update(1, null, 'c', 11)]);
    await table.replay({ ...table.settings, checks: undefined });
    expect(await table.rows()).toEqual(['1=c', '2=x']);
  });

  it.each([
    ['is another column', 'v', { id: 2 }],
    ['is a part of it', 'id', { id: 1, n: 2 }],
  ])('stops at a new primary key that lacks a large value, if write.key %s', async (_, key, primaryKey) => {
    const table = new Replica({ ...DEBEZIUM, write: { key } });
    const { value } = event('c', 1, 'a', 10);
    const after = { ...value.after, n: 2, ...primaryKey, notes: UNSENT };
    const headers = { '__debezium.oldkey': '{"id":1,"n":1}' };
    table
      .log(0)
      .append([{ key: JSON.stringify(primaryKey), value: JSON.stringify({ ...value, after }), headers }]);
    await expect(table.catchUp(table.settings)).rejects.toMatchObject({ code: 'key_changed' });
  });

  it('stops where several rows have the primary key of one that has gone', async () => {
    const table = new Replica(settings);
    await table.send([event('c', 1, 'a', 1), event('c', 1, 'b', 2)]);
    await expect(table.send([event('d', 1, null, 3)])).rejects.toMatchObject({ code: 'key_changed' });
  });

  it('leaves alone the rows that merely share a Kafka key', async () => {
    const table = new Replica(settings);
    await table.send([event('c', 1, 'a', 1), event('c', 1, 'b', 2), update(1, null, 'b', 3)]);
    expect(await table.rows()).toEqual(['1=a', '1=b']);
  });

  it('stops if the table lacks the columns to find the old row', async () => {
    const table = new Replica({ ...settings, table: { columns: { v: 'string' } } });
    await table.send([...first, update(1, null, 'a', 5)]);
    await expect(table.send([update(1, null, 'b', 10)])).rejects.toMatchObject({ code: 'key_changed' });
  });
});
