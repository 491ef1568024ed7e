import { parseConfig } from '@weir/config';
import { DeltaTable } from '@weir/delta';
import { emptyLedgerChange } from '@weir/ledger';
import { encodeRecords, newTableFields } from '@weir/rows';
import { systemClock, systemRandom } from '@weir/runtime';
import { commitRecords, PipelineTable, uploadRecords, withSchemas } from '@weir/sink';
import { expect, it } from 'vitest';
import { batchOf, tableOf } from '../../libs/rows/test/harness.ts';
import { MemoryStore } from '../../libs/store/test/memory-store.ts';

const names = ['a', 'b'];
const MESSAGES = {
  json: [{ a: 1 }, { b: 1 }],
  avro: [Buffer.of(0, 0, 0, 0, 0, 2), Buffer.of(0, 0, 0, 0, 1, 2)],
};

it.each(['json', 'avro'])('two instances that add columns at once converge: %s', async (format) => {
  const pipelines = [{ name: 'p', source: { topic: 't', format }, table: { location: '/lake/t' } }];
  const settings = {
    kafka: { brokers: 'localhost:9092' },
    schemaRegistry: { url: 'http://127.0.0.1' },
    pipelines,
  };
  const [config] = parseConfig(JSON.stringify(settings)).pipelines;
  const store = new MemoryStore(systemClock);
  const time = { clock: systemClock, random: systemRandom };
  const logger = { debug() {}, info() {}, warn() {} };
  const schema = async (id) => {
    const text = JSON.stringify({ type: 'record', name: 'R', fields: [{ name: names[id], type: 'long' }] });
    return { format: 'avro', text, references: [], label: `schema ${id}` };
  };
  const env = {
    ...time,
    logger,
    openRegistry: () => ({ schema }),
    openTable: (_, access) => new DeltaTable({ store, ...time, ...access }),
  };
  const tables = names.map(
    () => new PipelineTable(config, env, { logger, retry: { retries: 3, minWaitMs: 0, maxWaitMs: 0 } }),
  );
  await tables[0].commit(tableOf(newTableFields(config)), { operation: 'CREATE TABLE' });

  const prepare = async (i) => {
    await tables[i].refresh();
    const { snapshot, plan } = await tables[i].state();
    const records = await withSchemas(tables[i], plan, (known) =>
      encodeRecords(known, batchOf([MESSAGES[format][i]])),
    );
    const uploaded = await uploadRecords(tables[i], { batchId: names[i], records, shapedFor: snapshot });
    const claim = { operation: 'WRITE', outboxSlot: 'slot', ledgerFor: emptyLedgerChange };
    return async () => (await commitRecords(tables[i], uploaded, claim)).kind;
  };
  const [first, second] = [await prepare(0), await prepare(1)];
  expect([await first(), await second()]).toEqual(['committed', 'conflict']);
  expect(await (await prepare(1))()).toBe('committed');
  const { fields, version } = await tables[0].refresh();
  expect(fields.slice(-2).map(({ name }) => name)).toEqual(names);
  expect(version).toBe(2);
});
