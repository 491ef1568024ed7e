import type { PipelineConfig } from '@weir/config';
import { DEAD_LETTER_FOLDER } from '@weir/ledger';
import type { TableAccess } from '@weir/sink';
import type { MaintenanceOptions, Table } from '@weir/table';
import type { SimulatedProcess } from '../world/simulated-process.ts';
import type { Program } from '../world/world.ts';

export interface Command {
  readonly process: SimulatedProcess;
  readonly table: Table;
  readonly deadLetters: Table;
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
      await run({ process, table, deadLetters, access, options: { ...env, ...access } }).catch((error) => {
        if (!signal.aborted || error.code !== 'interrupted') throw error;
      });
      await table.idle();
    },
    excuses: ({ kind, code }) =>
      kind === 'transient' || ['no_table', 'table_locked', ...refusals].includes(code),
  };
}
