/** Maintenance, each run as a process of its own, so that faults hit it too. */

import type { PassReport } from '@weir/compactor';
import { pendingOutboxKeys } from '@weir/ledger';
import { optimizeTable, tablesOf, vacuumTable } from '@weir/maintenance';
import { cleanUpLog } from '@weir/sink';
import { runCompactor } from '../../../services/compactor/src/compactor.ts';
import { Violation } from '../model/violation.ts';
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
  start: (world, { config }) =>
    world.spawn(command('optimize', config, ({ table, options }) => optimizeTable(table, options))),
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

const COMPACTOR: Operation = {
  name: 'compactor',
  weight: 2,
  start(world, { config }) {
    const onPass = ({ errors }: PassReport): void =>
      world.check(() => {
        const error = errors.find(({ kind, code }) => kind !== 'transient' && !PASSING_FAULTS.has(code));
        if (error) throw new Violation('no needless stop', `a pass failed with ${error.code}`, error);
      });
    const compactor = world.spawn(
      command('compactor', config, ({ process: { env, signal } }) =>
        runCompactor(tablesOf([config]), env, { signal, observer: { onPass } }),
      ),
    );
    world.scheduler.after(world.dice.between(1000, 10_000), () => compactor.terminate());
  },
};

export const CHORES: readonly Operation[] = [COMPACTOR, VACUUM, OPTIMIZE, LOG_CLEAN_UP];
