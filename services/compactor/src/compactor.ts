/** All the tables of a process, each on its own schedule. One that stops leaves the others running. */
import type { WeirError } from '@weir/errors';
import type { Environment } from '@weir/pipeline';
import pLimit from 'p-limit';
import { PassLog } from './pass-log.ts';
import type { PassReport } from './reports.ts';
import { type KeeperOptions, TableKeeper } from './table-keeper.ts';
import type { TableSettings } from './table-settings.ts';

/** A table that is absent or out of reach is looked at again this soon. */
const LOOK_AGAIN_MS = 30_000;

export type CompactorOptions = Omit<KeeperOptions, 'inTurn'>;

/** One pass over every table, with every chore. */
export function compactOnce(
  tables: readonly TableSettings[],
  env: Environment,
  options: CompactorOptions = {},
): Promise<PassReport[]> {
  return Promise.all(keepersOf(tables, env, options).map((keeper) => keeper.pass()));
}

/** Resolves after the signal. Rejects only when every table has stopped. */
export async function runCompactor(
  tables: readonly TableSettings[],
  env: Environment,
  options: CompactorOptions & { readonly signal: AbortSignal },
): Promise<void> {
  const keepers = keepersOf(tables, env, options);
  const stops = await Promise.all(keepers.map((keeper) => keep(keeper, env, options.signal)));
  if (!options.signal.aborted) throw stops[0];
}

/** One rewrite runs at a time, so that memory does not grow with the number of tables. */
function keepersOf(
  tables: readonly TableSettings[],
  env: Environment,
  options: CompactorOptions,
): TableKeeper[] {
  const inTurn = pLimit(1);
  return tables.map((settings) => new TableKeeper(settings, env, { ...options, inTurn }));
}

async function keep(
  keeper: TableKeeper,
  env: Environment,
  signal: AbortSignal,
): Promise<WeirError | undefined> {
  const logger = env.logger.child({ table: keeper.settings.location });
  const log = new PassLog(logger, env.clock);
  logger.info('Maintaining the table', { everyMs: keeper.everyMs });
  while (!signal.aborted) {
    const report = await keeper.pass();
    log.write(report);
    if (report.stop) return report.stop;
    await env.clock.sleep(report.before ? keeper.everyMs : Math.min(keeper.everyMs, LOOK_AGAIN_MS), signal);
  }
  return undefined;
}
