import { silentLogger } from '@weir/runtime';
import { alterColumns, PipelineTable, settleSourceChange } from '@weir/sink';
import { describe, expect, it, vi } from 'vitest';
import { countStaleKeys } from '../src/dead-letters/stale-keys.ts';
import { pipelineStatus } from '../src/status.ts';
import { DEBEZIUM, event, Replica } from './replica.ts';

vi.setConfig({ testTimeout: 8000 });

const UNCHANGED = '__debezium_unavailable_value';
const retry = { retries: 5, minWaitMs: 1, maxWaitMs: 5 };

const structOf = (row) => ({
  type: 'struct',
  fields: Object.entries(row).map(([field, value]) => ({
    field,
    type: typeof value === 'number' ? 'int32' : 'string',
  })),
});
const wrapped = (row, payload = row) => JSON.stringify({ schema: structOf(row), payload });

/** With a schema, whose columns are the row's. The key is the first `keyColumns` of them. */
function change(op, lsn, row, { keyColumns = 1, source = {} } = {}) {
  const { value } = event(op, 0, 0, lsn, source);
  const schema = {
    type: 'struct',
    fields: ['before', 'after'].map((field) => ({ ...structOf(row), field })),
  };
  const payload = { ...value, before: op === 'd' ? row : null, after: op === 'd' ? null : row };
  const key = Object.fromEntries(Object.entries(row).slice(0, keyColumns));
  return { key: keyColumns > 0 ? wrapped(key) : undefined, value: JSON.stringify({ schema, payload }) };
}

class Source extends Replica {
  produce(records, partition = 0) {
    this.log(partition).append(records);
  }

  /** Every column that is not Weir's own, and `_rescued` where it holds something. */
  async all() {
    const { fields } = await this.open().load();
    const names = fields.map(({ name }) => name).filter((name) => !name.startsWith('_'));
    expect((await this.rows(['_rescued'])).filter((text) => text.includes('{'))).toEqual([]);
    return [names.join('='), ...(await this.rows(names))];
  }

  /** As `weir table alter` does. */
  async alter(alteration) {
    const { clock, random } = this.env();
    const alter = (wanted) => alterColumns(this.open(), wanted, { clock, random, retry });
    return (
      (await settleSourceChange(await this.open().load(), undefined, alteration, alter)) ?? alter(alteration)
    );
  }

  status() {
    return pipelineStatus({ pipeline: 'main', tables: this.tables, source: undefined, cluster: undefined });
  }
}

const stop = (code, hint) => ({ code, hint: expect.stringContaining(hint) });

describe('a renamed column', () => {
  const older = [change('c', 1, { id: 1, a: 'x', z: 1 }), change('c', 2, { id: 2, a: 'y', z: 2 })];
  const newer = [change('c', 5, { no: 3, b: 'new', z: 3 })];

  it("of the key moves rows to other partitions, and a snapshot's row that comes late undoes nothing", async () => {
    const source = new Source(DEBEZIUM);
    await source.send([change('d', 5, { no: 1, z: 0 }), change('u', 6, { no: 2, z: 6 })], 1);
    await source.send([1, 2, 3].map((id) => change('r', 4, { id, z: 4 })));
    expect(await source.all()).toEqual(['no=z', '2=6', '3=4']);
  });

  it('of the key waits for every partition, so that no update overtakes the large value that it lacks', async () => {
    const source = new Source(DEBEZIUM);
    await source.send(older);
    source.produce([change('u', 6, { no: 1, a: UNCHANGED, z: 6 })], 0);
    source.produce(
      [3, 4].map((lsn) => change('u', lsn, { id: 1, a: `large ${lsn}`, z: lsn })),
      1,
    );
    await source.catchUp({ ...source.settings, flush: { maxRecords: 1 } });
    expect(await source.all()).toEqual(['no=a=z', '1=large 4=6', '2=y=2']);
  });

  it.each([
    ['delete', [0, 1]],
    ['insert', [1, 0]],
  ])('keeps a large value that is on its way to a new key, with the %s first', async (_, order) => {
    const halves = [
      { ...change('d', 3, { id: 1, a: null, z: 0 }), headers: { '__debezium.newkey': '{"id":9}' } },
      { ...change('c', 3, { id: 9, a: UNCHANGED, z: 1 }), headers: { '__debezium.oldkey': '{"id":1}' } },
    ];
    const source = new Source(DEBEZIUM, 3);
    await source.send(older);
    await source.send([halves[order[0]]], order[0]);
    await source.send(newer, 2);
    await source.send([change('u', 6, { no: 3, c: 'new', z: 3 })], 2);
    await source.send([halves[order[1]]], order[1]);
    expect(await source.all()).toEqual(['no=c=z', '2=y=2', '3=new=3', '9=x=1']);
  });

  it.each([
    ['in order', [older, newer]],
    ['with the newer events first', [newer, older]],
    ['with a partition behind', [[older[0]], newer, [older[1]]]],
  ])('is followed where its place shows it, %s', async (_, batches) => {
    const source = new Source(DEBEZIUM, 3);
    for (const [partition, batch] of batches.entries()) await source.send(batch, partition);
    expect(await source.all()).toEqual(['no=b=z', '1=x=1', '2=y=2', '3=new=3']);
    expect(await source.verify(source.settings)).toMatchObject({ result: 'ok' });
  });

  it('is shown by a value that an update left out, which it keeps', async () => {
    const source = new Source(DEBEZIUM);
    await source.send([change('c', 1, { id: 1, a: 'large' }), change('u', 2, { id: 1, b: UNCHANGED })]);
    expect(await source.all()).toEqual(['id=b', '1=large']);
  });

  it('leaves its name to a new column', async () => {
    const source = new Source(DEBEZIUM);
    await source.send([
      change('c', 1, { id: 1, a: 'x', z: 1 }),
      change('c', 5, { id: 3, old: 'o', z: 3, a: 7 }),
    ]);
    await source.send([change('c', 2, { id: 2, a: 'y', z: 2 })], 1);
    expect(await source.all()).toEqual(['id=old=z=a', '1=x=1=null', '2=y=2=null', '3=o=3=7']);
  });

  it.each([
    [{ renames: [{ path: ['a'], name: 'b' }] }, ['id=b', '1=x', '2=y', '3=new']],
    [{ drops: [['a']] }, ['id=b', '1=null', '2=null', '3=new']],
  ])('stops where it may be a drop and an add, until told %j', async (answer, expected) => {
    const [first, late, next] = [
      change('c', 1, { id: 1, a: 'x' }),
      change('c', 2, { id: 2, a: 'y' }),
      change('c', 5, { id: 3, b: 'new' }),
    ];
    for (const batch of [
      [first, next],
      [next, first],
    ]) {
      const source = new Source(DEBEZIUM);
      await expect(source.send(batch)).rejects.toMatchObject(stop('source_columns_changed', '--rename a=b'));
      expect(await source.nextOffset()).toBe(1);
      await source.alter(answer);
      await source.send([late], 1);
      expect(await source.all()).toEqual(expected);
    }
  });

  it('is told from a drop and an add by an event in between, in any partition', async () => {
    const source = new Source({ ...DEBEZIUM, flush: { interval: '1s' } });
    source.produce([change('c', 2, { id: 2 })], 1);
    await source.send([change('c', 1, { id: 1, a: 'x' }), change('c', 3, { id: 3, b: 'y' })]);
    expect(await source.all()).toEqual(['id=b', '1=null', '2=null', '3=y']);
  });

  it('is not told by its place in MySQL, which adds columns anywhere', async () => {
    const source = new Source(DEBEZIUM);
    const at = (pos) => ({ source: { lsn: undefined, file: 'bin.1', pos } });
    const events = [
      change('c', 1, { id: 1, a: 'x', z: 1 }, at(1)),
      change('c', 2, { id: 2, b: 'y', z: 2 }, at(2)),
    ];
    await expect(source.send(events)).rejects.toMatchObject(stop('source_columns_changed', '--drop a'));
  });

  it('may take the place of a dropped one', async () => {
    const source = new Source(DEBEZIUM);
    const events = [change('c', 1, { id: 1, a: 'x', z: 1, b: 8 }), change('c', 2, { id: 2, z: 2, a: 9 })];
    await expect(source.send(events)).rejects.toMatchObject(
      stop('source_columns_changed', '--drop a --rename b=a'),
    );
    await source.alter({ drops: [['a']], renames: [{ path: ['b'], name: 'a' }] });
    await source.catchUp(source.settings);
    expect(await source.all()).toEqual(['id=z=a', '1=1=8', '2=2=9']);
  });

  it('takes the place of a column that was declared ahead of it', async () => {
    const source = new Source({ ...DEBEZIUM, table: { columns: { b: 'string' }, unknownFields: 'add' } });
    await source.send([...older, ...newer]);
    expect(await source.rows(['no', 'b'])).toEqual(['1=x', '2=y', '3=new']);
  });

  it('is left to the operator in a table that is too large', async () => {
    const source = new Source({ ...DEBEZIUM, table: { widenUpTo: '0' } });
    await expect(source.send([...older, ...newer])).rejects.toMatchObject(
      stop('source_columns_changed', '--rename id=no --rename a=b'),
    );
    await source.alter({
      renames: [
        { path: ['id'], name: 'no' },
        { path: ['a'], name: 'b' },
      ],
    });
    await source.catchUp(source.settings);
    expect(await source.all()).toEqual(['no=b=z', '1=x=1', '2=y=2', '3=new=3']);
  });

  it('stops while the config names it', async () => {
    const source = new Source({ ...DEBEZIUM, checks: { known: "a <> 'bad'" } });
    await expect(source.send([older[0], ...newer])).rejects.toThrow('the config names a');
  });
});

describe('a dropped column', () => {
  const [first, late, dropped, again] = [
    change('c', 1, { id: 1, a: 'x' }),
    change('c', 2, { id: 2, a: 'y' }),
    change('c', 5, { id: 3 }),
    change('c', 9, { id: 4, a: 'again' }),
  ];

  it('goes, and older events do not bring it back', async () => {
    const source = new Source(DEBEZIUM);
    await source.send([first, dropped]);
    await source.send([late], 1);
    expect(await source.all()).toEqual(['id', '1', '2', '3']);
    expect(await source.verify(source.settings)).toMatchObject({ result: 'ok' });
  });

  it('stays away if its only events come after later ones that lack it', async () => {
    const source = new Source(DEBEZIUM);
    await source.send([change('c', 1, { id: 1 }), dropped]);
    await source.send([late], 1);
    expect(await source.all()).toEqual(['id', '1', '2', '3']);
  });

  it.each([
    [[[first, dropped, again], [late]]],
    [
      [
        [first, again],
        [late, dropped],
      ],
    ],
    [[[again], [dropped], [first, late]]],
    [[[first, again], [dropped], [late]]],
  ])('has only the newer values once its name is added again, in order %#', async (batches) => {
    const source = new Source(DEBEZIUM, 3);
    for (const [partition, batch] of batches.entries()) await source.send(batch, partition);
    expect(await source.all()).toEqual(['id=a', '1=null', '2=null', '3=null', '4=again']);
  });
});

it('counts the rows from before an added column, until they are sent again', async () => {
  const source = new Source(DEBEZIUM);
  await source.send([
    change('c', 1, { id: 1 }),
    change('c', 2, { id: 2 }),
    change('c', 3, { id: 3, k: null }),
  ]);
  expect((await source.status()).addedColumns).toEqual([{ column: 'k', olderRows: 2 }]);
  await source.send([change('u', 4, { id: 1, k: 'a' }), change('u', 5, { id: 2, k: null })]);
  expect((await source.status()).addedColumns).toEqual([]);
});

describe('a changed primary key', () => {
  it('stops with every partition at the change, and goes on under the new key', async () => {
    const source = new Source(DEBEZIUM);
    const both = { keyColumns: 2 };
    source.produce([change('c', 2, { id: 2, v: 'b' }), change('u', 3, { id: 2, v: 'c' })], 1);
    const events = [change('c', 1, { id: 1, v: 'a' }), change('c', 5, { id: 1, v: 'z' }, both)];
    await expect(source.send(events)).rejects.toMatchObject(stop('primary_key_changed', "--key 'id,v'"));
    await source.alter({ key: ['id', 'v'] });
    await source.send([change('d', 6, { id: 2, v: 'c' }, both)]);
    expect(await source.all()).toEqual(['id=v', '1=a', '1=z']);
    expect(await source.verify(source.settings)).toMatchObject({ result: 'ok', faults: [] });
    await expect(source.alter({ key: ['id'] })).rejects.toThrow('two stored rows');
  });

  it('waits for a partition that is far behind', async () => {
    const source = new Source({ ...DEBEZIUM, flush: { interval: '20ms', maxRecords: 2 } });
    await source.send([change('c', 1, { id: 1, v: 'a' })]);
    for (let id = 2; id < 20; id++) source.produce([change('c', id, { id, v: 'b' })], 1);
    const rekeyed = change('c', 50, { id: 1, v: 'z' }, { keyColumns: 2 });
    await expect(source.send([rekeyed])).rejects.toMatchObject({ code: 'primary_key_changed' });
    expect(await source.nextOffset(1)).toBe(18);
  });

  it('keeps a dropped key column until the table has the new key', async () => {
    const source = new Source(DEBEZIUM);
    await source.send([change('c', 1, { id: 1, code: 'a', v: 1 })]);
    source.produce([change('u', 2, { id: 1, code: 'a', v: 2 })], 1);
    const rekeyed = change('c', 5, { code: 'b', v: 3 });
    await expect(source.send([rekeyed])).rejects.toMatchObject(
      stop('primary_key_changed', '--key code --drop id'),
    );
    await source.alter({ key: ['code'], drops: [['id']] });
    await source.catchUp(source.settings);
    expect(await source.all()).toEqual(['code=v', 'a=2', 'b=3']);
  });

  it('is refused if a stored row has no value for it', async () => {
    const source = new Source(DEBEZIUM);
    await source.send([change('c', 1, { id: 1, v: null })]);
    await expect(source.alter({ key: ['id', 'v'] })).rejects.toThrow('a stored row has no v');
  });

  it('stops once there is none', async () => {
    const source = new Source(DEBEZIUM);
    await source.send([change('c', 1, { id: 1 })]);
    const keyless = change('c', 2, { id: 2 }, { keyColumns: 0 });
    await expect(source.send([keyless])).rejects.toMatchObject(stop('no_key', 'write.key'));
    await source.catchUp({ ...source.settings, write: { mode: 'upsert', key: ['id'] } });
    expect(await source.all()).toEqual(['id', '1', '2']);
  });
});

it('stops before an event that Weir cannot apply, and goes on once it is skipped', async () => {
  const source = new Source(DEBEZIUM);
  const events = [change('c', 1, { id: 1 }), { key: '{"id":1}', value: '{"op":' }, change('c', 2, { id: 2 })];
  await expect(source.send(events)).rejects.toMatchObject(stop('event_not_applied', '--to 0=2'));
  expect([await source.all(), await source.nextOffset()]).toEqual([['id', '1'], 1]);
  await source.reset({ offsets: new Map([[0, 2n]]) });
  await source.catchUp(source.settings);
  expect(await source.all()).toEqual(['id', '1', '2']);
});

it("makes dead letters of the user's own rules, and counts the keys that they leave stale", async () => {
  const source = new Source({
    ...DEBEZIUM,
    table: { columns: { id: 'int', v: 'int' } },
    checks: { small: 'v < 10' },
  });
  const staleKeys = async () => {
    const table = new PipelineTable(source.config(source.settings), source.env(), {
      retry,
      logger: silentLogger,
    });
    await table.refresh();
    return countStaleKeys(table);
  };
  const values = [
    [1, '1'],
    [1, '11'],
    [1, '12'],
    [2, 'text'],
    [3, '13'],
    [4, '14'],
  ];
  await source.send(values.map(([id, v], lsn) => change('u', lsn + 1, { id, v })));
  expect(await staleKeys()).toBe(4);
  await source.send([change('u', 8, { id: 1, v: '2' }), change('d', 9, { id: 3, v: null })]);
  expect(await staleKeys()).toBe(2);
});

it('gives columns to names with spaces and punctuation, in the key too', async () => {
  const row = { 'order no': 1, 'a,b': 'x', a_b: 'y' };
  const records = [change('c', 1, row), change('c', 2, { ...row, 'order no': 2 }), change('d', 3, row)];
  const withoutSchema = (text) => JSON.stringify(JSON.parse(text).payload);
  for (const strip of [(text) => text, withoutSchema]) {
    const source = new Source(DEBEZIUM);
    await source.send(records.map(({ key, value }) => ({ key: strip(key), value: strip(value) })));
    const [names, ...rows] = await source.all();
    expect([names.split('=').sort(), rows]).toEqual([['a_b', 'a_b_2', 'order_no'], ['2=x=y']]);
  }
});

it.each(['connect', 'none'])(
  'reads flattened rows as the envelope would, with envelope: %s',
  async (envelope) => {
    const source = new Source({ source: { envelope }, checks: { short: 'length(big) < 9' } });
    const text =
      envelope === 'connect' ? wrapped : (row, payload = row) => payload && JSON.stringify(payload);
    const put = (id, v, big) => ({ key: text({ id }), value: text({ id, v, big }) });
    const remove = (id) => ({ key: text({ id }), value: text({ id, v: '', big: '' }, null) });
    await source.send([put(1, 'a', 'one'), put(2, 'a', 'two'), put(3, 'a', 'three'), remove(3)]);
    await source.send([put(1, 'b', UNCHANGED), remove(2), put(4, 'b', UNCHANGED)]);
    expect(await source.all()).toEqual(['id=v=big', '1=b=one', '4=b=null']);
    expect(await source.verify(source.settings)).toMatchObject({ result: 'ok' });
  },
);
