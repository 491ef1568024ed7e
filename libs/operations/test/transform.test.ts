import { describe, expect, it } from 'vitest';
import { gate } from '../../../services/ingester/test/world.ts';
import { moduleOf, Reshaper } from './reshaper.ts';
import { span } from './workshop.ts';

const fn = (body) => moduleOf(`export default ${body}`);
const transforming = (body, more = {}) => new Reshaper({ transform: fn(body), ...more });
const PLACED = '_kafka_offset _kafka_item id';

describe('a transform', () => {
  it('gives no row, one or several, and a dead letter for a throw', async () => {
    const world = transforming(`async ({ value: { n } }) => {
      if (n === 'throw') throw new RangeError('too far');
      if (n === 'forget') return;
      return n === 0 ? null : n === 1 ? { id: 1 } : [{ id: 2 }, 'text', { id: 3 }];
    }`);
    await world.send(...[0, 1, 2, 'throw', 'forget'].map((n) => ({ n })), 'not json', null);
    expect(await world.read(PLACED)).toEqual(['1 0 1', '2 0 2', '2 2 3']);
    expect(await world.letters()).toEqual([
      '2 1 type_mismatch',
      '3 null transform_failed',
      '4 null transform_failed',
      '5 null invalid_json',
    ]);
    expect(await world.letters('error')).toContain('The transform threw RangeError: too far');
    expect(await world.verify()).toMatchObject({
      result: 'ok',
      filtered: 1,
      tombstones: 1,
      notChecked: [{ kind: 'transformed' }],
    });
  });

  it('gets the whole record, and keeps every digit', async () => {
    const world = transforming(
      `({ value, key, headers, topic, partition, offset, timestamp }) => ({
      ...value, next: value.big + 1n, half: value.exact / 2, at: new Date(0), bytes: Buffer.from('hi'), nan: NaN,
      about: [key.k, headers.h, topic, partition, offset, typeof timestamp, typeof value.small].join(),
    })`,
      {
        table: {
          columns: {
            big: 'long',
            next: 'long',
            exact: 'decimal(30,20)',
            half: 'double',
            at: 'timestamp',
            bytes: 'binary',
            nan: 'double',
            about: 'string',
            text: 'string',
            small: 'long',
          },
        },
      },
    );
    const value =
      '{"big":9007199254740993,"exact":1.00000000000000000001,"text":" 9007199254740993","small":9007199254740991}';
    await world.send({ record: { value, key: { k: 'K' }, headers: { h: 'H' } } });
    expect(await world.read('big next exact half bytes nan text about _rescued')).toEqual([
      '9007199254740993 9007199254740994 1.00000000000000000001 0.5 hi NaN  9007199254740993 K,H,events,0,0,number,number null',
    ]);
  });

  it('reads raw messages', async () => {
    const world = transforming(
      "({ value }) => value.toString().split(',').map((id) => ({ id: Number(id) }))",
      { source: { format: 'raw' } },
    );
    await world.send('1,2');
    expect([await world.columns(), await world.ids()]).toEqual([['id'], [1, 2]]);
  });

  it('is called once for a record, however many passes find the columns', async () => {
    const transform = moduleOf('let calls = 0; export default () => ({ id: ++calls, [`c${calls}`]: 1 })');
    const world = new Reshaper({ transform });
    await world.send({}, {}, {});
    expect(await world.ids()).toEqual([1, 2, 3]);
  });

  it('sees dropped fields, which neither its rows nor its errors keep', async () => {
    const world = transforming(
      `({ value }) => { if (!value.id) throw new Error(value.email); return { ...value, size: value.email.length } }`,
      { drop: 'email' },
    );
    await world.send({ id: 1, email: 'secret' }, { email: 'secret' });
    expect([await world.columns(), await world.read('size')]).toEqual([['id', 'size'], ['6']]);
    expect(String(await world.letters('value error'))).not.toContain('secret');
  });

  it.each([
    ['export default {', /cannot load .*shape.mjs: Unexpected end of input/],
    ['export const shape = () => null', /its default export is not a function/],
    ["import 'no-such-package'", /Cannot find package 'no-such-package'/],
    ['process.exit(0)', /ended its thread/],
  ])('that is %j is a mistake in the config', (text, message) => {
    const failure = { kind: 'usage', code: 'bad_transform', message: expect.stringMatching(message) };
    expect(() => new Reshaper({ transform: moduleOf(text) }).start()).toThrow(
      expect.objectContaining(failure),
    );
  });

  it.each([
    ['transform_exited', 'process.exit(1)'],
    ['transform_memory', 'for (const all = []; ; ) all.push(Buffer.alloc(1 << 20, 1))'],
    ['transform_memory', 'for (const all = []; ; ) all.push({ n: all.length })'],
  ])('stops with %s at the record for which it runs %s', async (code, statement) => {
    const world = transforming(`({ value }) => { if (value.id === 3) { ${statement} } return value }`);
    await expect(world.send({ id: 1 }, { id: 2 }, { id: 3 }, { id: 4 })).rejects.toMatchObject({
      kind: 'stop',
      code,
      message: expect.stringContaining('events:0 offset 2'),
    });
    expect([await world.ids(), await world.deadOffsets()]).toEqual([[1, 2], []]);
  });

  it('makes a dead letter of several rows that would share the Kafka key', async () => {
    const world = transforming('({ value }) => value.rows', { write: { mode: 'upsert' } });
    const record = (key, ...rows) => ({ record: { key, value: { rows } } });
    await world.send(record('a', { id: 1 }), record('a', { id: 2 }), record('b', { id: 3 }, { id: 4 }));
    expect([await world.ids(), await world.deadOffsets(), await world.findings()]).toEqual([
      [2],
      [2],
      ['?transformed'],
    ]);
  });

  describe('that changes the key of an upsert', () => {
    const LOWER = '({ value }) => ({ id: value.id.toLowerCase(), n: value.n })';
    const write = { mode: 'upsert', key: ['id'] };
    const put = (id) => ({ record: { key: JSON.stringify({ id }), value: { id, n: 1 } } });
    const tombstone = (id) => ({ record: { key: JSON.stringify({ id }), value: null } });

    it('stops at a tombstone, which would miss its row, until the key is computed from the Kafka key', async () => {
      const world = transforming(LOWER, { write });
      await world.send(put('A'), put('B'));
      await expect(world.send(tombstone('A'))).rejects.toMatchObject({
        code: 'transformed_key',
        message: expect.stringContaining('offset 2'),
      });
      await world.catchUp({ table: { columns: { id: { type: 'string', from: 'lower($key.id)' } } } });
      expect(await world.read('id n')).toEqual(['b 1']);
    });

    it('deletes by the Kafka key where that is the key', async () => {
      const world = transforming(LOWER, { write: { mode: 'upsert' } });
      await world.send(put('A'), put('B'), tombstone('A'));
      expect(await world.read('id')).toEqual(['B']);
    });
  });
});

describe('a transform that is not deterministic', () => {
  const RANDOM = `() => {
    const call = Math.random().toString();
    const size = Math.floor(Math.random() * 4);
    return Array.from({ length: size }, (_, id) => ({ id, call, size }));
  }`;

  it('leaves the rows of one call for each record, when two processes write the same batch', async () => {
    const world = transforming(RANDOM);
    await world.catchUp();
    world.produce(...span(0, 199).map(() => ({})));
    // The first attempt's upload lands only after the second attempt has committed.
    const held = gate();
    const put = async (real, ...args) => {
      await held.pass();
      return real(...args);
    };
    const frozen = world.start({}, { store: { put } });
    await held.reached;
    await world.catchUp();
    const rows = await world.read('_kafka_offset call size');
    held.open();
    await frozen.stop();
    const names = await world.keys('part-');
    expect([names.length, new Set(names.map((name) => name.split('-')[1])).size]).toEqual([2, 1]);
    expect(await world.read('_kafka_offset call size')).toEqual(rows);
    for (const row of rows) expect(rows.filter((other) => other === row)).toHaveLength(Number(row.at(-1)));
  });

  it('passes an audit, which still finds rows that are lost or repeated', async () => {
    for (const [finding, harm] of [
      ['missing', 'lose'],
      ['repeated', 'repeatFiles'],
    ]) {
      const world = transforming(RANDOM);
      await world.send(...span(0, 199).map(() => ({})));
      expect(await world.findings()).toEqual(['?transformed']);
      await world.erase('_kafka_offset < 50');
      expect(await world.findings()).toEqual(['?transformed', '?deleted']);
      await world[harm]();
      expect((await world.verify()).faults).toMatchObject([{ kind: finding }]);
    }
  });

  it('replays the very row that was rejected beside its siblings', async () => {
    const world = transforming('() => [1, 2, 3].sort(() => Math.random() - 0.5).map((id) => ({ id }))', {
      checks: { odd: 'id <> 2' },
    });
    await world.send(...span(0, 19).map(() => ({})));
    expect(await world.replay({ checks: undefined })).toMatchObject({ recovered: 20 });
    expect(await world.ids()).toEqual([1, 2, 3].flatMap((id) => new Array(20).fill(id)));
    expect(await world.findings()).toEqual(['?transformed']);
  });

  it('under drop, replays such a row only if it comes again', async () => {
    const transform = (id) => fn(`({ value }) => [{ id: 1 }, { id: ${id}, email: value.email }]`);
    const table = { columns: { id: 'long', size: { type: 'int', from: 'length(email)' } } };
    const world = new Reshaper({ transform: transform(2), drop: 'email', table, checks: { odd: 'id <> 2' } });
    await world.send({ email: 'abc' });
    expect(await world.replay({ transform: transform(1) })).toMatchObject({
      recovered: 0,
      failing: { items_changed: 1 },
    });
    expect(await world.replay({ checks: undefined })).toMatchObject({ recovered: 1 });
    expect(await world.read('id size')).toEqual(['1 null', '2 3']);
  });
});

it('a replay and a rebuild call the mended function', async () => {
  const world = transforming('({ value: { id } }) => (id === 1 ? id.a.b : { id: -id })', {
    checks: { small: 'id > -3' },
  });
  await world.send({ id: 1 }, { id: 2 }, { id: 3 });
  const transform = fn('({ value }) => value');
  expect(await world.replay({ transform })).toMatchObject({ recovered: 2 });
  expect(await world.ids()).toEqual([-2, 1, 3]);
  await world.rebuild({ transform });
  expect([await world.ids(), await world.findings({ transform })]).toEqual([[1, 2, 3], ['?transformed']]);
});
