import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { event } from './replica.ts';
import { Reshaper } from './reshaper.ts';

const sha = (text) => createHash('sha256').update(text).digest('hex');
const HASHED = { id: 'long', hash: { type: 'string', from: 'sha2(email, 256)' } };

describe('drop', () => {
  it('takes a field out under any spelling, through arrays and through JSON in a string', async () => {
    const world = new Reshaper({ drop: ['email', 'card.number'], table: { columns: { id: 'long' } } });
    await world.send(
      '{"id":1,"EMAIL":"s","email":"s","\\u0065mail":{"a":"s"},"user":{"email":"kept"}}',
      { id: 2, card: [{ number: 's', brand: 'v' }], 'card.number': 's' },
      { id: 3, card: JSON.stringify({ number: 's', brand: 'v' }) },
      { id: 4, card: '{"number":"s' },
    );
    expect(await world.read('id _rescued')).toEqual([
      '1 {"user":{"email":"kept"}}',
      '2 {"card":[{"brand":"v"}]}',
      '3 {"card":"{\\"brand\\":\\"v\\"}"}',
      '4 null',
    ]);
    expect(await world.findings()).toEqual([]);
  });

  it('shows a field to the expressions that name it, and to none that reads what holds it', async () => {
    const from = (text) => ({ type: 'string', from: text });
    const columns = {
      last4: from('right(card.number, 4)'),
      first: from('left(users[0].email, 1)'),
      ofKey: from('left($key.email, 1)'),
      ofHeader: from('left($headers.email, 1)'),
      byName: from("left($headers['email'], 1)"),
      c: from('card'),
      v: from('$value'),
      k: from('$key'),
      h: { type: 'map<string,string>', from: '$headers' },
    };
    const world = new Reshaper({
      drop: ['email', 'card.number', 'users.email'],
      table: { columns },
      filter: "email <> 'no'",
    });
    const value = { email: 'e', card: { number: '41111234', brand: 'v' }, users: [{ email: 'u@' }] };
    await world.send(
      {
        record: { value, key: { email: 'k@', n: 1 }, headers: { Email: 'h@', other: 'o' } },
      },
      { email: 'no' },
    );
    expect(await world.read('last4 first ofKey ofHeader byName')).toEqual(['1234 u k h h']);
    expect(await world.read('c v k h')).toEqual([
      '{"brand":"v"} {"card":{"brand":"v"},"users":[{}]} {"n":1} {"other":"o"}',
    ]);
    expect(await world.findings()).toEqual([]);
  });

  it('shows a field of embedded JSON to the functions that ask for just that', async () => {
    const from = (text) => ({ type: 'string', from: text });
    const columns = {
      payload: 'string',
      byPath: from("left(get_json_object(payload, '$.users[0].email'), 1)"),
      ofValue: from("left(get_json_object($value, '$.token'), 1)"),
      bySchema: from("left(from_json(payload, 'users array<struct<email: string>>').users[0].email, 1)"),
      holder: from("get_json_object(payload, '$.users')"),
      mixed: from("to_json(from_json(payload, 'users array<struct<email: string, n: int>>'))"),
    };
    const world = new Reshaper({ drop: ['payload.users.email', 'token'], table: { columns } });
    await world.send({ token: 't0', payload: JSON.stringify({ users: [{ email: 'u@', n: 1 }] }) });
    expect(await world.read('byPath ofValue bySchema')).toEqual(['u t u']);
    expect(await world.read('payload holder mixed _rescued')).toEqual([
      '{"users":[{"n":1}]} [{"n":1}] {"users":[{"n":1}]} null',
    ]);
    expect(await world.findings()).toEqual([]);
  });

  it('starts at the message or at the element, under explode', async () => {
    const columns = { ...HASHED, owner: { type: 'string', from: 'left($value.token, 1)' } };
    const world = new Reshaper({
      source: { explode: 'a' },
      drop: ['email', 'a.pin', 'token'],
      table: { columns },
    });
    await world.send({
      token: 'tt',
      a: [
        { id: 1, email: 'x', pin: 1 },
        { id: 'bad', email: 'y', pin: 2 },
      ],
    });
    expect(await world.read('id hash owner _rescued')).toEqual([`1 ${sha('x')} t null`]);
    expect(await world.letters('value item')).toEqual(['{"a":[{"id":1},{"id":"bad"}]} {"id":"bad"}']);
  });

  it('leaves empty a column that the field had before', async () => {
    const world = new Reshaper({});
    await world.send({ id: 1, email: 'before' });
    world.settings = { drop: 'email', filter: "email = 'after'" };
    await world.send({ id: 2, email: 'after' });
    expect(await world.read('id email')).toEqual(['1 before', '2 null']);
    expect((await world.verify()).faults).toEqual([]);
  });

  it.each([
    [{ drop: 'email', table: { columns: { email: 'string' } } }],
    [{ drop: 'card.number', table: { columns: { card: 'struct<number: string>' } } }],
    [{ drop: 'b', source: { explode: 'a.b' } }],
  ])('refuses %j', async (settings) => {
    await expect(async () => new Reshaper(settings).send({})).rejects.toMatchObject({
      kind: 'usage',
      code: 'dropped_column',
    });
  });
});

describe('a replay under drop', () => {
  async function rejected() {
    const world = new Reshaper({ drop: 'email', table: { columns: HASHED }, checks: { large: 'id > 5' } });
    await world.send({ id: 1, email: 'a' });
    await world.send({ id: 2, email: 'b' }, '{"email":"c"');
    expect(await world.letters('value partial')).toEqual(['null true', '{"id":1} true', '{"id":2} true']);
    expect(await world.findings()).toEqual([]);
    return world;
  }

  it.each([[{}], [{ drop: undefined }]])('works from Kafka, also with %j', async (more) => {
    const world = await rejected();
    expect(await world.replay({ checks: undefined, ...more })).toMatchObject({
      recovered: 2,
      failing: { invalid_json: 1 },
    });
    expect(await world.read('id hash')).toEqual([`1 ${sha('a')}`, `2 ${sha('b')}`]);
    expect(await world.letters()).toEqual(['2 null invalid_json']);
  });

  it('leaves a dead letter whose record has gone', async () => {
    const world = await rejected();
    world.log().deleteBefore(1n);
    expect(await world.replay({ checks: undefined })).toMatchObject({ recovered: 1, notInKafka: 1 });
    expect(await world.deadOffsets()).toEqual([0, 2]);
  });

  it('takes nothing from a topic that was created again', async () => {
    const world = await rejected();
    world.kafka.deleteTopic(world.topic);
    world.kafka.createTopic(world.topic, 1);
    world.produce({ id: 7 }, { id: 8 }, { id: 9 });
    expect(await world.replay({ checks: undefined })).toMatchObject({ recovered: 0, notInKafka: 3 });
  });
});

describe('drop under a key', () => {
  const record = (email, value) => ({ record: { key: { email }, value: value && { email, ...value } } });

  it('upserts, deletes and rebuilds by the hash of a dropped field', async () => {
    const world = new Reshaper({
      drop: 'email',
      table: { columns: HASHED },
      write: { mode: 'upsert', key: 'hash' },
      checks: { small: 'id < 4' },
    });
    await world.send(
      record('a', { id: 1 }),
      record('b', { id: 2 }),
      record('a', { id: 3 }),
      record('b', null),
      record('c', { id: 4 }),
    );
    expect(await world.read('id hash')).toEqual([`3 ${sha('a')}`]);
    await world.rebuild({ checks: undefined });
    expect([await world.ids(), await world.letters(), await world.findings()]).toEqual([[3, 4], [], []]);
  });

  it('stops rather than tell rows apart by what is left of the Kafka key', async () => {
    const world = new Reshaper({ drop: 'email', write: { mode: 'upsert' } });
    await expect(world.send(record('a', { id: 1 }))).rejects.toMatchObject({ code: 'dropped_key' });
  });

  it('keeps the hash of a value that a change event did not send', async () => {
    const columns = { id: 'long', hash: { type: 'string', from: 'sha2(v, 256)' } };
    const world = new Reshaper({
      drop: 'v',
      source: { envelope: 'debezium' },
      table: { columns },
      write: { mode: 'upsert' },
    });
    const change = (...args) => ({ record: { key: { id: args[1] }, value: event(...args).value } });
    await world.send(change('c', 1, 'long', 1), change('c', 2, 'x', 2));
    await world.send(change('u', 1, '__debezium_unavailable_value', 3), change('d', 2, 'x', 4));
    expect(await world.read('id hash _kafka_offset _rescued')).toEqual([`1 ${sha('long')} 2 null`]);
    expect((await world.verify()).faults).toEqual([]);
  });
});
