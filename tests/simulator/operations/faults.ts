import { ingester } from '../fleet.ts';
import { addingColumns, redrawSettings } from '../pipeline-config.ts';
import type { SimulatedProcess } from '../world/simulated-process.ts';
import type { World } from '../world/world.ts';
import type { Operation } from './operation.ts';

const HOUR_MS = 3_600_000;

function anyProcess({ dice, processes }: World): SimulatedProcess | undefined {
  return dice.pick([...processes]);
}

/** S3 throttles by prefix, so one of the two tables may be slow alone. */
export function throttle({ scheduler, weather }: World, prefix: string, durationMs: number): void {
  const prefixes = weather.throttledPrefixes;
  prefixes.push(prefix);
  scheduler.after(durationMs, () => prefixes.splice(prefixes.indexOf(prefix), 1));
}

export const FAULTS: readonly Operation[] = [
  { name: 'crash', weight: 1, start: (world) => anyProcess(world)?.crash() },
  { name: 'freeze', weight: 2, start: (world) => anyProcess(world)?.freeze(world.dice.between(100, 12_000)) },
  { name: 'SIGTERM', weight: 1, start: (world) => anyProcess(world)?.terminate() },
  {
    name: 'stale owner',
    weight: 3,
    start: (world) => anyProcess(world)?.memberships.at(-1)?.evict(world.dice.between(0, 15_000)),
  },
  {
    name: 'config change',
    weight: 1,
    start({ dice, producer }, fleet) {
      const config = redrawSettings(fleet.config, dice);
      fleet.config = producer.drifts ? addingColumns(config) : config;
      dice.pick([...fleet.ingesters])?.terminate();
    },
  },
  {
    name: 'a spell of onBadRecord: stop',
    weight: 1,
    start({ dice, model, scheduler }, fleet) {
      model.justifiedStops.add('bad_record');
      fleet.config = { ...fleet.config, onBadRecord: 'stop' };
      dice.pick([...fleet.ingesters])?.terminate();
      scheduler.after(8000, () => {
        fleet.config = { ...fleet.config, onBadRecord: 'dead-letter' };
      });
    },
  },
  { name: 'catch-up run', weight: 1, start: (world, { config }) => world.spawn(ingester(config, true)) },
  {
    name: 'broker outage',
    weight: 1,
    start({ dice, scheduler, weather }) {
      weather.brokerOutages++;
      scheduler.after(dice.between(100, 5000), () => weather.brokerOutages--);
    },
  },
  {
    name: 'throttling',
    weight: 2,
    start(world) {
      const prefix = world.dice.pick([
        '',
        world.home === 'delta' ? '_delta_log/' : 'metadata/',
        '_dead_letters/',
      ]);
      throttle(world, prefix, world.dice.between(100, 8000));
    },
  },
  {
    name: 'leap in time',
    weight: 1,
    start: ({ dice, scheduler }) => scheduler.leap(dice.pick([1, 24]) * HOUR_MS),
  },
];
