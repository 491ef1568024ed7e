/** What Spark does to an Iceberg table in a catalog, beside the ingesters, and how an operator answers their stops. */
import { restoreTable } from '@weir/operations';
import { ForeignEngine } from '../../../libs/iceberg/test/foreign-engine.ts';
import { confirmOffsets } from '../../../libs/operations/src/offsets/repairs.ts';
import type { Fleet } from '../fleet.ts';
import { PIPELINE } from '../model/entries.ts';
import type { IcebergModel } from '../model/iceberg-model.ts';
import { CATALOG_URI, TABLE_NAME } from '../world/catalog-server.ts';
import type { SimulatedProcess } from '../world/simulated-process.ts';
import type { World } from '../world/world.ts';
import { command } from './command.ts';
import type { Operation } from './operation.ts';
import { RESTORE_REFUSALS } from './repairs.ts';

function spark(world: World, { config }: Fleet, job: (engine: ForeignEngine) => Promise<unknown>): void {
  world.spawn(
    command('spark', config, ({ process, table }) => {
      const catalog = {
        uri: CATALOG_URI,
        name: TABLE_NAME,
        send: world.catalog.send.bind(world.catalog, process),
      };
      // Weir promises nothing about another engine's jobs.
      return job(new ForeignEngine(table, catalog, process.env.clock, process.env.random)).catch(() => {});
    }),
  );
}

const foreign = (
  name: string,
  weight: number,
  job: (engine: ForeignEngine, world: World) => Promise<unknown>,
): Operation => ({
  name,
  weight,
  start: (world, fleet) => spark(world, fleet, (engine) => job(engine, world)),
});

export const FOREIGN_MAINTENANCE: readonly Operation[] = [
  foreign("another engine's rewrite", 4, (engine) => engine.rewriteDataFiles()),
  foreign("another engine's expiry", 3, (engine, { dice }) => engine.expireSnapshots(dice.pick([1, 1, 3]))),
  foreign("another engine's rewrites, and then its expiry", 4, async (engine, { dice }) => {
    for (let rewrites = dice.between(1, 3); rewrites > 0; rewrites--) await engine.rewriteDataFiles();
    await engine.expireSnapshots();
  }),
];

/** One to a run, since the operator knows only how to undo one. */
export function rollBack(world: World, fleet: Fleet): void {
  const { dice } = world;
  spark(world, fleet, async (engine) => {
    const isReplacement = dice.chance(0.25);
    if (!(await (isReplacement ? engine.createOrReplace() : engine.rollBack(dice.between(1, 3))))) return;
    world.count(isReplacement ? 'replaced by another engine' : 'rolled back by another engine');
    // Each of these hides the rollback from a check that goes by sequence numbers, or by the snapshots that are left.
    if (dice.chance(0.5)) await engine.rewriteDataFiles();
    if (dice.chance(0.3)) await engine.expireSnapshots();
  });
}

/** A stop needs a cause: a rollback, or an expiry that could hide one. The operator restores if that is possible. */
export function answerStops(world: World, fleet: Fleet): void {
  const { model, dice } = world;
  const table = model.main as IcebergModel;
  let lastWhole = 0;
  let repair: SimulatedProcess | undefined;
  model.addRule({
    afterChange() {
      if (table.hasGap) model.justifiedStops.add('log_gap');
      if (table.newest.rollback === 'open') model.justifiedStops.add('foreign_restore');
      if (!table.versions[table.headVersion]!.rollback) lastWhole = table.headVersion;
    },
    afterStop({ code }) {
      if ((code !== 'foreign_restore' && code !== 'log_gap') || repair?.isAlive) return;
      const { config } = fleet;
      const restores =
        table.newest.rollback === 'open' && table.offers(table.versions[lastWhole]!) && dice.chance(0.8);
      const request = { location: config.table.location, version: lastWhole };
      repair = world.spawn(
        restores
          ? command(
              'restore',
              config,
              ({ process, access }) => restoreTable(process.env, { ...request, access }),
              RESTORE_REFUSALS,
            )
          : command('confirm', config, ({ table }) => confirmOffsets(table, PIPELINE)),
      );
    },
  });
}
