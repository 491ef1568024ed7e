/** What OPTIMIZE, VACUUM and the other maintenance have in common. */

import { type Clock, type Random, WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import type { FileReader } from './read-files.ts';
import { isOutdatedRead, type Snapshot, type Table } from './table.ts';

export interface MaintenanceOptions {
  readonly clock: Clock;
  readonly random: Random;
  /** Plans and reports, and changes nothing. */
  readonly dryRun?: boolean | undefined;
  /** Ends the work at the next safe point. */
  readonly signal?: AbortSignal | undefined;
}

/** Repeats one idempotent request through passing faults. */
export type Retry = <T>(request: () => Promise<T>) => Promise<T>;

/** How often an operation starts again because other writers got in its way. */
export const MAX_ATTEMPTS = 10;

export function retryingReader(store: ObjectStore, retry: Retry): FileReader {
  return {
    location: store.location,
    url: store.url,
    get: (key, range) => retry(() => store.get(key, range)),
  };
}

export async function loadExisting(table: Table): Promise<Snapshot> {
  const snapshot = await table.load();
  if (snapshot) return snapshot;
  const message = `There is no ${table.format.name} table at ${table.store.location}`;
  throw new WeirError('failed', 'no_table', message, {
    hint: 'A pipeline creates its table when it first runs.',
  });
}

/** Refuses a table with a feature that Weir cannot honour, before anything is written or deleted. */
export async function loadWritable(table: Table): Promise<Snapshot> {
  const snapshot = await loadExisting(table);
  snapshot.assertWritable();
  return snapshot;
}

/** Plans from the newest version until `attempt` returns a result, which it does not after a lost race. */
export async function replan<T>(
  table: Table,
  operation: string,
  attempt: (snapshot: Snapshot) => Promise<T | undefined>,
): Promise<T> {
  for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
    const snapshot = await loadWritable(table);
    const result = await attempt(snapshot).catch(async (error: unknown) => {
      if (!(await isOutdatedRead(error, snapshot, () => loadWritable(table)))) throw error;
    });
    if (result !== undefined) return result;
  }
  throw outrun(operation, table);
}

export function outrun(operation: string, table: Table): WeirError {
  const message = `Other writers got in the way of ${operation} on ${table.store.location} ${MAX_ATTEMPTS} times`;
  return new WeirError('transient', 'commit_contention', message, { hint: 'Nothing is lost. Try again.' });
}
