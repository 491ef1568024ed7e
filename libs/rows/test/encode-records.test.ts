import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { encodeRecords } from '../src/batch/encode-records.ts';
import { batchOf, planFor, run, TestRecord } from './harness.ts';

const base64 = (content) => Buffer.from(content).toString('base64');

describe('rows', () => {
  it('hold declared, derived, rescued and Kafka columns', async () => {
    const plan = planFor({
      columns: {
        id: 'string not null',
        ts: 'timestamp',
        os: { type: 'string', from: 'device.os' },
        seen: { type: 'timestamp', from: 'timestamp_millis(meta.seen_ms)' },
        day: { type: 'date', from: 'ts' },
      },
      partitionBy: ['day'],
      timeZone: 'Asia/Tokyo',
    });
    const message = {
      id: 'a',
      ts: '2026-03-01T16:00:00Z',
      device: { os: 'ios' },
      meta: { seen_ms: 1500, x: 1 },
    };
    const { rows, files, schemaChange } = await run(plan, [message], 9007199254740993n);
    expect(rows).toEqual([
      {
        id: 'a',
        ts: '2026-03-01T16:00:00Z',
        os: 'ios',
        seen: '1970-01-01T00:00:01.500Z',
        day: '2026-03-02',
        _rescued: '{"meta":{"x":1}}',
        _kafka_topic: 't',
        _kafka_partition: 3,
        _kafka_offset: '9007199254740993',
        _kafka_timestamp: '2026-03-01T12:00:00Z',
      },
    ]);
    expect(files.map((file) => file.partitionValues)).toEqual([{ day: '2026-03-02' }]);
    expect(schemaChange).toBeUndefined();
  });

  it('take a name as an earlier column, and else as a field of the message', async () => {
    const columns = {
      before: { type: 'long', from: 'n' },
      n: { type: 'long', from: 'n * 2' },
      after: { type: 'long', from: 'n' },
      original: { type: 'long', from: '$value.n' },
    };
    const { rows } = await run(planFor({ columns }), ['{"n":4503599627370497}']);
    const [once, twice] = ['4503599627370497', '9007199254740994'];
    expect(rows).toMatchObject([{ before: once, n: twice, after: twice, original: once }]);
  });

  it('read keys, headers and the position of the record', async () => {
    const columns = {
      key_text: { type: 'string', from: '$key' },
      user: { type: 'long', from: '$key.user.id' },
      trace: { type: 'string', from: "$headers['trace-id']" },
      tries: { type: 'int', from: '$headers.retry.count' },
      headers: { type: 'map<string, string>', from: '$headers' },
      place: { type: 'string', from: "concat_ws('/', $topic, $partition, $offset)" },
      hour: { type: 'int', from: 'hour($timestamp)' },
      raw: { type: 'binary', from: '$value' },
    };
    const headers: [string, string][] = [
      ['trace-id', 'old'],
      ['trace-id', 'é'],
      ['retry.count', '2'],
    ];
    const { rows } = await run(planFor({ columns }), [
      new TestRecord('{ }', { timestampMs: -1 }),
      new TestRecord({}, { key: { user: { id: 7 } }, headers }),
    ]);
    expect(rows).toMatchObject([
      {
        key_text: null,
        user: null,
        trace: null,
        tries: null,
        place: 't/3/0',
        hour: null,
        raw: base64('{ }'),
      },
      { key_text: '{"user":{"id":7}}', user: 7, trace: 'é', tries: 2, place: 't/3/1', hour: 12 },
    ]);
    expect(rows.map((row) => row.headers)).toEqual([{}, { 'trace-id': 'é', 'retry.count': '2' }]);
  });

  it('convert a field only on the branch that is taken', async () => {
    const columns = {
      n: { type: 'long', from: "CASE WHEN kind = 'count' THEN payload END" },
      lenient: { type: 'int', from: 'try_cast(payload AS int)' },
      blank: { type: 'int', from: "nullif(other, '')" },
    };
    const { rows, dead } = await run(planFor({ columns }), [
      { kind: 'count', payload: 5, other: '' },
      { kind: 'note', payload: 'hello', other: 2 },
      { kind: 'count', payload: 'hello' },
    ]);
    expect(rows).toMatchObject([
      { n: 5, lenient: 5, blank: null },
      { n: null, lenient: null, blank: 2 },
    ]);
    expect(dead).toMatchObject([{ _kafka_offset: 2, error: 'column n: the text is not a valid bigint' }]);
  });

  it('keep the digits of fields used in arithmetic', async () => {
    const columns = {
      cents: { type: 'long', from: 'price * 100' },
      total: { type: 'decimal(20,10)', from: 'rate * count' },
      rounded: { type: 'decimal(5,2)', from: 'round(tax, 2)' },
      cast: { type: 'decimal(5,2)', from: 'cast(tax AS decimal(5,2))' },
      at: { type: 'timestamp', from: 'timestamp_seconds(secs)' },
      first: { type: 'int', from: 'items[0].n + size(items)' },
    };
    const message =
      '{"price":19.99,"rate":0.0000000003,"count":3,"tax":1.005,"secs":1772366400.123456,"items":[{"n":4}]}';
    const { rows, dead } = await run(planFor({ columns }), [message]);
    expect(dead).toEqual([]);
    expect(rows).toMatchObject([
      { cents: 1999, total: 9e-10, rounded: 1.01, cast: 1.01, at: '2026-03-01T12:00:00.123456Z', first: 5 },
    ]);
  });

  it('are the same bytes whatever was encoded before, even a batch that failed', () => {
    const plan = planFor({ columns: { id: 'long', tag: 'string' }, partitionBy: ['tag'] });
    const batch = batchOf([{ id: 1, tag: 'a' }, '{', { id: 2, tag: 'b' }]);
    const first = encodeRecords(plan, batch);
    const long = batchOf(Array.from({ length: 5000 }, (_, id) => ({ id, tag: 'b' })));
    encodeRecords(plan, long);
    expect(encodeRecords(plan, batch)).toEqual(first);
    const failing = (visit) => {
      long(visit);
      throw new Error('damaged batch');
    };
    expect(() => encodeRecords(plan, failing)).toThrow('damaged batch');
    expect(encodeRecords(plan, batch)).toEqual(first);
  });
});

describe('bad records', () => {
  it('become dead letters with their original bytes', async () => {
    const value = Uint8Array.of(0x7b, 0xff, 0x00);
    const record = new TestRecord(value, {
      key: 'k',
      headers: [
        ['a', 'x'],
        ['a', null],
      ],
    });
    const result = await run(planFor({ columns: { id: 'long' } }), [{ id: 1 }, record, null, ''], 40n);
    expect(result.dead[0]).toEqual({
      _kafka_topic: 't',
      _kafka_partition: 3,
      _kafka_offset: 41,
      _kafka_timestamp: '2026-03-01T12:00:00Z',
      pipeline: 'p',
      key: base64('k'),
      value: base64(value),
      headers: [
        { key: 'a', value: base64('x') },
        { key: 'a', value: null },
      ],
      error_code: expect.stringMatching(/^invalid_/),
      error: expect.any(String),
    });
    expect(result.dead[1]).toMatchObject({ _kafka_offset: 43, key: null, value: '' });
    expect(result.counts).toMatchObject({ rows: 1, deadLetters: 2, tombstones: 1, filtered: 0 });
  });

  it('are reported in the order of the records, whichever stage found them', async () => {
    const plan = planFor({ columns: { n: 'int' }, checks: { positive: 'n > 0' } });
    const { dead, firstBadRecord, counts, rows } = await run(plan, [{ n: null }, { n: -1 }, { n: 'x' }]);
    expect(rows).toMatchObject([{ n: null }]);
    expect(dead.map((letter) => letter._kafka_offset)).toEqual([1, 2]);
    expect(counts.deadLettersByCode).toEqual({ check_failed: 1, type_mismatch: 1 });
    const fault = { code: 'check_failed', message: 'check positive is false: n > 0' };
    expect(firstBadRecord).toEqual({ topic: 't', partition: 3, offset: 1n, fault });
  });

  it('include a null that an expression gives for a NOT NULL column', async () => {
    const plan = planFor({ columns: { tag: { type: 'string not null', from: 'lower(name)' } } });
    const { dead, files } = await run(plan, [{}]);
    expect(files).toEqual([]);
    expect(dead).toMatchObject([
      { error_code: 'missing_value', error: expect.stringContaining('column tag') },
    ]);
  });

  it('include an empty partition value only where the column is NOT NULL', async () => {
    const records = [{ tag: '' }, { tag: 'a' }];
    const strict = await run(planFor({ columns: { tag: 'string not null' }, partitionBy: ['tag'] }), records);
    expect(strict.rows).toMatchObject([{ tag: 'a' }]);
    expect(strict.dead).toMatchObject([{ _kafka_offset: 0, error_code: 'invalid_partition_value' }]);
    const lenient = await run(planFor({ columns: { tag: 'string' }, partitionBy: ['tag'] }), records);
    expect(lenient.rows).toMatchObject([{ tag: null }, { tag: 'a' }]);
  });

  it('do not include what the filter turns away', async () => {
    const plan = planFor({
      columns: { id: 'long not null', event: 'string' },
      filter: "event <> 'heartbeat'",
    });
    const { rows, dead, counts } = await run(plan, [
      { event: 'heartbeat' },
      { event: 'heartbeat', id: 'none' },
      { event: 'heartbeat', id: 1 },
      { id: 2 },
      { event: 'click', id: 'none' },
      '{"event":"heartbeat"',
      { event: 'click', id: 3 },
    ]);
    expect(rows).toMatchObject([{ id: 3 }]);
    expect(dead.map((letter) => letter._kafka_offset)).toEqual([4, 5]);
    expect(counts).toMatchObject({ rows: 1, deadLetters: 2, filtered: 4 });
  });

  it('do not include a message of another format that a filter on headers turns away', async () => {
    const plan = planFor({ columns: { id: 'long' }, filter: "$headers.format = 'json'" });
    const records = ['xml', 'json'].map(
      (format) => new TestRecord('<a/>', { headers: [['format', format]] }),
    );
    expect(await run(plan, records)).toMatchObject({ counts: { filtered: 1 }, dead: [{ _kafka_offset: 1 }] });
  });

  it('leave every record in exactly one place, with its own values', async () => {
    const plan = planFor({
      columns: {
        id: 'long not null',
        tags: 'array<string>',
        key_id: { type: 'long', from: '$key.id' },
        ratio: { type: 'double', from: '6 / divisor' },
      },
      filter: 'keep',
      checks: { tagged: 'size(tags) > 0' },
    });
    const good = (id) => ({ id, tags: [`t${id}`], divisor: 2, keep: true, extra: id });
    const kinds = {
      row: (id) => new TestRecord(good(id), { key: { id } }),
      keyless: good,
      tombstone: () => null,
      filtered: (id) => ({ ...good(id), keep: false }),
      truncated: (id) => JSON.stringify(good(id)).slice(0, -9),
      badKey: (id) => new TestRecord(good(id), { key: 'not json' }),
      badExpression: (id) => ({ ...good(id), divisor: 0 }),
      badTwice: (id) => ({ ...good(id), divisor: 0, tags: [] }),
    };
    for (const [seed, length] of [
      [1, 1],
      [2, 40],
      [3, 4096],
      [4, 11_000],
    ]) {
      const picks = fc.sample(fc.constantFrom(...Object.keys(kinds)), { seed, numRuns: length });
      const offsetsOf = (pattern) => picks.flatMap((kind, offset) => (pattern.test(kind) ? [offset] : []));
      const { rows, dead, counts } = await run(
        plan,
        picks.map((kind, id) => kinds[kind](id)),
      );
      expect(
        rows.map((row) => [row._kafka_offset, row.id, row.key_id, row.tags, row.ratio, row._rescued]),
      ).toEqual(
        offsetsOf(/row|keyless/).map((id) => [
          id,
          id,
          picks[id] === 'row' ? id : null,
          [`t${id}`],
          3,
          `{"extra":${id}}`,
        ]),
      );
      expect(dead.map((letter) => letter._kafka_offset)).toEqual(offsetsOf(/bad|truncated/));
      expect(counts).toMatchObject({
        rows: rows.length,
        deadLetters: dead.length,
        tombstones: offsetsOf(/tombstone/).length,
        filtered: offsetsOf(/filtered/).length,
      });
    }
  });
});
