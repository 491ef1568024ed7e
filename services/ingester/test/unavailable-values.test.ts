import { valueAt } from '@weir/columns';
import { readFileRows } from '@weir/table';
import { expect, it } from 'vitest';
import { memoryWorld } from './world.ts';

const SETTINGS = {
  source: { envelope: 'debezium' },
  table: { columns: { id: 'long', bio: 'string' } },
  write: { mode: 'upsert', key: ['id'] },
};
const UNSENT = '__debezium_unavailable_value';

const update = (lsn, bio) => ({ op: 'u', before: null, after: { id: 1, bio }, source: { lsn } });
const removal = (lsn) => ({ op: 'd', before: { id: 1 }, after: null, source: { lsn } });

async function biosAfter(batches) {
  const world = memoryWorld();
  for (const events of batches) {
    const records = events.map((event) => ({ key: '{"id":1}', value: JSON.stringify(event) }));
    world.kafka.partition({ topic: world.topic, partition: 0 }).append(records);
    await world.catchUp(SETTINGS);
  }
  const snapshot = await world.open().load();
  const bios = [];
  for await (const file of snapshot.liveFiles()) {
    for await (const { columns, length } of readFileRows(world.store, snapshot, file, ['bio']))
      for (let row = 0; row < length; row++) bios.push(valueAt(columns[0], row));
  }
  return bios;
}

it.each([
  ['the table, after an older update', [update(1, 'old')], 'stored'],
  ['the table, after an older delete', [removal(1)], 'stored'],
  ['the batch, after a newer update', [update(6, 'new')], 'new'],
  ['nowhere, once a delete has taken the row', [removal(6), update(1, 'old')], null],
])('an unsent value comes from %s, wherever batches end', async (_, between, expected) => {
  const [first, last] = [update(5, 'stored'), update(9, UNSENT)];
  expect(await biosAfter([[first], [...between, last]])).toEqual([expected]);
  expect(await biosAfter([[first], between, [last]])).toEqual([expected]);
});
