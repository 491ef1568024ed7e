import { parseConfig } from '@weir/config';
import { silentLogger, systemRandom, WeirError } from '@weir/runtime';
import { describe, expect, it } from 'vitest';
import { Workshop } from '../../../libs/operations/test/workshop.ts';
import { Stops, StopWatch } from '../src/stop-watch.ts';

/** Whether a pipeline that stopped with this code gets another try within an hour, with `meanwhile` done first. */
async function isTriedAgain(code: string, meanwhile = async (_: Workshop) => {}) {
  const world = new Workshop();
  world.append([1, 2]);
  await world.catchUp();
  const stop = { cause: new WeirError('stop', code, code), snapshot: await world.open().load() };
  await meanwhile(world);
  const ended = new AbortController();
  let nowMs = 0;
  const sleep = async (delayMs) => {
    nowMs += delayMs;
    if (nowMs > 3_600_000) ended.abort();
  };
  const env = {
    ...world.env(),
    clock: { nowMs: () => nowMs, sleep },
    random: systemRandom,
    logger: silentLogger,
  };
  await new StopWatch(world.config(), env, { signal: ended.signal }).untilNextTry(stop, 20, () => {});
  return !ended.signal.aborted;
}

describe('a stopped pipeline', () => {
  it.each(['bad_record', 'store_refused', 'column_type_mismatch'])('tries again after %s', async (code) => {
    expect(await isTriedAgain(code)).toBe(true);
  });

  it.each(['kafka_log_truncated', 'topic_replaced', 'kafka_data_lost'])(
    'waits for an operator after %s, whatever else is committed',
    async (code) => {
      const grow = async (world) => {
        world.append([3]);
        await world.catchUp();
      };
      expect(await isTriedAgain(code, grow)).toBe(false);
      expect(await isTriedAgain(code, (world) => world.reset('earliest', { allowDuplicates: true }))).toBe(
        true,
      );
    },
  );

  it('stays stopped through a reload that only adds topics', () => {
    const reading = (source) => {
      const pipelines = [{ name: 'main', source, table: { location: '/lake/events' } }];
      return parseConfig(JSON.stringify({ pipelines })).pipelines[0];
    };
    const stop = { cause: new WeirError('stop', 'kafka_log_truncated', 'truncated'), snapshot: undefined };
    const stops = new Stops();
    stops.set(reading({ topics: ['a', 'b'] }), stop);
    expect(stops.of(reading({ topics: ['c', 'b', 'a'] }))).toBe(stop);
    expect(stops.of(reading({ topics: ['a'] })), 'the topic at fault may have gone').toBeUndefined();
    expect(stops.of(reading({ topics: ['a', 'b'] }))).toBe(stop);
  });

  it('does not start again on a table that was deleted', async () => {
    const remove = async (world) => void (await world.store.delete(await world.keys('')));
    expect(await isTriedAgain('bad_record', remove)).toBe(false);
  });
});
