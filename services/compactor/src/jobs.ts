/** A config's tables as the jobs of a service: one for each location, which may hold `{topic}`. */
import { hasTablePerTopic, type PipelineConfig, selectPipelines, type WeirConfig } from '@weir/config';
import { type TableSettings, tablesOf } from '@weir/maintenance';
import type { Job, JobPlanner } from '@weir/operations';
import type { WeirError } from '@weir/runtime';
import { type Environment, withConcreteTables } from '@weir/sink';
import { compactOnce, runCompactor, Turns } from './compactor.ts';
import type { CompactorWatch } from './monitoring/watch.ts';
import type { CompactorObserver } from './reports.ts';

/** The tables of the pipelines that the selector names, as they are now. */
export async function findTables(
  config: WeirConfig,
  selector: string | undefined,
  env: Environment,
): Promise<TableSettings[]> {
  const chosen = await withConcreteTables(selectPipelines(config, selector), env);
  const perTopic = chosen.filter((pipeline) => pipeline.tableTopic !== undefined);
  return tablesOf([...config.pipelines, ...perTopic], chosen);
}

export function maintenanceJobs(selector: string | undefined, watch: CompactorWatch | undefined): JobPlanner {
  const turns = new Turns();
  /** By running job, the tables that it has taken up. */
  const kept = new Map<string, Set<string>>();
  return async (version, firstEnv) => {
    const { config } = version;
    const selected = selectPipelines(config, selector);
    const all = await findTables(config, selector, firstEnv);
    // A table that a template and a plain location both name belongs to one job.
    const jobNameOf = ({ pipelines }: TableSettings): string | undefined =>
      selected.find(({ name }) => pipelines.some((each) => each.name === name))?.table.location;

    const jobOf = (name: string): Job => {
      const own = (tables: readonly TableSettings[]): TableSettings[] =>
        tables.filter((table) => jobNameOf(table) === name);
      const writers = config.pipelines.filter(
        (each) =>
          each.table.location === name ||
          own(all).some(({ pipelines }) => pipelines.some((writer) => writer.name === each.name)),
      );
      const mayGain = selected.some((each) => each.table.location === name && mayGainTables(each));
      return {
        name,
        stamp: version.stampOf([writers.map(forMaintenance), version.storageStamp(name)]),
        check: (env, signal) => checkTables(own(all), env, signal),
        start: (env, signal, onStop) => {
          const stops = new Map<string, WeirError | undefined>();
          const locations = new Set<string>();
          let hasWorked = false;
          kept.set(name, locations);
          signal.addEventListener('abort', () => kept.delete(name));
          const takeUp = (tables: TableSettings[]): TableSettings[] => {
            for (const { location } of tables) locations.add(location);
            watch?.noteTables(tables);
            return tables;
          };
          const observer: CompactorObserver = {
            onStats: (location, stats) => watch?.onStats(location, stats),
            onRun: (location, run) => watch?.onRun(location, run),
            onPass: (report) => {
              watch?.onPass(report);
              stops.set(report.location, report.stop);
              hasWorked ||= report.errors.length === 0;
              if (report.stop) onStop();
            },
          };
          const find = async (): Promise<TableSettings[]> =>
            takeUp(own(await findTables(config, selector, env)));
          const options = { signal, observer, turns, resumes: true, findTables: mayGain ? find : undefined };
          const stop = (): WeirError | undefined => {
            const each = [...locations].map((location) => stops.get(location));
            return mayGain || each.includes(undefined) ? undefined : each[0];
          };
          return { ended: runCompactor(takeUp(own(all)), env, options), stop, hasWorked: () => hasWorked };
        },
      };
    };

    const jobs = [...new Set(selected.map(({ table }) => table.location))].map(jobOf);
    const prepare = async (): Promise<void> => {
      if (all.length === 0) firstEnv.logger.info('No topic has a table yet');
      const running = [...kept.values()].flatMap((locations) => [...locations]);
      watch?.keepOnly(new Set(running));
      watch?.noteTables(all);
    };
    return { jobs, prepare };
  };
}

function mayGainTables(pipeline: PipelineConfig): boolean {
  return hasTablePerTopic(pipeline) && pipeline.source?.pattern !== undefined;
}

/** Without what only an ingester reads, so that an edit of that does not cut a rewrite short. */
function forMaintenance({ flush, filter, checks, onBadRecord, source, ...rest }: PipelineConfig): object {
  return { ...rest, source: source && { ...source, registry: undefined } };
}

async function checkTables(
  tables: readonly TableSettings[],
  env: Environment,
  signal: AbortSignal,
): Promise<void> {
  const quick = tables.map((table) => ({
    ...table,
    vacuum: false as const,
    retry: { ...table.retry, retries: 1 },
  }));
  for (const { before, stop, errors } of await compactOnce(quick, env, { signal, dryRun: true })) {
    // A chore that fails on a table that could be read is tried again by each pass.
    const fault = stop ?? (before ? undefined : errors[0]);
    if (fault) throw fault;
  }
}
