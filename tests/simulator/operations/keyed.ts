/** What happens only to keyed tables. */
import { deleteRows } from '@weir/writes';
import { KEY_COUNT } from '../world/producer.ts';
import { OPTIMIZE } from './chores.ts';
import { command } from './command.ts';
import type { Operation } from './operation.ts';
import { produce } from './topic-events.ts';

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

export const KEYED_OPERATIONS: readonly Operation[] = [DELETE, SAME_KEY_EVERYWHERE, OVERTAKEN_OPTIMIZE];
