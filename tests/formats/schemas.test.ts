import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { formatColumnType } from '@weir/columns';
import { parseConfig } from '@weir/config';
import { RegistryClient } from '@weir/formats';
import { newTableFields, planRows } from '@weir/rows';
import { retryTransient, systemClock, systemRandom } from '@weir/runtime';
import { withSchemas } from '@weir/sink';
import avsc from 'avsc';
import descriptor from 'protobufjs/ext/descriptor.js';
import { afterEach, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { changesIn, run, TestRecord, tableOf } from '../../libs/rows/test/harness.ts';
import { StandInRegistry } from '../../tools/stack/registry.ts';
import { tempFolder } from '../support/index.ts';

let registry: StandInRegistry;
beforeEach(async () => {
  registry = await StandInRegistry.start();
});
afterEach(() => registry.stop());

/** Shapes batch after batch for one table, which takes on each batch's new columns. */
function feeder(source, { filter, write, credentials, fields, ...table } = {}) {
  const pipelines = [
    { name: 'p', source: { topic: 't', ...source }, table: { location: '/lake/t', ...table }, filter, write },
  ];
  const schemaRegistry = { url: registry.url, ...credentials };
  const [config] = parseConfig(
    JSON.stringify({ kafka: { brokers: 'localhost:9092' }, schemaRegistry, pipelines }),
  ).pipelines;
  const policy = { retries: 1, minWaitMs: 0, maxWaitMs: 0 };
  const access = {
    config,
    env: {
      openRegistry: (settings) => new RegistryClient(settings, registry.outage === 'no answer' ? 20 : 60_000),
    },
    retry: (request) => retryTransient({ policy, clock: systemClock, random: systemRandom }, request),
  };
  let current = fields ?? newTableFields(config);
  return async (...records) => {
    const result = await withSchemas(access, planRows(config, tableOf(current)), (plan) =>
      run(plan, records),
    );
    current = result.fields;
    const own = result.fields.filter(({ name }) => !name.startsWith('_'));
    const types = Object.fromEntries(own.map(({ name, type }) => [name, formatColumnType(type)]));
    return { ...result, types, codes: result.dead.map((letter) => letter.error_code) };
  };
}

const framed = (id, body = Buffer.of()) =>
  Buffer.concat([Buffer.of(0, id >> 24, id >> 16, id >> 8, id), body]);

function avro(types, value) {
  const schema = {
    type: 'record',
    name: 'R',
    fields: Object.entries(types).map(([name, type]) => ({ name, type })),
  };
  const { id } = registry.register('t-value', { schema: JSON.stringify(schema) });
  return framed(id, avsc.Type.forSchema(schema).toBuffer(value));
}

it.each([
  [[503, '<html>Busy</html>'], 'transient'],
  [[404, '<html>No such site</html>'], 'transient'],
  [[200, '<html>Sign in</html>'], 'transient'],
  ['no answer', 'transient'],
  [[404, { error_code: 404 }], 'stop'],
  [[403, {}], 'stop'],
])('makes no dead letter of the answer %j, and does not remember it', async (outage, kind) => {
  const feed = feeder({ format: 'avro' });
  const message = avro({ n: 'int' }, { n: 1 });
  registry.outage = outage;
  await expect(feed(message)).rejects.toMatchObject({ kind });
  registry.outage = undefined;
  expect(await feed(message)).toMatchObject({ rows: [{ n: 1 }], codes: [] });
  registry.outage = outage;
  expect(await feed(message)).toMatchObject({ rows: [{ n: 1 }] });
});

it('signs in to the registry', async () => {
  registry.requiredHeaders = { authorization: `Basic ${btoa('weir:secret')}` };
  const feed = (password) =>
    feeder({ format: 'avro' }, { credentials: { username: 'weir', password } })(avro({ n: 'int' }, { n: 1 }));
  await expect(feed('wrong')).rejects.toMatchObject({ code: 'registry_refused' });
  expect((await feed('secret')).rows).toHaveLength(1);
});

it('signs in with a bearer token', async () => {
  registry.requiredHeaders = {
    authorization: 'Bearer t',
    'target-sr-cluster': 'lsrc-1',
    'confluent-identity-pool-id': 'pool-1',
  };
  const credentials = { token: 't\n', logicalCluster: 'lsrc-1', identityPoolId: 'pool-1' };
  expect((await feeder({ format: 'avro' }, { credentials })(avro({ n: 'int' }, { n: 1 }))).rows).toHaveLength(
    1,
  );
});

it('gets a token by OAuth, keeps it, and replaces it once it is refused', async () => {
  const grants = [];
  const issuer = createServer(async (request, response) => {
    if (request.headers.authorization !== `Basic ${btoa('weir:s%3A1')}`) return response.writeHead(401).end();
    response.end(JSON.stringify({ access_token: `t${grants.push(await text(request))}`, expires_in: 600 }));
  }).listen(0, '127.0.0.1');
  await once(issuer, 'listening');
  onTestFinished(() => issuer.close().closeAllConnections());
  const tokenUrl = `http://127.0.0.1:${issuer.address().port}/token`;
  const signedIn = (password) =>
    feeder({ format: 'avro' }, { credentials: { tokenUrl, username: 'weir', password, scope: 'read' } });
  const feed = signedIn('s:1');
  for (const [name, token] of Object.entries({ a: 't1', b: 't1', c: 't2' })) {
    registry.requiredHeaders = { authorization: `Bearer ${token}` };
    expect((await feed(avro({ [name]: 'int' }, { [name]: 1 }))).rows).toMatchObject([{ [name]: 1 }]);
  }
  expect(grants).toEqual(Array(2).fill('grant_type=client_credentials&scope=read'));
  await expect(signedIn('wrong')(framed(1))).rejects.toMatchObject({
    kind: 'stop',
    code: 'registry_refused',
  });
});

describe('with contexts, in which one id means different schemas', () => {
  const record = (name, ...fields) =>
    JSON.stringify({ type: 'record', name, fields: fields.map(([name, type = 'int']) => ({ name, type })) });
  const oneThenTwo = Buffer.of(2, 4);

  it("each topic's keys and values are read by their own", async () => {
    registry.register('t-value', { schema: record('R', ['a'], ['b']) });
    registry.register(':.eu:u-value', { schema: record('R', ['b'], ['a']) });
    registry.register(':.keys:u-key', { schema: '"string"' });
    const columns = { a: 'int', b: 'int', key: { type: 'string', from: '$key' } };
    const feed = feeder({ format: 'avro' }, { columns });
    const message = framed(1, oneThenTwo);
    const other = new TestRecord(message, { topic: 'u', key: framed(1, Buffer.from('\x02k')) });
    for (const _ of ['asked', 'remembered']) {
      const { rows } = await feed(message, other, message);
      expect(rows).toMatchObject([
        { a: 1, b: 2 },
        { a: 2, b: 1, key: 'k' },
        { a: 1, b: 2 },
      ]);
      expect(registry.reads).toHaveLength(3);
    }
  });

  it.each([
    ['t-value', undefined],
    ['com.example.R', '.eu'],
  ])('a reference of %s is read from the same context', async (subject, context) => {
    registry.register('inner', { schema: record('Inner', ['a'], ['b']) });
    registry.register('other', { schema: record('R', ['x'], ['y']) });
    registry.register(':.eu:inner', { schema: record('Inner', ['b'], ['a']) });
    const references = [{ name: 'Inner', subject: 'inner', version: 1 }];
    const { id } = registry.register(`:.eu:${subject}`, {
      schema: record('R', ['pair', 'Inner']),
      references,
    });
    const { rows } = await feeder({ format: 'avro' }, { credentials: { context } })(framed(id, oneThenTwo));
    expect(rows).toMatchObject([{ pair: { a: 2, b: 1 } }]);
  });
});

it('reads a compiled .proto file with aliases and extensions, and stops at an edition', async () => {
  const field = { name: 'state', number: 1, label: 1, type: 14, typeName: '.S' };
  const file = {
    messageType: [{ name: 'M', field: [field] }],
    enumType: [{ name: 'S', value: ['ON', 'UP'].map((name) => ({ name, number: 1 })) }],
    extension: [{ name: 'extra', number: 9, label: 1, type: 5, extendee: '.M' }],
  };
  const feed = (syntax) => {
    const schema = descriptor.FileDescriptorProto.encode({ ...file, syntax })
      .finish()
      .toString('base64');
    registry.outage = [200, { schemaType: 'PROTOBUF', schema }];
    return feeder({ format: 'protobuf' })(framed(1, Buffer.of(0, 8, 1, 72, 7)));
  };
  expect((await feed('proto2')).rows).toMatchObject([{ state: 'ON', extra: 7 }]);
  await expect(feed('editions')).rejects.toMatchObject({ code: 'unreadable_schema' });
});

it('bounds the requests that garbage causes, and still finds the real schema', async () => {
  const garbage = Array.from({ length: 5000 }, (_, i) => framed(1000 + i));
  const { rows, counts } = await feeder({ format: 'avro' })(
    ...garbage,
    '{"n":1}',
    avro({ n: 'int' }, { n: 1 }),
  );
  expect(rows).toMatchObject([{ n: 1 }]);
  expect(counts.deadLettersByCode).toEqual({ unknown_schema: 5000, no_schema_id: 1 });
  // Each unknown id is asked for with its subject and without.
  expect(registry.reads).toHaveLength(201);
});

it("adds a new version's required and nested fields as nullable, with their data", async () => {
  const feed = feeder({ format: 'avro' });
  const device = (...names) => ({
    type: 'record',
    name: 'D',
    fields: names.map((name) => ({ name, type: 'int' })),
  });
  const old = avro({ device: device('a') }, { device: { a: 1 } });
  await feed(old);
  const result = await feed(
    old,
    avro({ n: 'long', device: device('b', 'a') }, { n: 5, device: { a: 2, b: 3 } }),
  );
  expect(result.schemaChange).toBeDefined();
  expect(result.rows).toMatchObject([
    { device: { a: 1, b: null }, n: null },
    { device: { a: 2, b: 3 }, n: 5, _rescued: null },
  ]);
  expect((await feed(old)).schemaChange).toBeUndefined();
});

it('asks for a wider column, but not for a damaged or a filtered record', async () => {
  const feed = feeder({ format: 'avro' });
  const { fields } = await feed(avro({ n: 'long' }, { n: 1 }));
  const changed = avro({ n: 'string' }, { n: 'x' });
  expect(await feed(changed.subarray(0, -1))).toMatchObject({ codes: ['invalid_encoding'], widenings: [] });
  const filtered = await feeder({ format: 'avro' }, { fields, filter: "n <> 'x'" })(changed);
  expect(filtered).toMatchObject({ counts: { filtered: 1 }, widenings: [] });
  expect((await feed(changed)).widenings).toMatchObject([{ path: ['n'], type: { kind: 'string' } }]);
  await expect(feed(avro({ n: 'boolean' }, { n: true }))).rejects.toMatchObject({
    kind: 'stop',
    code: 'incompatible_schema',
    hint: expect.stringContaining('weir table alter /lake/t --type n=string'),
  });
});

const decimal = (precision, scale) => ({ type: 'bytes', logicalType: 'decimal', precision, scale });

it.each([
  ['int', 'long', 'bigint'],
  ['float', 'double', 'double'],
  ['int', 'float', 'double'],
  [decimal(5, 2), decimal(6, 4), 'decimal(7,4)'],
  ['long', decimal(6, 4), 'decimal(23,4)'],
  [{ type: 'array', items: 'int' }, { type: 'array', items: 'string' }, 'array<string>'],
])('gives %j and %j one column, in either order', async (first, second, type) => {
  const records = [first, second].map((each) => avro({ n: ['null', each] }, { n: null }));
  expect((await feeder({ format: 'avro' })(...records)).types).toEqual({ n: type });
  expect((await feeder({ format: 'avro' })(...records.toReversed())).types).toEqual({ n: type });
});

it('keeps twins in their columns when they swap places, or one leaves', async () => {
  for (const columns of [undefined, { id: 'int', ID_2: 'int' }]) {
    const feed = feeder({ format: 'avro' }, { columns });
    await feed(avro({ id: 'int', ID: 'int' }, { id: 1, ID: 2 }));
    const later = await feed(
      avro({ ID: 'int', id: 'int' }, { id: 1, ID: 2 }),
      avro({ ID: 'int' }, { ID: 3 }),
    );
    expect(later.rows).toMatchObject([
      { id: 1, ID_2: 2, _rescued: null },
      { id: null, ID_2: 3, _rescued: null },
    ]);
  }
});

it('keeps one column for a field that is renamed with an alias', async () => {
  const versions = [{ name: 'a' }, { name: 'b', aliases: ['a'] }, { name: 'c', aliases: ['b'] }].map(
    (field) => {
      const schema = { type: 'record', name: 'R', fields: [{ ...field, type: 'int' }] };
      return framed(registry.register('t-value', { schema: JSON.stringify(schema) }).id, Buffer.of(2));
    },
  );
  for (const [name, columns, records] of [
    ['a', undefined, versions],
    ['c', undefined, versions.toReversed()],
    ['a', { a: 'int' }, versions],
  ]) {
    const feed = feeder({ format: 'avro' }, { columns });
    for (const record of [...records, ...records])
      expect(await feed(record)).toMatchObject({
        rows: [{ [name]: 1, _rescued: null }],
        types: { [name]: 'int' },
      });
  }
});

describe('a union that gains a branch', () => {
  const [card, bank] = ['Card', 'Bank'].map((name) => ({
    type: 'record',
    name,
    fields: [{ name: 'last4', type: 'string' }],
  }));
  const old = () => avro({ pay: ['null', card] }, { pay: { last4: 'old' } });
  const both = (pay) => avro({ pay: ['null', bank, card] }, { pay });

  it('leaves the earlier record where it was', async () => {
    const { rows } = await feeder({ format: 'avro' })(
      old(),
      both({ Card: { last4: 'new' } }),
      both({ Bank: { last4: 'bank' } }),
    );
    expect(rows.map(({ pay }) => pay)).toEqual([
      { last4: 'old', Bank: null },
      { last4: 'new', Bank: null },
      { last4: null, Bank: { last4: 'bank' } },
    ]);
  });

  it('puts a record of the earlier schema in its branch, if the later one came first', async () => {
    const { rows } = await feeder({ format: 'avro' })(both({ Card: { last4: 'new' } }), old());
    expect(rows.map(({ pay }) => pay.Card.last4)).toEqual(['new', 'old']);
  });

  it('knows a renamed record by its alias', async () => {
    const credit = { ...card, name: 'Credit', aliases: ['shop.Card'] };
    const renamed = () => avro({ pay: ['null', bank, credit] }, { pay: { Credit: { last4: 'new' } } });
    const lone = () => avro({ pay: ['null', credit] }, { pay: { last4: 'lone' } });
    const plain = await feeder({ format: 'avro' })(old(), renamed(), lone());
    expect(plain.rows.map(({ pay }) => pay.last4)).toEqual(['old', 'new', 'lone']);
    const tagged = await feeder({ format: 'avro' })(both({ Card: { last4: 'old' } }), renamed(), lone());
    expect(tagged.rows.map(({ pay }) => pay.Card?.last4)).toEqual(['old', 'new', 'lone']);
  });

  it('keeps plain values in one column', async () => {
    const wider = (n) => avro({ n: ['null', 'string', 'long'] }, { n });
    const { rows } = await feeder({ format: 'avro' })(
      avro({ n: ['null', 'string'] }, { n: 'a' }),
      wider('b'),
      wider(5),
    );
    expect(rows.map(({ n }) => n)).toEqual(['a', 'b', '5']);
  });
});

it.each([
  [{ 'connect.parameters': { scale: '2' } }, 'decimal(38,2)', -12.5],
  [{ logicalType: 'decimal', precision: 4, scale: -2 }, 'decimal(6,0)', -125000],
  [{ logicalType: 'decimal', precision: 64, scale: 127 }, 'string', `-0.${'1250'.padStart(127, '0')}`],
])("reads Connect's decimal in Avro: %j", async (marks, type, n) => {
  const bytes = { type: 'bytes', 'connect.name': 'org.apache.kafka.connect.data.Decimal', ...marks };
  const record = avro({ n: bytes }, { n: Buffer.of(0xfb, 0x1e) });
  expect(await feeder({ format: 'avro' })(record)).toMatchObject({ rows: [{ n }], types: { n: type } });
  const fields = [{ name: 'n', type: { kind: 'binary' }, nullable: true }];
  expect((await feeder({ format: 'avro' }, { fields })(record)).rows).toEqual([{ n: '+x4=' }]);
});

function protobuf(text, ...bytes) {
  const { id } = registry.register('t-value', {
    schemaType: 'PROTOBUF',
    schema: `syntax = "proto3"; ${text}`,
  });
  return framed(id, Buffer.of(...bytes));
}

it('finds a nested message after a map field, however the serializer counts', async () => {
  const text =
    'message Outer { map<string, string> m = 1; message A { int32 a = 1; } message B { string b = 1; } }';
  const nested = (index, ...body) => protobuf(text, 4, 0, 2 * index, ...body);
  const { rows } = await feeder({ format: 'protobuf' })(
    nested(1, 8, 7),
    nested(2, 10, 1, 120),
    nested(0, 8, 7),
    nested(1, 10, 1, 120),
  );
  expect(rows.map(({ a, b }) => a ?? b)).toEqual([7, 'x', 7, 'x']);
});

it('gives a struct to an empty message that gains a field', async () => {
  const version = (fields, ...body) =>
    protobuf(`message M { E e = 1; } message E { ${fields} }`, 0, 10, body.length, ...body);
  expect((await feeder({ format: 'protobuf' })(version(''))).rows).toMatchObject([{ e: '{}' }]);
  const { rows } = await feeder({ format: 'protobuf' })(
    version(''),
    version('int32 n = 1;', 8, 7),
    version(''),
  );
  expect(rows.map(({ e }) => e)).toEqual([{ n: null }, { n: 7 }, { n: null }]);
});

it('decodes keys by their own schema, and takes a plain key as text', async () => {
  const columns = { id: { type: 'int', from: '$key.id' }, key: { type: 'string', from: '$key' } };
  const value = avro({ n: 'int' }, { n: 1 });
  const keys = [avro({ id: 'int' }, { id: 7 }), '{"id":8}', null];
  const { rows } = await feeder(
    { format: 'avro' },
    { columns },
  )(...keys.map((key) => new TestRecord(value, { key })));
  expect(rows).toMatchObject([
    { id: 7, key: '{"id":7}', _rescued: '{"n":1}' },
    { id: 8, key: '{"id":8}' },
    { id: null, key: null },
  ]);
});

it('reads messages with no id by a schema file and its imports', async () => {
  const folder = tempFolder();
  writeFileSync(
    `${folder}/a.proto`,
    '\ufeffsyntax = "proto3";\r\nimport "b.proto"; message A {} message Order { B b = 1; }',
  );
  writeFileSync(`${folder}/b.proto`, 'syntax = "proto3"; message B { int32 n = 1; }');
  const source = { format: 'protobuf', schemaFile: `${folder}/a.proto` };
  expect(() => feeder(source)).toThrow(/set messageName to one of: A, Order/);
  const { rows } = await feeder({ ...source, messageName: 'Order' })(Buffer.of(10, 2, 8, 4), Buffer.of());
  expect(rows).toMatchObject([{ b: { n: 4 } }, { b: null }]);
});

it('reads Connect envelopes with their logical types, and no cut or changed byte loses a record', async () => {
  const fields = [
    { field: 'id', type: 'int64' },
    { field: 'at', type: 'int64', name: 'org.apache.kafka.connect.data.Timestamp' },
    { field: 'day', type: 'int32', name: 'io.debezium.time.Date' },
    {
      field: 'sum',
      type: 'bytes',
      name: 'org.apache.kafka.connect.data.Decimal',
      parameters: { scale: '2' },
    },
    { field: 'm', type: 'map', keys: { type: 'int8' }, values: { type: 'string' } },
  ];
  const payload = '{"id":9007199254740993,"at":1500,"day":1,"sum":"+x4=","m":[[1,"a"]]}';
  const message = `{"schema":${JSON.stringify({ type: 'struct', fields })},"payload":${payload}}`;
  const feed = feeder({ envelope: 'connect' });
  expect(await feed(message, payload)).toMatchObject({
    rows: [
      {
        id: '9007199254740993',
        at: '1970-01-01T00:00:01.500Z',
        day: '1970-01-02',
        sum: -12.5,
        m: [{ key: 1, value: 'a' }],
      },
    ],
    types: { sum: 'decimal(38,2)' },
    codes: ['invalid_encoding'],
  });
  const damaged = [...message].flatMap((_, at) => [
    message.slice(0, at),
    `${message.slice(0, at)}[${message.slice(at + 1)}`,
  ]);
  const { counts } = await feeder({ envelope: 'connect' }, { columns: { id: 'bigint' } })(...damaged);
  expect(counts.deadLetters).toBeGreaterThan(message.length);
  expect(counts.rows + counts.deadLetters).toBe(damaged.length);
});

it('keeps raw messages as bytes, or as text', async () => {
  expect((await feeder({ format: 'raw' })(Buffer.of(0, 255))).rows).toMatchObject([
    { value: 'AP8=', _rescued: null },
  ]);
  const asText = await feeder({ format: 'raw' }, { columns: { value: 'string' } })('é', Buffer.of(255));
  expect(asText).toMatchObject({ rows: [{ value: 'é' }], codes: ['invalid_utf8'] });
});

it.each(['avro', 'json'])(
  "upserts Debezium's events by their keys, with a registry at hand: %s",
  async (format) => {
    const row = { type: 'record', name: 'Value', fields: [{ name: 'id', type: 'int' }] };
    const types = { before: ['null', row], after: ['null', 'Value'], op: 'string' };
    const encode = format === 'avro' ? avro : (_, payload) => ({ schema: null, payload });
    const change = (id, value) =>
      new TestRecord(value && encode(types, value), { key: encode({ id: 'int' }, { id }) });
    const result = await feeder({ format, envelope: 'debezium' }, { write: { mode: 'upsert' } })(
      change(1, { op: 'c', before: null, after: { id: 1 } }),
      change(2, { op: 'd', before: { id: 2 }, after: null }),
      change(3, null),
    );
    expect(changesIn(result)).toEqual(['put 1 null', 'tombstone 2 null', 'tombstone 3 null']);
    expect(result.types).toEqual({ id: format === 'avro' ? 'int' : 'bigint' });
  },
);
