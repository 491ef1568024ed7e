/** Maintenance, each run as a process of its own, so that faults hit it too. */

import type { PassReport } from '@weir/compactor';
import type { PipelineConfig } from '@weir/config';
import { pendingOutboxKeys } from '@weir/ledger';
import { optimizeTable, tablesOf, vacuumTable } from '@weir/maintenance';
import { cleanUpLog } from '@weir/sink';
import { runCompactor } from '../../../services/compactor/src/compactor.ts';
import { BUSY_COMPACTOR_NAME } from '../model/rules/only-sealed-files.ts';
import { Violation } from '../model/violation.ts';
import type { World } from '../world/world.ts';
import { command } from './command.ts';
import type { Operation } from './operation.ts';

const DAY_MS = 86_400_000;
/** The store's faults, and lost races, which the next pass mends. */
const PASSING_FAULTS = new Set(['delete_failed', 'commit_contention']);

export const VACUUM: Operation = {
  name: 'VACUUM at zero retention',
  weight: 2,
  start: (world, { config }) =>
    world.spawn(
      command('vacuum', config, ({ table, deadLetters, options }) => {
        const atOnce = { ...options, retainMs: 0, force: true };
        if (world.dice.chance(0.2)) return vacuumTable(deadLetters, atOnce);
        return vacuumTable(table, {
          ...atOnce,
          spare: async ({ txns }) => pendingOutboxKeys(txns, (await deadLetters.load())?.txns),
        });
      }),
    ),
};

export const OPTIMIZE: Operation = {
  name: 'OPTIMIZE',
  weight: 2,
  start(world, { config }) {
    const canCluster = config.write.mode !== 'append' && world.dice.chance(0.5);
    const clustering = canCluster ? { zOrderBy: ['k'], targetFileSizeBytes: 1500 } : {};
    world.spawn(
      command('optimize', config, ({ table, options }) =>
        optimizeTable(table, { ...options, ...clustering }),
      ),
    );
  },
};

export const LOG_CLEAN_UP: Operation = {
  name: 'log clean-up',
  weight: 2,
  start(world, { config }) {
    // Clean-up spares all that was written since midnight.
    world.scheduler.leap(DAY_MS);
    world.spawn(command('clean-up', config, ({ table }) => cleanUpLog(table, world.scheduler.wallMs)));
  },
};

function startCompactor(world: World, name: string, config: PipelineConfig, leastMs: number = 1000): void {
  const onPass = ({ errors }: PassReport): void =>
    world.check(() => {
      const error = errors.find(({ kind, code }) => kind !== 'transient' && !PASSING_FAULTS.has(code));
      if (error) throw new Violation('no needless stop', `a pass failed with ${error.code}`, error);
    });
  const compactor = world.spawn(
    command(name, config, ({ process: { env, signal } }) =>
      runCompactor(tablesOf([config]), env, { signal, observer: { onPass } }),
    ),
  );
  world.scheduler.after(world.dice.between(leastMs, leastMs + 9000), () => compactor.terminate());
}

const COMPACTOR: Operation = {
  name: 'compactor',
  weight: 2,
  start: (world, { config }) => startCompactor(world, 'compactor', config),
};

/** Nothing is ever idle for it. Its files are so small that a keyed table's are clustered into several. */
export const BUSY_COMPACTOR: Operation = {
  name: 'compactor of a busy table',
  weight: 3,
  start(world, { config }) {
    const { dice } = world;
    const targetFileSizeBytes = dice.pick([1500, 4000, 4000, 1 << 20]);
    startCompactor(
      world,
      BUSY_COMPACTOR_NAME,
      {
        ...config,
        table: { ...config.table, sealAfterMs: dice.pick([0, 3000]) },
        compaction: { everyMs: 1000, idleForMs: 1000 * DAY_MS, targetFileSizeBytes, zOrderBy: [] },
      },
      12_000,
    );
  },
};

export const ROW_EXPIRY: Operation = {
  name: 'compactor that expires rows',
  weight: 2,
  start(world, fleet) {
    const { config } = fleet;
    const expire = {
      by: world.dice.pick(['day', '_kafka_timestamp', '_kafka_timestamp']),
      afterMs: world.dice.between(1000, 12_000),
    };
    // Merged files hold rows of many times, and so must be cut.
    OPTIMIZE.start(world, fleet);
    world.scheduler.after(3000, () =>
      startCompactor(world, 'expirer', { ...config, table: { ...config.table, expire } }),
    );
  },
};

export const CHORES: readonly Operation[] = [
  COMPACTOR,
  BUSY_COMPACTOR,
  ROW_EXPIRY,
  VACUUM,
  OPTIMIZE,
  LOG_CLEAN_UP,
];
