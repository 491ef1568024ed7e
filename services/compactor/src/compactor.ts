/** All the tables of a process, each on its own schedule. One that stops leaves the others running. */
import { setMaxListeners } from 'node:events';
import type { TableSettings } from '@weir/maintenance';
import { WeirError } from '@weir/runtime';
import type { Environment } from '@weir/sink';
import pLimit, { type LimitFunction } from 'p-limit';
import { PassLog, type PassReport } from './reports.ts';
import { type KeeperOptions, TableKeeper } from './table-keeper.ts';

/** For new tables, and for one that is absent, stopped or out of reach. */
const LOOK_AGAIN_MS = 30_000;
/** Each holds its table's list of files. */
const CONCURRENT_PASSES = 8;

/** The turns that the tables of one process take. */
export class Turns {
  readonly passes: LimitFunction = pLimit(CONCURRENT_PASSES);
  /** One at a time, so that memory does not grow with the number of tables. */
  readonly rewrites: LimitFunction = pLimit(1);
}

export interface CompactorOptions extends Omit<KeeperOptions, 'inTurn'> {
  readonly turns?: Turns | undefined;
}

export interface ServiceOptions extends CompactorOptions {
  readonly signal: AbortSignal;
  /** A table that stops is looked at again, and only the signal ends the run. */
  readonly resumes?: boolean | undefined;
  /** All the tables that there are now, where more may appear. */
  readonly findTables?: (() => Promise<readonly TableSettings[]>) | undefined;
}

/** One pass over every table, with every chore. */
export function compactOnce(
  tables: readonly TableSettings[],
  env: Environment,
  options: CompactorOptions = {},
): Promise<PassReport[]> {
  const compactor = new Compactor(env, options);
  return Promise.all(tables.map((settings) => compactor.pass(compactor.keeperOf(settings))));
}

/** Resolves after the signal. Rejects only when every table has stopped and no more can appear. */
export async function runCompactor(
  tables: readonly TableSettings[],
  env: Environment,
  options: ServiceOptions,
): Promise<void> {
  const { signal, findTables } = options;
  const compactor = new Compactor(env, options);
  const loops = new Map<string, Promise<WeirError | undefined>>();
  // A bug may have left shared state in doubt, so it ends the process.
  await new Promise<void>((resolve, onBug) => {
    const adopt = (found: readonly TableSettings[]): void => {
      for (const settings of found.filter(({ location }) => !loops.has(location))) {
        const loop = compactor.keep(settings, options);
        loop.catch(onBug);
        loops.set(settings.location, loop);
      }
    };
    adopt(tables);
    if (findTables) compactor.watch(async () => adopt(await findTables()), signal).then(resolve, onBug);
    else resolve();
  });
  const [stop] = await Promise.all(loops.values());
  if (!signal.aborted) throw stop;
}

class Compactor {
  private readonly turns: Turns;

  constructor(
    private readonly env: Environment,
    private readonly options: CompactorOptions,
  ) {
    this.turns = options.turns ?? new Turns();
    // Every sleeping table listens.
    if (options.signal) setMaxListeners(0, options.signal);
  }

  keeperOf(settings: TableSettings): TableKeeper {
    return new TableKeeper(settings, this.env, { ...this.options, inTurn: this.turns.rewrites });
  }

  pass(keeper: TableKeeper): Promise<PassReport> {
    return this.turns.passes(() => keeper.pass());
  }

  /** Returns why the table stopped, if it did. */
  async keep(settings: TableSettings, { signal, resumes }: ServiceOptions): Promise<WeirError | undefined> {
    const { clock } = this.env;
    const keeper = this.keeperOf(settings);
    const logger = this.env.logger.child({ table: settings.location });
    const log = new PassLog(logger, clock);
    logger.info('Maintaining the table', { everyMs: keeper.everyMs });
    while (!signal.aborted) {
      const report = await this.pass(keeper);
      log.write(report);
      if (report.stop && !resumes) return report.stop;
      await clock.sleep(
        report.before && !report.stop ? keeper.everyMs : Math.min(keeper.everyMs, LOOK_AGAIN_MS),
        signal,
      );
    }
    return undefined;
  }

  async watch(look: () => Promise<void>, signal: AbortSignal): Promise<void> {
    for (;;) {
      await this.env.clock.sleep(LOOK_AGAIN_MS, signal);
      if (signal.aborted) return;
      await look().catch((error: unknown) => {
        if (!(error instanceof WeirError)) throw error;
        this.env.logger.warn(`Could not look for new tables: ${error.message}`, { code: error.code });
      });
    }
  }
}
