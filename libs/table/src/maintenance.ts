/** What OPTIMIZE, VACUUM and the other chores have in common. */

import { assertWritable, type DeltaTable, type FileReader, type Snapshot } from '@weir/delta';
import { type Clock, type Random, type RetryPolicy, retryTransient, WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';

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

/** How often a chore starts again because other writers got in its way. */
export const MAX_ATTEMPTS = 10;

export function retryOf({ retry, clock, random, signal }: MaintenanceOptions): Retry {
  return (request) => retryTransient({ policy: retry, clock, random, signal }, request);
}

export function retryingReader(store: ObjectStore, retry: Retry): FileReader {
  return { location: store.location, get: (key, range) => retry(() => store.get(key, range)) };
}

/** Refuses a table with a feature that Weir cannot honour, before anything is written or deleted. */
export async function loadWritable(table: DeltaTable): Promise<Snapshot> {
  const snapshot = await table.load();
  if (!snapshot)
    throw new WeirError('failed', 'no_table', `There is no Delta table at ${table.store.location}`);
  assertWritable(snapshot);
  return snapshot;
}

export function outrun(operation: string, table: DeltaTable): WeirError {
  const message = `Other writers got in the way of ${operation} on ${table.store.location} ${MAX_ATTEMPTS} times`;
  return new WeirError('transient', 'commit_contention', message, { hint: 'Nothing is lost. Try again.' });
}
