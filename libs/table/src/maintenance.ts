/** What OPTIMIZE, VACUUM and the other maintenance have in common. */

import { type Clock, type Random, type RetryPolicy, retryTransient, WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import type { FileReader } from './read-files.ts';
import type { Snapshot, Table } from './table.ts';

export interface MaintenanceOptions {
  readonly clock: Clock;
  readonly random: Random;
  /** For requests about data files. The table has its own for the log. */
  readonly retry: RetryPolicy;
  /** Plans and reports, and changes nothing. */
  readonly dryRun?: boolean | undefined;
  /** Ends the work at the next safe point. */
  readonly signal?: AbortSignal | undefined;
}

/** Repeats one idempotent request through passing faults. */
export type Retry = <T>(request: () => Promise<T>) => Promise<T>;

/** How often an operation starts again because other writers got in its way. */
export const MAX_ATTEMPTS = 10;

export function retryOf({ retry, clock, random, signal }: MaintenanceOptions): Retry {
  return (request) => retryTransient({ policy: retry, clock, random, signal }, request);
}

export function retryingReader(store: ObjectStore, retry: Retry): FileReader {
  return { location: store.location, get: (key, range) => retry(() => store.get(key, range)) };
}

export async function loadExisting(table: Table): Promise<Snapshot> {
  const snapshot = await table.load();
  if (snapshot) return snapshot;
  throw new WeirError(
    'failed',
    'no_table',
    `There is no ${table.format.name} table at ${table.store.location}`,
    {
      hint: 'A pipeline creates its table when it first runs.',
    },
  );
}

/** Refuses a table with a feature that Weir cannot honour, before anything is written or deleted. */
export async function loadWritable(table: Table): Promise<Snapshot> {
  const snapshot = await loadExisting(table);
  snapshot.assertWritable();
  return snapshot;
}

export function outrun(operation: string, table: Table): WeirError {
  const message = `Other writers got in the way of ${operation} on ${table.store.location} ${MAX_ATTEMPTS} times`;
  return new WeirError('transient', 'commit_contention', message, { hint: 'Nothing is lost. Try again.' });
}
