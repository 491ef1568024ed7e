import { formatColumnType } from '@weir/columns';
import { describe, expect, it } from 'vitest';
import { planRows } from '../src/plan/planner.ts';
import { pipeline, planFor, run, tableOf } from './harness.ts';

const added = ({ fields }) =>
  fields
    .filter(({ name }) => !name.startsWith('_'))
    .map(({ name, type }) => `${name} ${formatColumnType(type)}`);

function nextPlan(settings, { schemaChange }) {
  return planRows(pipeline(settings), schemaChange);
}

describe('fields with no column', () => {
  it('are counted under ignore and refused under reject, unless an expression uses them', async () => {
    const settings = { columns: { id: 'long' }, filter: 'amount > 0' };
    const records = [
      { id: 1, amount: 2.5 },
      { id: 2, amount: 1, other: 1 },
    ];
    const ignored = await run(planFor({ ...settings, unknownFields: 'ignore' }), records);
    expect(ignored.counts).toMatchObject({ rows: 2, rowsWithIgnoredFields: 1 });
    expect(ignored.rows[0]).not.toHaveProperty('_rescued');
    const rejected = await run(planFor({ ...settings, unknownFields: 'reject' }), records);
    expect(rejected.dead).toMatchObject([{ _kafka_offset: 1, error_code: 'unknown_field' }]);
  });

  it('are still rescued when an expression looks at the whole message', async () => {
    const plan = planFor({ columns: { id: 'long' }, filter: "$value LIKE '%click%'" });
    expect((await run(plan, [{ id: 1, event: 'click' }])).rows).toMatchObject([
      { _rescued: '{"event":"click"}' },
    ]);
  });
});

describe('unknownFields: add', () => {
  it('makes a dead letter of a message that is no object, before the table has any column', async () => {
    expect((await run(planFor({}), ['[1]', '5', '"a"', 'null'])).counts).toMatchObject({
      rows: 0,
      deadLetters: 4,
    });
  });

  it('adds columns with their data, nested ones too, and then needs one pass', async () => {
    const plan = planFor({});
    const first = await run(plan, [{ id: 1 }, { ID: 2, device: { os: 'ios' } }]);
    expect(added(first)).toEqual(['id bigint', 'device struct<os: string>']);
    expect(first.rows).toMatchObject([
      { id: 1, device: null, _rescued: null },
      { id: 2, device: { os: 'ios' } },
    ]);

    const grown = nextPlan({}, first);
    expect(await run(grown, [{ id: 3 }])).toMatchObject({ passes: 1, schemaChange: undefined });
    const third = await run(grown, [{ device: { width: 5 } }]);
    expect(third.rows).toMatchObject([{ device: { os: null, width: 5 } }]);
  });

  it('rescues what can never be a column, without a second pass', async () => {
    const plan = planFor({ columns: { tag: { type: 'string', from: 'name' } }, unknownFields: 'add' });
    const result = await run(plan, [{ 'a b': 1, empty: null, tag: 'shadowed', _kafka_offset: 9 }]);
    expect(result).toMatchObject({ passes: 1, schemaChange: undefined });
    expect(JSON.parse(result.rows[0]._rescued)).toMatchObject({
      'a b': 1,
      tag: 'shadowed',
      _kafka_offset: 9,
    });
  });

  it('does not grow a computed struct from the field that shares its name', async () => {
    const plan = planFor({
      columns: { user: { type: 'struct<id: long>', from: 'after' } },
      unknownFields: 'add',
    });
    expect(await run(plan, [{ after: { id: 1 }, user: { name: 'x' } }])).toMatchObject({
      schemaChange: undefined,
      rows: [{ user: { id: 1 }, _rescued: '{"user":{"name":"x"}}' }],
    });
  });

  it('gives a column to a field that only an expression uses', async () => {
    const settings = {
      columns: { day: { type: 'date', from: 'ts' } },
      unknownFields: 'add',
      filter: "event <> 'heartbeat' AND device IS NOT NULL",
    };
    const plan = planFor(settings);
    const message = { event: 'click', ts: '2026-03-01T10:00:00Z', device: { os: 'ios' } };
    const first = await run(plan, [message]);
    expect(first.rows).toMatchObject([{ ...message, day: '2026-03-01' }]);
    const wider = { ...message, device: { os: 'ios', width: 5 } };
    expect((await run(nextPlan(settings, first), [wider])).rows).toMatchObject([wider]);
  });

  it('takes no column from a record that is filtered or bad', async () => {
    const plan = planFor({ filter: 'id > 0', checks: { small: 'id < 9' } });
    expect(added(await run(plan, [{ id: 0, a: 1 }, { id: 9, b: 1 }, { id: 1 }]))).toEqual(['id bigint']);
    expect((await run(plan, [{ id: 0 }])).schemaChange).toBeUndefined();
  });

  it('gives the table _rescued once a field has nowhere else to go', async () => {
    const plan = planRows(
      pipeline({ maxColumns: 2 }),
      tableOf([{ name: 'id', type: { kind: 'long' }, nullable: true }]),
    );
    const { rows, counts } = await run(plan, [
      { id: 1, a: 1, _rescued: null },
      { id: 2, b: 1 },
    ]);
    expect(rows).toEqual([
      { id: 1, a: 1, _rescued: null },
      { id: 2, a: null, _rescued: '{"b":1}' },
    ]);
    expect(counts.rowsWithIgnoredFields).toBe(0);
  });
});
