/** `weir table set`, `lock` and `unlock`: commits that change only table properties. */
import { parseDurationMs } from '@weir/config';
import { DEAD_LETTER_FOLDER } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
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
import { lockOwnerOf } from '../../environment.ts';
import type { Shell } from '../../shell.ts';
import { openTarget } from './target.ts';

const MAX_LOCK_MS = 3650 * 86_400_000;

export interface LockFlags {
  readonly reason: string;
  readonly for?: string;
}

export async function set(shell: Shell, words: readonly string[], unset: readonly string[]): Promise<void> {
  // A location may be left out, and may itself hold an equals sign.
  const hasLocation = words[0] !== undefined && !/^[^=/\\]*=/.test(words[0]);
  const changes = changesOf(words.slice(hasLocation ? 1 : 0), unset);
  const { table, env, access } = await openTarget(shell, hasLocation ? words[0] : undefined, 'write');
  const { location } = table.store;
  let version: number | undefined;
  if (changes.has(LOG_STORE_PROPERTY)) {
    assertIsConfigured(table, changes.get(LOG_STORE_PROPERTY) ?? 'conditional-put');
    version = await switchLogStore(table);
    const deadLetters = env.openTable(`${location}/${DEAD_LETTER_FOLDER}`, access);
    if (await deadLetters.load()) await switchLogStore(deadLetters);
    await deadLetters.idle();
  }
  const others = [...changes].filter(([key]) => key !== LOG_STORE_PROPERTY);
  if (others.length > 0) version = (await changeProperties(table, Object.fromEntries(others))) ?? version;
  await table.idle();
  shell.report({ location, version: version ?? null }, () =>
    version === undefined ? 'The table has those properties already.' : `Committed version ${version}.`,
  );
}

export async function lock(shell: Shell, stated: string | undefined, flags: LockFlags): Promise<void> {
  const owner = lockOwnerOf(shell.options.owner);
  if (owner === undefined) {
    throw usage('A lock needs an owner', 'Give --owner NAME, or set WEIR_LOCK_OWNER.');
  }
  const forMs = flags.for === undefined ? undefined : parseDurationMs(flags.for);
  if (flags.for !== undefined && !(forMs && forMs <= MAX_LOCK_MS)) {
    throw usage(
      `--for is "${flags.for}"; expected a duration with a unit, such as 30m or 2h, up to ten years`,
    );
  }
  const { table, env } = await openTarget(shell, stated, 'write');
  const { location } = table.store;
  const { reason } = flags;
  const untilMs = forMs === undefined ? undefined : env.clock.nowMs() + forMs;
  const version = await lockTable(table, { owner, reason, untilMs });
  await table.idle();
  const until = untilMs === undefined ? null : new Date(untilMs).toISOString();
  shell.report(
    { location, version: version ?? null, owner, reason, until },
    () => `${location} is locked by ${owner} until ${until ?? 'it is unlocked'}.`,
  );
}

export async function unlock(shell: Shell, stated: string | undefined): Promise<void> {
  let { table, snapshot, env } = await openTarget(shell, stated, 'write');
  const holder = activeLock(snapshot, env.clock.nowMs())?.owner;
  if (holder !== undefined && lockOwnerOf(shell.options.owner) === undefined) {
    // With no owner named, it releases the lock that it found, and not one that replaces it meanwhile.
    shell.options = { ...shell.options, owner: holder };
    ({ table } = await openTarget(shell, stated, 'write'));
  }
  const version = await unlockTable(table);
  await table.idle();
  const { location } = table.store;
  shell.report({ location, version: version ?? null, owner: holder ?? null }, () =>
    holder === undefined ? `${location} is not locked.` : `Released the lock of ${holder} on ${location}.`,
  );
}

function changesOf(pairs: readonly string[], unset: readonly string[]): Map<string, string | undefined> {
  const changes = new Map<string, string | undefined>();
  for (const [key, value] of [...pairs.map(parsePair), ...unset.map((key) => [key, undefined] as const)]) {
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

function parsePair(pair: string): readonly [string, string] {
  const [, key, value] = /^([^=\s]+)=(.*)$/s.exec(pair) ?? [];
  if (key === undefined || value === undefined) throw usage(`"${pair}" is not KEY=VALUE`);
  return [key, value];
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
