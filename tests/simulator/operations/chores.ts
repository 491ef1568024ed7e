/** Maintenance, each run as a process of its own, so that faults hit it too. */
import type { PipelineConfig } from '@weir/config';
import type { DeltaTable } from '@weir/delta';
import { DEAD_LETTER_FOLDER, pendingOutboxKeys } from '@weir/ledger';
import type { TableAccess } from '@weir/pipeline';
import { type MaintenanceOptions, optimizeTable, vacuumTable } from '@weir/writes';
import type { SimulatedProcess } from '../world/simulated-process.ts';
import type { Program } from '../world/world.ts';
import type { Operation } from './operation.ts';

const DAY_MS = 86_400_000;

export interface Command {
  readonly process: SimulatedProcess;
  readonly table: DeltaTable;
  readonly deadLetters: DeltaTable;
  readonly access: TableAccess;
  readonly options: MaintenanceOptions;
}

/** A command may give up after its retries, and may end with one of its own `refusals`. */
export function command(
  name: string,
  config: PipelineConfig,
  run: (command: Command) => Promise<unknown>,
  refusals: readonly string[] = [],
): Program {
  return {
    name,
    config,
    async run(process) {
      const { env, signal } = process;
      const access = { retry: config.commit, signal, logger: env.logger };
      const table = env.openTable(config.table.location, access);
      const deadLetters = env.openTable(`${config.table.location}/${DEAD_LETTER_FOLDER}`, access);
      await run({ process, table, deadLetters, access, options: { ...env, ...access } });
      await table.idle();
    },
    excuses: ({ kind, code }) => kind === 'transient' || code === 'no_table' || refusals.includes(code),
  };
}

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
    world.spawn(command('clean-up', config, ({ table }) => table.cleanUpLog()));
  },
};

export const CHORES: readonly Operation[] = [VACUUM, OPTIMIZE, LOG_CLEAN_UP];
