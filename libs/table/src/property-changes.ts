/** Commits that change only table properties. Each gives its version, or undefined if nothing had to change. */
import { hasCode, WeirError } from '@weir/runtime';
import type { Change } from './change.ts';
import type { Definition } from './definition.ts';
import { loadExisting, MAX_ATTEMPTS } from './maintenance.ts';
import type { Snapshot, Table } from './table.ts';

export const LOG_STORE_PROPERTY = 'weir.logStore';

/** Sets properties, and unsets those given as undefined. */
export function changeProperties(
  table: Table,
  changes: Readonly<Record<string, string | undefined>>,
): Promise<number | undefined> {
  const unset = Object.keys(changes).filter((key) => changes[key] === undefined);
  const description =
    unset.length === Object.keys(changes).length
      ? { operation: 'UNSET TBLPROPERTIES', parameters: { properties: JSON.stringify(unset) } }
      : { operation: 'SET TBLPROPERTIES', parameters: { properties: JSON.stringify(changes) } };
  return commitPlanned(table, (snapshot) => {
    const definition = snapshot.withProperties(changes);
    return definition.equals(snapshot) ? undefined : { ...description, definition };
  });
}

/** Takes or renews the lock. The table must have been opened as its owner for a renewal. */
export function lockTable(table: Table, lock: MaintenanceLock): Promise<number | undefined> {
  return changeProperties(table, {
    [LOCK_PROPERTIES.owner]: lock.owner,
    [LOCK_PROPERTIES.reason]: lock.reason,
    [LOCK_PROPERTIES.until]: lock.untilMs === undefined ? undefined : new Date(lock.untilMs).toISOString(),
  });
}

/** The table must have been opened as the lock's owner, unless the lock has run out. */
export function unlockTable(table: Table): Promise<number | undefined> {
  const names = Object.values(LOCK_PROPERTIES);
  return changeProperties(table, Object.fromEntries(names.map((name) => [name, undefined])));
}

/** Records the log store that the table was opened with. Every other writer must have been stopped. */
export function switchLogStore(table: Table): Promise<number | undefined> {
  return commitPlanned(table, (snapshot) => {
    try {
      table.assertSameLogStore(snapshot);
      return undefined;
    } catch (error) {
      if (!hasCode(error, 'log_store_mismatch')) throw error;
    }
    const parameters = { properties: JSON.stringify({ [LOG_STORE_PROPERTY]: table.logStoreType }) };
    return {
      operation: 'SET TBLPROPERTIES',
      parameters,
      definition: snapshot,
      switchesLogStore: true,
    };
  });
}

/** Plans again after each conflict. After an unknown outcome that finds nothing left to do. */
async function commitPlanned(
  table: Table,
  plan: (snapshot: Snapshot) => Change | undefined,
): Promise<number | undefined> {
  const { location } = table.store;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const snapshot = await loadExisting(table);
    const lock = table.lockAgainstUs(snapshot);
    if (lock) throw lockedError(location, lock);
    const change = plan(snapshot);
    if (change === undefined) return undefined;
    const outcome = await table.commit(snapshot, change);
    if (outcome.kind === 'committed') return outcome.version;
  }
  const message = `Other writers changed the metadata of ${location} ${MAX_ATTEMPTS} times meanwhile`;
  throw new WeirError('transient', 'commit_contention', message, { hint: 'Try again.' });
}

/** A lock that keeps Weir's other processes from changing a table. It is kept in table properties. */
export const LOCK_PROPERTIES = {
  owner: 'weir.lock.owner',
  reason: 'weir.lock.reason',
  until: 'weir.lock.until',
} as const;

export interface MaintenanceLock {
  readonly owner: string;
  readonly reason: string;
  /** Undefined if it holds until it is released. */
  readonly untilMs: number | undefined;
}

/** An end that cannot be read never comes. */
export function activeLock({ properties }: Definition, nowMs: number): MaintenanceLock | undefined {
  const owner = properties[LOCK_PROPERTIES.owner];
  const untilMs = Date.parse(properties[LOCK_PROPERTIES.until] ?? '');
  if (owner === undefined || untilMs <= nowMs) return undefined;
  const reason = properties[LOCK_PROPERTIES.reason] ?? 'no reason given';
  return { owner, reason, untilMs: Number.isNaN(untilMs) ? undefined : untilMs };
}

export function lockedError(location: string, { owner, reason, untilMs }: MaintenanceLock): WeirError {
  const until = untilMs === undefined ? '' : ` until ${new Date(untilMs).toISOString()}`;
  return new WeirError('stop', 'table_locked', `${location} is locked by ${owner}${until}: ${reason}`, {
    hint: `When that work is done: weir table unlock ${location}`,
  });
}

export function isLockedError(error: unknown): error is WeirError {
  return hasCode(error, 'table_locked');
}
