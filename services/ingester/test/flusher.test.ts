import { setTimeout } from 'node:timers/promises';
import { encodeBatch } from '@weir/rows';
import { expect, it } from 'vitest';
import { COMMIT_KEY, gate, memoryWorld, soon, span } from './world.ts';

it('shapes no batch while one that adds a column is on its way, and goes on afterwards', async () => {
  const world = memoryWorld();
  const settings = { flush: { interval: '1h', maxRecords: 10 }, table: { unknownFields: 'add' } };
  const append = (ids) => world.log().append(ids.map((id) => ({ value: JSON.stringify({ id, more: id }) })));
  world.append(span(0, 9));
  await world.catchUp(settings);

  const hadColumn = [];
  const workers = {
    count: 2,
    encodeBatch: async (task) => {
      hadColumn.push(task.plan.fields.some(({ name }) => name === 'more'));
      return encodeBatch(task);
    },
  };
  const commit = gate();
  const create = async (real, key, bytes) => {
    if (COMMIT_KEY.test(key) && Buffer.from(bytes).includes('"add"')) await commit.pass();
    return real(key, bytes);
  };
  append(span(10, 19));
  const run = world.start(settings, { env: { workers }, store: { create } });
  await commit.reached;
  append(span(20, 29));
  await soon(() => expect(run.progress().lag).toBe(20n));
  // Time enough for the fetched records to be cut into a batch.
  await setTimeout(200);
  commit.open();

  await world.reaches(30);
  expect(hadColumn).toEqual([false, true]);
  expect(await world.ids()).toEqual(span(0, 29));
});
