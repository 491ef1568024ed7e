import { hasTablePerTopic, type PipelineConfig, selectPipelines, type WeirConfig } from '@weir/config';
import { canonicalLocation, pipelinesAt } from '@weir/opener';
import { WeirError } from '@weir/runtime';
import { openTablePair, type TableAccess } from '@weir/sink';
import type { MaintenanceOptions, Snapshot, Table } from '@weir/table';
import { assertNotAborted, type ProgressOptions, type System, withSystem } from '../system.ts';

/** Someone is waiting for the answer, so a store that does not reply is reported within seconds. */
const READ_RETRY = { retries: 3, minWaitMs: 100, maxWaitMs: 1000 };
const WRITE_RETRY = { retries: 50, minWaitMs: 50, maxWaitMs: 5000 };

/** The table that a `weir table` command works on. */
export interface Target extends Omit<System, 'access'> {
  readonly table: Table;
  readonly snapshot: Snapshot;
  readonly deadLetters: Table;
  readonly access: TableAccess;
  readonly maintenance: MaintenanceOptions;
  /** The one that writes this table, if the config has it. Its settings are the defaults. */
  readonly pipeline: PipelineConfig | undefined;
}

export interface TableOptions extends ProgressOptions {
  /** A folder or `s3://bucket/folder`. By default, the pipeline's table. */
  readonly location?: string | undefined;
}

export interface ChangeOptions extends TableOptions {
  /** Report what would change, and change nothing. */
  readonly dryRun?: boolean | undefined;
}

export function withTarget<T>(
  config: WeirConfig | undefined,
  options: TableOptions,
  use: 'read' | 'write',
  work: (target: Target) => Promise<T>,
): Promise<T> {
  const { pipeline: name, location: stated } = options;
  return withSystem(config, options, use, async (system) => {
    const { env, signal } = system;
    assertNotAborted(signal);
    if (!config && name !== undefined)
      throw new WeirError('usage', 'no_pipelines', `There is no config to find pipeline ${name} in`);
    const candidates =
      config && name !== undefined ? selectPipelines(config, name) : (config?.pipelines ?? []);
    const location = canonicalLocation(stated ?? onlyLocationOf(config, candidates));
    await system.opener.recognize(location, system.retry);
    const pipeline = pipelinesAt(candidates, location)[0] ?? (name === undefined ? undefined : candidates[0]);

    const access = system.access(use === 'read' ? READ_RETRY : (pipeline?.commit ?? WRITE_RETRY));
    const { main: table, deadLetters } = openTablePair(env, location, access);
    const snapshot = await table.load();
    if (!snapshot) {
      throw new WeirError('failed', 'no_table', `There is no ${table.format.name} table at ${location}`, {
        hint: `Give the folder that holds ${table.format.logFolder}. A pipeline creates its table when it first runs.`,
      });
    }
    const maintenance = { clock: env.clock, random: env.random, signal };
    try {
      return await work({ ...system, table, deadLetters, snapshot, access, pipeline, maintenance });
    } finally {
      await table.idle();
    }
  });
}

function onlyLocationOf(config: WeirConfig | undefined, pipelines: readonly PipelineConfig[]): string {
  const locations = [...new Set(pipelines.flatMap(locationsOf))];
  const hasUnlisted = pipelines.some((each) => hasTablePerTopic(each) && each.source?.pattern !== undefined);
  if (locations.length === 1 && !hasUnlisted) return locations[0]!;
  const choice = `-p ${pipelines.find(hasTablePerTopic)?.name}/TOPIC`;
  const known = locations.length > 0 ? ` ${config?.origin} has ${locations.join(', ')}.` : '';
  throw new WeirError('usage', 'no_location', 'No table is named', {
    hint: `Give its location, or ${pipelines.some(hasTablePerTopic) ? choice : '-p PIPELINE'}.${known}`,
  });
}

function locationsOf({ table, source }: PipelineConfig): string[] {
  if (!table.location.includes('{topic}')) return [table.location];
  return (source?.topics ?? []).map((topic) => table.location.replaceAll('{topic}', topic));
}
