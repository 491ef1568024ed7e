/**
 * An alteration conflicts with every commit that adds a file, so beside a busy writer it could lose for ever. This
 * maintenance lock holds writers off for its last round. It expires by itself, and the conflict check still guards the rows.
 */
import {
  activeLock,
  type Definition,
  isLockedError,
  LOCK_PROPERTIES,
  loadWritable,
  lockedError,
  MAX_ATTEMPTS,
  type MaintenanceOptions,
  type Snapshot,
  type Table,
} from '@weir/table';

const OWNER_PREFIX = 'weir-alter-';
const POLL_MS = 250;
const UNLOCKED = Object.fromEntries(Object.values(LOCK_PROPERTIES).map((name) => [name, undefined]));

/** Also without the lock of an alteration that was killed. */
export function withoutAlterLock(table: Definition): Definition {
  return table.properties[LOCK_PROPERTIES.owner]?.startsWith(OWNER_PREFIX)
    ? table.withProperties(UNLOCKED)
    : table;
}

export class AlterLock {
  readonly owner: string;
  private mayBeHeld = false;

  constructor(
    private readonly table: Table,
    private readonly options: MaintenanceOptions,
  ) {
    this.owner = OWNER_PREFIX + options.random.uuid();
  }

  /** The newest version, once no other alteration has it locked. An operator's lock is an error. */
  async load(): Promise<Snapshot> {
    const { table, options } = this;
    for (const owners = new Set<string>(); ; await options.clock.sleep(POLL_MS, options.signal)) {
      options.signal?.throwIfAborted();
      const snapshot = await loadWritable(table);
      const lock = table.lockAgainstUs(snapshot);
      if (!lock || lock.owner === this.owner || options.dryRun) return snapshot;
      const isAlterLock = lock.owner.startsWith(OWNER_PREFIX) && lock.untilMs !== undefined;
      if (!isAlterLock || owners.add(lock.owner).size > MAX_ATTEMPTS)
        throw lockedError(table.store.location, lock);
    }
  }

  /** Does nothing if the table is locked already, or if another writer changes its metadata first. */
  async take(forMs: number): Promise<void> {
    const snapshot = await this.load();
    const nowMs = this.options.clock.nowMs();
    if (activeLock(snapshot, nowMs)) return;
    this.mayBeHeld = true;
    await this.commit(snapshot, {
      [LOCK_PROPERTIES.owner]: this.owner,
      [LOCK_PROPERTIES.reason]: 'an alteration is being committed',
      [LOCK_PROPERTIES.until]: new Date(nowMs + forMs).toISOString(),
    });
  }

  /** Never throws: the lock runs out, and the error that led here matters more. */
  async release(): Promise<void> {
    const snapshot = this.mayBeHeld ? await this.table.load().catch(() => undefined) : undefined;
    if (snapshot?.properties[LOCK_PROPERTIES.owner] === this.owner)
      await this.commit(snapshot, UNLOCKED).catch(() => {});
  }

  private async commit(snapshot: Snapshot, properties: Record<string, string | undefined>): Promise<void> {
    const change = { operation: 'SET TBLPROPERTIES', parameters: { properties: JSON.stringify(properties) } };
    await this.table
      .commit(snapshot, { ...change, definition: snapshot.withProperties(properties), lockOwner: this.owner })
      .catch((error: unknown) => {
        if (!isLockedError(error)) throw error;
      });
  }
}
