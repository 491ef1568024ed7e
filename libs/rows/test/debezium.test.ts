import { formatColumnType } from '@weir/columns';
import avsc from 'avsc';
import { describe, expect, it } from 'vitest';
import { encodeRecords } from '../src/batch/encode-records.ts';
import { batchOf, changesIn, planFor, run, TestRecord } from './harness.ts';

const TOAST = '__debezium_unavailable_value';
const columns = { id: 'int not null', name: 'string not null', bio: 'string' };
const history = (settings = {}) => planFor({ envelope: 'debezium', ...settings });
const current = (settings = {}) => history({ write: { mode: 'upsert', key: ['id'] }, ...settings });
const codes = ({ dead }) => dead.map((letter) => letter.error_code);

function event(op, row, source: number | object = 1) {
  const images = { before: op === 'd' ? row : null, after: op === 'd' ? null : row };
  return { ...images, source: typeof source === 'number' ? { table: 'people', lsn: source } : source, op };
}

describe('under append', () => {
  it('keeps every event, with its operation and position', async () => {
    const result = await run(history(), [
      event('r', { id: 1, name: 'a' }, 9),
      event('u', { id: 1, name: TOAST }, 10),
      event('d', { id: 1, name: null }, 11),
      new TestRecord(null, { key: { id: 1 } }),
      event('t', null, 12),
    ]);
    expect(result.rows.map(({ _op, id, name, _rescued }) => [_op, id, name, _rescued])).toEqual([
      ['r', 1, 'a', null],
      ['u', 1, TOAST, null],
      ['d', 1, null, null],
      ['t', null, null, null],
    ]);
    expect(result.rows[0]._position).toBe('00000000000000000009');
    expect(result.counts.tombstones).toBe(1);
  });

  it('reads the envelope as $value, and lets no filter on the row hide a truncate', async () => {
    const settings = { columns: { id: 'int', of: { type: 'string', from: '$value.source.table' } } };
    const plan = history({ ...settings, filter: "id > 1 and _op <> 'r'" });
    const { rows } = await run(plan, [
      event('c', { id: 1 }),
      event('r', { id: 2 }),
      event('c', { id: 3 }),
      event('t', null),
    ]);
    expect(rows).toMatchObject([{ id: 3, of: 'people' }, { _op: 't' }]);
  });

  const lsn = (last) => `00000027:000001d0:${last}`;
  it.each([
    [
      'Postgres',
      [{ lsn: 500, sequence: '[null,"500"]' }, { lsn: 99 }, { lsn: 100 }, { lsn: '9007199254740993' }],
    ],
    [
      'MySQL',
      [
        { file: 'bin.999999', pos: 99, row: 0 },
        { file: 'bin.999999', pos: 100, row: 2 },
        { file: 'bin.999999', pos: 100, row: 10 },
        { file: 'bin.1000000', pos: 4, row: 0 },
      ],
    ],
    [
      'SQL Server',
      [
        { commit_lsn: lsn('0009'), change_lsn: null },
        { commit_lsn: lsn('0009'), change_lsn: lsn('0008'), event_serial_no: 2 },
        { commit_lsn: lsn('0009'), change_lsn: lsn('0008'), event_serial_no: 10 },
        { commit_lsn: lsn('000a'), change_lsn: lsn('0001'), event_serial_no: 1 },
      ],
    ],
    [
      'Oracle',
      [
        { scn: '9', commit_scn: null },
        { scn: '8', commit_scn: '10' },
        { scn: '7', commit_scn: '11' },
      ],
    ],
  ])("gives positions that sort as %s's log does", async (_, sources) => {
    const { rows } = await run(
      history({ columns }),
      sources.map((source, id) => event(id ? 'u' : 'r', { id, name: '' }, source)),
    );
    for (let i = 1; i < sources.length; i++) expect(rows[i - 1]._position < rows[i]._position).toBe(true);
  });
});

describe('under upsert', () => {
  it('orders by position, and deletes with only a key', async () => {
    const result = await run(current({ columns, checks: { named: "name <> ''" }, filter: "name <> ''" }), [
      event('u', { id: 1, name: 'new' }, 30),
      event('u', { id: 1, name: 'old' }, 20),
      event('c', { id: 2, name: 'b' }, 40),
      event('d', { id: 2, name: '' }, 41),
      new TestRecord(event('d', null, 42), { key: { schema: null, payload: { id: 3 } } }),
      event('d', {}, 43),
    ]);
    expect(result.rows).toMatchObject([{ name: 'new' }]);
    expect(changesIn(result).map((change) => change.replace(/ 0+(\d+)@.*/, ' $1'))).toEqual([
      'put 1 30',
      'put 1 20',
      'put 2 40',
      'delete 2 41',
      'delete 3 42',
    ]);
    expect(codes(result)).toEqual(['null_key']);
  });

  it('takes snapshots in the order of their arrival', async () => {
    const { rows } = await run(current({ columns }), [
      event('r', { id: 1, name: 'snapshot' }, { lsn: 100, sequence: '[null,"100"]' }),
      event('u', { id: 1, name: 'was open' }, { lsn: 90, sequence: '[null,"90"]' }),
      event('u', { id: 2, name: 'streamed' }, 200),
      event('r', { id: 2, name: 'incremental' }, { lsn: null, snapshot: 'incremental' }),
    ]);
    expect(rows.map(({ name }) => name)).toEqual(['was open', 'incremental']);
  });

  it('keeps the last value that was sent, from the batch or else from the table', async () => {
    const plan = current({
      columns: { ...columns, size: { type: 'int', from: 'length(bio)' } },
      checks: { short: 'id > 0 and length(name) < 9' },
      filter: 'bio is not null',
    });
    const result = await run(plan, [
      event('c', { id: 1, name: 'a', bio: 'long' }),
      event('u', { id: 1, name: 'b', bio: TOAST }),
      event('u', { id: 1, name: TOAST, bio: TOAST }),
      event('u', { id: 2, name: TOAST, bio: TOAST }),
      event('d', { id: 3 }),
      event('c', { id: 3, name: 'c', bio: TOAST }),
      event('u', { id: -4, name: TOAST, bio: '' }),
    ]);
    expect(result.rows).toMatchObject([
      { id: 1, name: 'b', bio: 'long', size: 4 },
      { id: 2, bio: null },
      { id: 3, bio: null, size: null },
    ]);
    const ofSecond = Uint8Array.of(0, 0, 0, 1, 0, 0);
    expect(Object.fromEntries(result.changes.keeps)).toEqual({
      name: ofSecond,
      bio: ofSecond,
      size: ofSecond,
    });
    expect(codes(result)).toEqual(['check_failed']);
  });

  it.each([
    ['binary', btoa(TOAST)],
    ['array<string>', [TOAST]],
    ['array<string>', ['b68a35a7-17ad-35b3-af2a-ae46edb4545a']],
    ['array<long>', [...Buffer.from(TOAST)]],
    ['map<string, string>', { [TOAST]: TOAST }],
    ['string', JSON.stringify({ [TOAST]: TOAST })],
    ['struct<a: int>', TOAST],
  ])('knows the placeholder of %s', async (type, big) => {
    const { rows, changes } = await run(current({ columns: { id: 'int', big: type } }), [
      event('u', { id: 1, big }),
    ]);
    expect([rows[0].big, [...changes.keeps.keys()]]).toEqual([null, ['big']]);
  });

  it('refuses a column that mixes a new value with one that was not sent', async () => {
    const plan = current({ columns: { id: 'int', both: { type: 'string', from: 'name || bio' } } });
    expect(codes(await run(plan, [event('u', { id: 1, name: 'a', bio: TOAST })]))).toEqual([
      'unavailable_value',
    ]);
  });

  it.each([
    ['bio is null', ['put 1', 'put 2', 'delete 3'], []],
    ["bio is null or name = 'gone'", ['put 1', 'delete 2', 'delete 3'], []],
    ["coalesce(draft, '') <> ''", ['put 1', 'put 2', 'put 3'], []],
    ["name = 'gone' and bio is null", ['put 1', 'put 3'], ['unavailable_value']],
    ['name = coalesce(bio, name)', ['delete 3'], ['unavailable_value', 'unavailable_value']],
  ])('deletes no row for a value that was not sent: %s', async (deleteWhen, changes, faults) => {
    const result = await run(current({ columns, write: { mode: 'upsert', key: ['id'], deleteWhen } }), [
      event('u', { id: 1, name: 'a', bio: TOAST, draft: TOAST }),
      event('u', { id: 2, name: 'gone', bio: TOAST, draft: TOAST }),
      event('u', { id: 3, name: 'c', bio: null, draft: null }),
    ]);
    expect(changesIn(result).map((change) => change.replace(/ \d+@.*$/, ''))).toEqual(changes);
    expect(codes(result)).toEqual(faults);
  });

  it("keeps out another source table's tombstones by a filter on the Kafka key", async () => {
    const result = await run(current({ columns, filter: "$key.origin = 'people'" }), [
      new TestRecord(null, { key: { id: 1, origin: 'pets' } }),
      new TestRecord(null, { key: { id: 2, origin: 'people' } }),
    ]);
    expect(changesIn(result)).toEqual(['tombstone 2 null']);
  });

  it.each([{ columns }, {}, { columns, filter: "name = 'a'" }])(
    'notices a truncate, unless the filter passes it over: %j',
    (settings) => {
      const batch = batchOf([event('t', null, 7)]);
      expect(encodeRecords(current(settings), batch).events.truncates).toHaveLength(1);
      const plan = current({
        ...settings,
        filter: `not (_op = 't' and _position = '${'7'.padStart(20, '0')}')`,
      });
      expect(encodeRecords(plan, batch)).toMatchObject({
        counts: { filtered: 1 },
        events: { truncates: [] },
      });
    },
  );
});

describe('types', () => {
  const DECIMAL = 'org.apache.kafka.connect.data.Decimal';
  const time = (name) => `io.debezium.time.${name}`;
  /** The field, Connect's type and name, what is sent, and the column with its value. */
  const CASES = [
    ['id', 'int32', undefined, 1, 'int', 1],
    ['born', 'int32', time('Date'), -1, 'date', '1969-12-31'],
    ['ms', 'int64', time('Timestamp'), 1500, 'timestamp', '1970-01-01T00:00:01.500Z'],
    ['us', 'int64', time('MicroTimestamp'), 1_000_001, 'timestamp', '1970-01-01T00:00:01.000001Z'],
    ['ns', 'int64', time('NanoTimestamp'), 1_000_001_999, 'timestamp', '1970-01-01T00:00:01.000001Z'],
    [
      'zoned',
      'string',
      time('ZonedTimestamp'),
      '2026-03-01T12:00:00+02:00',
      'timestamp',
      '2026-03-01T10:00:00Z',
    ],
    ['opens', 'int32', time('Time'), 36_000_000, 'string', '10:00:00'],
    ['lap', 'int64', time('MicroTime'), -90_000_500_000, 'string', '-25:00:00.5'],
    ['price', 'bytes', DECIMAL, Buffer.of(0xcf, 0xc7), 'decimal(10,2)', -123.45],
    [
      'ratio',
      'struct',
      'io.debezium.data.VariableScaleDecimal',
      { scale: 3, value: Buffer.of(0x30, 0x39) },
      'string',
      '12.345',
    ],
    ['never', 'int32', 'io.debezium.time.Date', 2146033979, 'date', '9999-12-31'],
    ['always', 'int32', 'io.debezium.time.Date', -2147472691, 'date', '0001-01-01'],
    [
      'last',
      'string',
      'io.debezium.time.ZonedTimestamp',
      'infinity',
      'timestamp',
      '9999-12-31T23:59:59.999999Z',
    ],
  ];
  const sent = Object.fromEntries(CASES.map((each) => [each[0], each[3]]));
  const asJson = JSON.parse(
    JSON.stringify(sent, (_, value) =>
      value?.type === 'Buffer' ? Buffer.from(value).toString('base64') : value,
    ),
  );

  const connectRow = CASES.map(([field, type, name]) => ({
    field,
    type,
    name,
    parameters: { scale: '2', 'connect.decimal.precision': '10' },
  }));
  const struct = (fields) => ({ type: 'struct', fields });
  const wrapped = (payload) => ({
    schema: struct([
      ...['before', 'after'].map((field) => ({ field, ...struct(connectRow) })),
      { field: 'op', type: 'string' },
    ]),
    payload,
  });

  const record = (name, fields) => ({
    type: 'record',
    name,
    fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
  });
  const avroType = (type, name) => {
    if (type === 'struct') return record(name, { scale: 'int', value: 'bytes' });
    const decimal = name === DECIMAL && { logicalType: 'decimal', precision: 10, scale: 2 };
    return { type: { int32: 'int', int64: 'long' }[type] ?? type, 'connect.name': name, ...decimal };
  };
  const row = record(
    'Value',
    Object.fromEntries(CASES.map(([field, type, name]) => [field, ['null', avroType(type, name)]])),
  );
  const envelope = record('Envelope', {
    before: ['null', row],
    after: ['null', 'Value'],
    source: record('Source', { lsn: 'long' }),
    op: 'string',
  });
  const avro = (value) => avsc.Type.forSchema(envelope).toBuffer(value);
  const forAvro = (plan) => {
    const schema = { format: 'avro', text: JSON.stringify(envelope), references: [], label: 'a file' };
    return {
      ...plan,
      id: `avro ${plan.id}`,
      encodings: { ...plan.encodings, values: { kind: 'file', schema } },
    };
  };

  it.each([
    ['a Connect schema', current(), wrapped(event('c', asJson))],
    ['Avro', forAvro(current()), avro(event('c', sent))],
  ])('come from %s', async (_, plan, message) => {
    const { rows, fields } = await run(plan, [message]);
    const found = CASES.map(([name]) => [
      formatColumnType(fields.find((field) => field.name === name).type),
      rows[0][name],
    ]);
    expect(found).toEqual(CASES.map((each) => each.slice(4)));
  });

  it('are bounds for the infinite timestamps of Avro', async () => {
    const time = { type: 'long', 'connect.name': 'io.debezium.time.MicroTimestamp' };
    const schema = {
      format: 'avro',
      text: JSON.stringify(record('Row', { at: time })),
      references: [],
      label: 'a file',
    };
    const plain = planFor({});
    const plan = {
      ...plain,
      id: 'infinite',
      encodings: { ...plain.encodings, values: { kind: 'file', schema } },
    };
    const { rows } = await run(
      plan,
      ['fe', 'ff'].map((first) => Buffer.from(`${first}ffffffffffffffff01`, 'hex')),
    );
    expect(rows.map(({ at }) => at.slice(0, 19))).toEqual(['9999-12-31T23:59:59', '0001-01-01T00:00:00']);
  });

  it('follow the declared columns', async () => {
    const declared = { born: 'date', price: 'decimal(10,2)', ratio: 'decimal(10,4)' };
    const meant = { born: '1969-12-31', price: -123.45, ratio: 12.345, us: '1970-01-01T00:00:01.000001Z' };
    const plain = history({
      columns: { ...declared, us: { type: 'timestamp', from: 'timestamp_micros(us)' } },
    });
    const result = await run(plain, [
      event('c', asJson),
      event('c', { price: '12.50' }),
      event('c', { price: '1234' }),
    ]);
    expect([result.rows, codes(result)]).toMatchObject([[meant, { price: 12.5 }], ['type_mismatch']]);
    const trimmed = history({ columns: { price: { type: 'decimal(10,2)', from: 'trim(price)' } } });
    expect((await run(trimmed, [event('c', { price: '1234' })])).rows).toMatchObject([{ price: 1234 }]);
    const typed = history({ columns: { ...declared, us: 'timestamp', ms: 'timestamp_ntz' } });
    const local = { ...meant, ms: expect.stringMatching(/00:00:01.500$/) };
    expect((await run(typed, [wrapped(event('c', asJson))])).rows).toMatchObject([local]);
    expect((await run(forAvro(typed), [avro(event('c', sent))])).rows).toMatchObject([local]);
  });

  const fixed = { columns: { id: 'int', born: 'date', price: 'decimal(10,2)', ratio: 'decimal(10,4)' } };
  it.each([
    ['plain JSON', current(fixed), Buffer.from(JSON.stringify(event('u', asJson)))],
    ['wrapped JSON', current(fixed), Buffer.from(JSON.stringify(wrapped(event('u', asJson))))],
    ['Avro', forAvro(current(fixed)), avro(event('u', sent))],
  ])('cut %s is a dead letter, and mutated bytes break nothing', (_, plan, bytes) => {
    // A schema that is changed but valid is a new schema, so the damage starts after it.
    const places = [...bytes.keys()].slice(Math.max(0, bytes.indexOf('"payload"')));
    const cuts = places.map((length) => bytes.subarray(0, length));
    expect(encodeRecords(plan, batchOf(cuts)).counts).toMatchObject({ rows: 0, deadLetters: cuts.length });
    const mutants = places.flatMap((at) =>
      [0xff, 0x22, 0x39].map((byte) => Buffer.from(bytes).fill(byte, at, at + 1)),
    );
    const { counts } = encodeRecords(plan, batchOf([...mutants, bytes]));
    expect(counts.rows + counts.deadLetters).toBe(mutants.length + 1);
    expect(Math.min(counts.rows, counts.deadLetters)).toBeGreaterThan(0);
  });

  it('are never guessed from a message that is no change event', async () => {
    const others = [{ id: 1 }, [], event('m', null), event('u', null), event('c', '{"id":1}')];
    expect(codes(await run(current({ filter: "_op <> 'd'" }), others))).toEqual(
      others.map(() => 'invalid_envelope'),
    );
  });
});
