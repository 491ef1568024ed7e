/** `weir table set`, `lock` and `unlock`: commits that change only table properties. */

import { parseDurationMs, type WeirConfig } from '@weir/config';
import { isoTime, WeirError } from '@weir/runtime';
import {
  activeLock,
  changeProperties,
  LOCK_PROPERTIES,
  LOG_STORE_PROPERTY,
  lockTable,
  switchLogStore,
  type Table,
  unlockTable,
} from '@weir/table';
import { badFlag, lockOwnerOf } from '../system.ts';
import { type TableOptions, withTarget } from './target.ts';

const MAX_LOCK_MS = 3650 * 86_400_000;

export interface PropertyOptions extends TableOptions {
  readonly set?: readonly (readonly [key: string, value: string])[] | undefined;
  readonly unset?: readonly string[] | undefined;
}

export interface LockOptions extends TableOptions {
  /** What paused processes will say. */
  readonly reason: string;
  /** A duration. By default, the lock holds until it is released. */
  readonly for?: string | undefined;
}

export interface PropertyReport {
  readonly location: string;
  /** Null if nothing had to change. */
  readonly version: number | null;
}

export async function setProperties(
  config: WeirConfig | undefined,
  options: PropertyOptions,
): Promise<PropertyReport> {
  const changes = changesOf(options);
  return withTarget(config, options, 'write', async ({ table, deadLetters }) => {
    const { location } = table.store;
    let version: number | undefined;
    if (changes.has(LOG_STORE_PROPERTY)) {
      assertIsConfigured(table, changes.get(LOG_STORE_PROPERTY) ?? 'conditional-put');
      version = await switchLogStore(table);
      if (await deadLetters.load()) await switchLogStore(deadLetters);
      await deadLetters.idle();
    }
    const others = [...changes].filter(([key]) => key !== LOG_STORE_PROPERTY);
    if (others.length > 0) version = (await changeProperties(table, Object.fromEntries(others))) ?? version;
    return { location, version: version ?? null };
  });
}

export async function lock(
  config: WeirConfig | undefined,
  options: LockOptions,
): Promise<PropertyReport & { owner: string; reason: string; until: string | null }> {
  const owner = lockOwnerOf(options);
  if (owner === undefined) {
    throw usage('A lock needs an owner', 'Give --owner NAME, or set WEIR_LOCK_OWNER.');
  }
  const forMs = options.for === undefined ? undefined : parseDurationMs(options.for);
  if (options.for !== undefined && !(forMs && forMs <= MAX_LOCK_MS)) {
    const expected = 'a duration with a unit, such as 30m or 2h, up to ten years';
    throw badFlag('bad_arguments', '--for', options.for, expected);
  }
  const { reason } = options;
  return withTarget(config, options, 'write', async ({ table, env }) => {
    const untilMs = forMs === undefined ? undefined : env.clock.nowMs() + forMs;
    const version = await lockTable(table, { owner, reason, untilMs });
    return {
      location: table.store.location,
      version: version ?? null,
      owner,
      reason,
      until: isoTime(untilMs),
    };
  });
}

export async function unlock(
  config: WeirConfig | undefined,
  options: TableOptions = {},
): Promise<PropertyReport & { owner: string | null }> {
  const holder = await withTarget(
    config,
    options,
    'write',
    async ({ snapshot, env }) => activeLock(snapshot, env.clock.nowMs())?.owner,
  );
  // With no owner named, it releases the lock that it found, and not one that replaces it meanwhile.
  return withTarget(
    config,
    { ...options, owner: lockOwnerOf(options) ?? holder },
    'write',
    async ({ table }) => ({
      location: table.store.location,
      version: (await unlockTable(table)) ?? null,
      owner: holder ?? null,
    }),
  );
}

function changesOf({ set = [], unset = [] }: PropertyOptions): Map<string, string | undefined> {
  const changes = new Map<string, string | undefined>();
  for (const [key, value] of [...set, ...unset.map((key) => [key, undefined] as const)]) {
    if (changes.has(key)) throw usage(`The property ${key} is named twice`);
    if (Object.values<string>(LOCK_PROPERTIES).includes(key)) {
      throw usage(`${key} belongs to the maintenance lock`, 'Use weir table lock and weir table unlock.');
    }
    if (key.startsWith(`${LOG_STORE_PROPERTY}.`)) {
      throw usage(`${key} follows the config`, `Set ${LOG_STORE_PROPERTY} to record the config's log store.`);
    }
    changes.set(key, value);
  }
  if (changes.size === 0) throw usage('No property is named', 'Give KEY=VALUE, or --unset KEY.');
  return changes;
}

/** The switch is committed through the new log store, which also shows that it works. */
function assertIsConfigured({ logStoreType }: Table, wanted: string): void {
  if (wanted === logStoreType) return;
  throw usage(
    `${LOG_STORE_PROPERTY} would be ${wanted}, but this process is set to ${logStoreType}`,
    'Run this with a config whose storage.logStore is the one to switch to: conditional-put, dynamodb or redis.',
  );
}

function usage(message: string, hint?: string): WeirError {
  return new WeirError('usage', 'bad_arguments', message, { hint });
}
