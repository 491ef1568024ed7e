/** What happens only in drifting runs, whose ingesters also widen `amount` by themselves. */
import { parseColumnType } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import type { Alteration } from '@weir/maintenance';
import { alterColumns } from '@weir/sink';
import type { World } from '../world/world.ts';
import { OPTIMIZE, VACUUM } from './chores.ts';
import { command } from './command.ts';
import type { Operation } from './operation.ts';
import { produce } from './topic-events.ts';

/** An operator goes by a table that may have changed since, and that may have a change data feed. */
const REFUSALS = [
  'value_would_change',
  'unknown_column',
  'cannot_alter',
  'bad_table_definition',
  'unsupported_table',
];

function drawAlteration({ dice, model }: World, config: PipelineConfig): Alteration {
  const [name, other] = model.main.newest.columns.has('total') ? ['total', 'amount'] : ['amount', 'total'];
  // Only a string takes the rescued text back, and few runs have any by then.
  const type = parseColumnType(
    dice.chance(0.6) ? 'string' : dice.pick(['bigint', 'double', 'decimal(12,1)']),
  );
  const types = [{ path: [name], type }];
  const renames = [{ path: [name], name: other }];
  // A config that states its partitioning would stop at another.
  const partitionBy =
    config.table.partitionBy.length > 0 ? undefined : dice.pick([[], ['day'], ['kind', 'day']]);
  return dice.pick([
    { types },
    { types },
    { renames },
    { drops: [['extra_0']] },
    { types, renames, partitionBy },
  ]);
}

const ALTER: Operation = {
  name: 'ALTER',
  weight: 5,
  start(world, { config }) {
    const alteration = drawAlteration(world, config);
    world.spawn(
      command('alter', config, ({ table, options }) => alterColumns(table, alteration, options), REFUSALS),
    );
  },
};

const OVERTAKEN_ALTER: Operation = {
  name: 'a crash, or other writers, between the rewrite and the commit of an ALTER',
  weight: 5,
  start(world, fleet) {
    world.traps.push({
      moment: 'after',
      matches: ({ verb, key }) => verb === 'PUT' && /part-\w{16}-/.test(key),
      spring(process) {
        if (world.dice.chance(0.25)) return process.crash();
        process.freeze(7000);
        produce(world);
        world.dice.pick([undefined, OPTIMIZE, VACUUM, ALTER])?.start(world, fleet);
      },
    });
    ALTER.start(world, fleet);
  },
};

export const ALTERATIONS: readonly Operation[] = [ALTER, OVERTAKEN_ALTER];
