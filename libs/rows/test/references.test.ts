import { parseConfig } from '@weir/config';
import { describe, expect, it } from 'vitest';
import { newTableFields, planRows } from '../src/plan/planner.ts';
import { run, tableOf } from './harness.ts';

function planWith(value: string, { columns, ...settings }) {
  const table = { location: '/lake/t', columns: { id: 'int', name: 'string', ...columns } };
  const text = JSON.stringify({ pipelines: [{ name: 'p', source: { topic: 't' }, table, ...settings }] });
  const [config] = parseConfig(text, { env: { VALUE: value } }).pipelines;
  return planRows(config, tableOf(newTableFields(config)));
}

const computed = (from) => ({ columns: { made: { type: 'int', from } } });

describe('an error about an expression', () => {
  it.each([
    ['hunter2', { filter: "name = '${VALUE}' AND" }],
    ['hunter2', { filter: '${VALUE}(name)' }],
    ['hunter2', { checks: { known: "name = 'a' ${VALUE}" } }],
    ["hun'ter2", { filter: "name = '${VALUE}'" }],
    ['hunter2', computed("length('${VALUE}', 1, 2)")],
    ['hunter2', computed("year(DATE 'x${VALUE}')")],
    ['hunter2'.repeat(40), computed("year(DATE '${VALUE}')")],
    ['(hunter2', { filter: "name RLIKE '${VALUE}'" }],
    ['hunter2', { columns: { made: '${VALUE}' } }],
    ['hunter2', { write: { mode: 'upsert', key: 'id', deleteWhen: "name = '${VALUE}' OR" } }],
  ])('shows the reference and not its value %s, in %j', (value, settings) => {
    let error: Error;
    try {
      planWith(value, settings);
    } catch (thrown) {
      error = thrown;
    }
    expect(error.message).toContain('${VALUE}');
    expect(`${error.message} ${error.hint} ${error.cause}`).not.toMatch(/hun|ter2/i);
  });

  it('still says what is wrong', () => {
    expect(() => planWith('north', { filter: "lowr(name) = '${VALUE}'" })).toThrow(/function lowr/);
  });

  it.each([{ checks: { known: "name = '${VALUE}'" } }, computed("CAST(concat(name, '${VALUE}') AS int)")])(
    'keeps the value out of dead letters too, with %j',
    async (settings) => {
      const { dead } = await run(planWith('hunter2', settings), [{ id: 1, name: 'a' }]);
      expect(dead).toHaveLength(1);
      expect(dead[0].error).not.toContain('hunter2');
    },
  );
});
