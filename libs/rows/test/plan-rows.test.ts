import { parseColumnDeclaration } from '@weir/columns';
import { describe, expect, it } from 'vitest';
import { newTableFields, planRows } from '../src/plan/planner.ts';
import { pipeline, run, tableOf } from './harness.ts';

function existing(columns: Record<string, string | [string, object]>, options = {}) {
  const fields = Object.entries(columns).map(([name, column]) => {
    const [type, metadata] = typeof column === 'string' ? [column, {}] : column;
    return { name, ...parseColumnDeclaration(type), metadata };
  });
  return tableOf(fields, options);
}

const failure = (kind, message) => expect.objectContaining({ kind, message: expect.stringMatching(message) });

describe('newTableFields', () => {
  const KAFKA = ['_kafka_topic', '_kafka_partition', '_kafka_offset', '_kafka_timestamp'];

  it.each([
    [{}, ['_rescued', ...KAFKA]],
    [{ columns: { id: 'long' } }, ['id', '_rescued', ...KAFKA]],
    [{ columns: { id: 'long' }, unknownFields: 'ignore' }, ['id', ...KAFKA]],
    [{ columns: { _kafka_topic: 'string' }, unknownFields: 'reject' }, KAFKA],
  ])('gives the columns for %j', (settings, names) => {
    expect(newTableFields(pipeline(settings)).map((field) => field.name)).toEqual(names);
  });

  it.each([
    [{ columns: { id: 'strng' } }, /^weir.yaml:10: column id: .*strng/],
    [
      { columns: { a: { type: 'string', from: 'lowr(b)' } } },
      /^weir.yaml:12: column a: There is no function lowr/,
    ],
    [
      { columns: { n: 'long', ts: { type: 'timestamp', from: 'n' } } },
      /^weir.yaml:13: column ts: A number is not/,
    ],
    [{ filter: 'ended > started' }, /^weir.yaml:9: filter: Neither field has a type/],
    [{ filter: '$ofset > 1' }, /^weir.yaml:9: filter: There is no \$ofset/],
    [{ columns: { n: 'long' }, checks: { odd: 'n + 1' } }, /^weir.yaml:12: check odd: Expected a condition/],
    [{ columns: { _kafka_offset: 'string' } }, /^weir.yaml:10: column _kafka_offset is string/],
  ])('gives the line of the mistake in %j', (settings, message) => {
    expect(() => newTableFields(pipeline(settings))).toThrow(failure('usage', message));
  });
});

describe('planRows on an existing table', () => {
  it('fills undeclared columns by name, adds none of its own, and warns once', async () => {
    const plan = planRows(
      pipeline({ columns: { ID: 'long' } }),
      existing({ note: 'string', id: 'long not null' }),
    );
    expect(plan.warnings).toEqual([expect.stringContaining('no _rescued')]);
    const result = await run(plan, [{ id: 1, note: 'a', other: 1 }, { note: 'b' }]);
    expect(result.rows).toEqual([{ note: 'a', id: 1 }]);
    expect(result.counts).toMatchObject({ deadLetters: 1, rowsWithIgnoredFields: 1 });
    expect(result.schemaChange).toBeUndefined();
  });

  it('adds declared columns as nullable, and still holds new rows to NOT NULL', async () => {
    const columns = { at: 'timestamp_ntz not null', device: 'struct<width: int>', _rescued: 'string' };
    const plan = planRows(pipeline({ columns }), existing({ device: 'struct<os: string>' }));
    const result = await run(plan, [{ at: '2026-03-01T10:00:00', device: { os: 'a', width: 1 }, x: 1 }, {}]);
    expect(result.rows).toEqual([
      { device: { os: 'a', width: 1 }, at: '2026-03-01T10:00:00', _rescued: '{"x":1}' },
    ]);
    expect(result.fields.every((field) => field.nullable)).toBe(true);
    expect(result.schemaChange?.protocol?.writerFeatures).toContain('timestampNtz');
    expect(result.counts.deadLetters).toBe(1);
  });

  it('writes under the physical names of a table that maps its columns', async () => {
    const options = { partitionColumns: ['the day'], properties: { 'delta.columnMapping.mode': 'name' } };
    const plan = planRows(pipeline({}), existing({ 'the day': 'date', 'user id': 'long' }, options));
    const message = { 'the day': '2026-03-01', 'user id': 1, added: 'x' };
    expect((await run(plan, [message])).rows).toEqual([message]);
  });

  it.each([
    [{ columns: { id: 'int' } }, /^weir.yaml:10: column id is declared as int, but the table has bigint/],
    [{ columns: { items: 'array<struct<n: string>>' } }, /column items\[\].n is declared as string/],
    [
      { columns: { id: 'long' }, partitionBy: ['id'] },
      /partitionBy is \[id\], but the table is not partitioned/,
    ],
    [{ unknownFields: 'rescue' }, /has no _rescued/],
  ])('refuses %j', (settings, message) => {
    const table = existing({ id: 'long', items: 'array<struct<n: int>>' });
    expect(() => planRows(pipeline(settings), table)).toThrow(failure('usage', message));
  });

  it('refuses a NOT NULL column that nothing can fill', () => {
    const table = existing({ id: 'long', _rescued: 'string not null' });
    expect(() => planRows(pipeline({}), table)).toThrow(failure('usage', /_rescued is NOT NULL/));
  });
});

describe("a table's own rules", () => {
  const generated = (sql) => ({ 'delta.generationExpression': sql });

  it('turn away rows for which a constraint or an invariant is false or null', async () => {
    const invariant = { 'delta.invariants': JSON.stringify({ expression: { expression: "tag <> 'x'" } }) };
    const properties = { 'delta.constraints.positive': 'n > 0' };
    const plan = planRows(pipeline({}), existing({ n: 'int', tag: ['string', invariant] }, { properties }));
    const { rows, dead } = await run(plan, [
      { n: 1, tag: 'a' },
      { n: 0, tag: 'a' },
      { tag: 'a' },
      { n: 1, tag: 'x' },
    ]);
    expect(rows).toEqual([{ n: 1, tag: 'a' }]);
    expect(dead.map((letter) => letter.error)).toEqual([
      "the table's constraint positive does not hold: n > 0",
      "the table's constraint positive does not hold: n > 0",
      "the table's invariant tag does not hold: tag <> 'x'",
    ]);
  });

  it('take a column name in double quotes as delta-rs means it', async () => {
    const properties = { 'delta.constraints.named': `"Name" <> ''` };
    const plan = planRows(pipeline({}), existing({ Name: 'string' }, { properties }));
    expect((await run(plan, [{ Name: '' }, { Name: 'a' }])).rows).toEqual([{ Name: 'a' }]);
  });

  it('compute a generated column, or hold its `from` to the same value', async () => {
    const table = existing({ day: ['date', generated('CAST(ts AS DATE)')], ts: 'timestamp' });
    const records = [
      { ts: '2026-03-01T10:00:00Z', d: '2026-03-01' },
      { ts: '2026-03-02T10:00:00Z', d: '2026-03-01' },
    ];
    const computed = await run(planRows(pipeline({}), table), records);
    expect(computed.rows).toMatchObject([{ day: '2026-03-01' }, { day: '2026-03-02' }]);
    const given = await run(
      planRows(pipeline({ columns: { day: { type: 'date', from: 'd' } } }), table),
      records,
    );
    expect(given.dead).toMatchObject([{ _kafka_offset: 1, error_code: 'constraint_violated' }]);
  });

  it.each([
    [
      existing({ a: 'string' }, { properties: { 'delta.constraints.odd': 'soundex(a) = a' } }),
      /constraint odd/,
    ],
    [existing({ a: 'string', b: ['string', generated('soundex(a)')] }), /generated column b/],
    [existing({ a: ['int', generated('b')], b: ['int', generated('a')] }), /depends on itself/],
  ])('stop the pipeline, by name, where they cannot be evaluated', (table, message) => {
    expect(() => planRows(pipeline({}), table)).toThrow(failure('stop', message));
  });
});
