/** What happens only to keyed tables. */
import { deleteRows } from '@weir/maintenance';
import { KEY_COUNT } from '../world/producer.ts';
import { OPTIMIZE } from './chores.ts';
import { command } from './command.ts';
import type { Operation } from './operation.ts';
import { produce, sendLater } from './topic-events.ts';

const DELETE: Operation = {
  name: 'DELETE',
  weight: 3,
  start(world, { config }) {
    const where = `k = ${world.dice.between(0, KEY_COUNT - 1)}`;
    world.spawn(command('delete', config, ({ table, options }) => deleteRows(table, { ...options, where })));
  },
};

const SAME_KEY_EVERYWHERE: Operation = {
  name: 'one key in every partition',
  weight: 3,
  start({ dice, producer }) {
    const key = dice.between(0, KEY_COUNT - 1);
    for (const partition of producer.records.keys()) producer.send(partition, ['click'], undefined, key);
  },
};

const OVERTAKEN_OPTIMIZE: Operation = {
  name: 'merges between the rewrite and the commit of an OPTIMIZE',
  weight: 3,
  start(world, fleet) {
    world.traps.push({
      moment: 'after',
      matches: ({ verb, key }) => verb === 'PUT' && /part-\w{16}-/.test(key),
      spring(process) {
        process.freeze(7000);
        produce(world);
      },
    });
    OPTIMIZE.start(world, fleet);
  },
};

/** Deletes of keys that have no row touch no file, so only the merge state shows that their writers have met. */
const DELETES_EVERYWHERE: Operation = {
  name: 'deletes in every partition, and then older puts',
  weight: 3,
  start(world) {
    const { dice, producer } = world;
    if (producer.connector) return;
    const firstKey = KEY_COUNT + dice.between(0, 1000) * KEY_COUNT;
    for (const partition of producer.records.keys()) {
      const key = firstKey + partition;
      sendLater(world, 0, [{ kind: 'closure', key, rank: 2, partition }]);
      sendLater(world, 6000, [{ kind: 'click', key, rank: 1, partition }]);
    }
  },
};

export const KEYED_OPERATIONS: readonly Operation[] = [
  DELETES_EVERYWHERE,
  DELETE,
  SAME_KEY_EVERYWHERE,
  OVERTAKEN_OPTIMIZE,
];
