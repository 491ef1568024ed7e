import { waitFor } from '@weir/compactor';
import { tablesOf } from '@weir/maintenance';
import { silentLogger, systemRandom } from '@weir/runtime';
import { expect, it } from 'vitest';
import { briskClock, gate, memoryWorld } from '../../services/ingester/test/world.ts';

it('weir wait counts dead letters that are committed, and not yet in their table', async () => {
  const world = memoryWorld();
  world.append(['bad', 'worse', 1]);
  const publishing = gate();
  const put = async (real, ...args) => publishing.pass().then(() => real(...args));
  const run = world.start({}, { untilCaughtUp: true, deadLetterStore: { put } });
  await publishing.reached;
  expect(await world.deadOffsets()).toEqual([]);

  const openTable = (location) => world.open(world.storeAt(location));
  const env = { clock: briskClock, random: systemRandom, logger: silentLogger, openTable };
  const { completeThroughMs } = await waitFor({ throughMs: 0 }, tablesOf([world.config()])[0], env, {
    deadlineMs: 0,
  });
  const state = await waitFor({ throughMs: completeThroughMs }, tablesOf([world.config()])[0], env, {
    deadlineMs: 0,
  });
  expect(state.counts).toEqual({ deadLetters: 2, rows: 1 });
  publishing.open();
  await run.ended;
});
