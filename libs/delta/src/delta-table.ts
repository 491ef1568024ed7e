import assert from 'node:assert';
import type { IcebergConfig } from '@weir/config';
import type { Clock, Logger, Random, RetryPolicy, WeirError } from '@weir/runtime';
import { conditionalPutLogStore, type LogStore, type ObjectStore } from '@weir/store';
import pLimit from 'p-limit';
import type { Change, CommitOutcome } from './change.ts';
import { Checkpointer } from './checkpoint/checkpointer.ts';
import { Commit } from './commit/commit.ts';
import { assertLogStore, withLogStoreRecord } from './commit/log-store-record.ts';
import { cleanUpLog, type LogCleanUp } from './log/clean-up.ts';
import { type HistoryEntry, readHistory } from './log/history.ts';
import { LogReader } from './log/log-reader.ts';
import { LogSnapshot } from './log/log-snapshot.ts';
import { TableLog } from './log/table-log.ts';
import { activeLock, lockedError, type MaintenanceLock } from './maintenance-lock.ts';
import type { Snapshot } from './snapshot.ts';

/** Holds the Iceberg metadata of a table that has any. */
export const ICEBERG_FOLDER = '_iceberg';
/** Exists from the first attempt to publish on. */
export const ICEBERG_MARKER = `${ICEBERG_FOLDER}/published-to.txt`;

export interface DeltaTableOptions {
  readonly store: ObjectStore;
  readonly logStore?: LogStore | undefined;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  /** For transient faults of the store, and for races lost to other writers. */
  readonly retry: RetryPolicy;
  /** Ends the retries, so that the latest fault is thrown. */
  readonly signal?: AbortSignal | undefined;
  /** Told of each fault that will be retried, in place of a warning in the log. */
  readonly onRetry?: ((error: WeirError, retry: number) => void) | undefined;
  /** A maintenance lock of this owner does not keep this process out. */
  readonly lockOwner?: string | undefined;
  /** Set if this process's config publishes the table to Iceberg. */
  readonly iceberg?: IcebergConfig | undefined;
  /** Told of the newest version after each load and each commit that lands. It must neither throw nor block. */
  readonly onSnapshot?: ((snapshot: Snapshot, after: 'load' | 'commit') => void) | undefined;
}

/** One Delta table. Every method may be called while any other is running. */
export class DeltaTable {
  readonly store: ObjectStore;
  readonly iceberg: IcebergConfig | undefined;
  private readonly onSnapshot: DeltaTableOptions['onSnapshot'];
  private readonly log: TableLog;
  private readonly lockOwner: string | undefined;
  private readonly checkpointer: Checkpointer;
  /** Commits of one process take turns, in the order of the calls, instead of racing each other. */
  private readonly inTurn = pLimit(1);

  constructor(options: DeltaTableOptions) {
    const { store, logStore, clock, random, logger, retry, signal } = options;
    const warn = (error: WeirError, retries: number): void =>
      logger.warn(`${error.message}; trying again`, { retry: retries + 1 });
    const onRetry = options.onRetry ?? warn;
    this.store = store;
    this.iceberg = options.iceberg;
    this.onSnapshot = options.onSnapshot;
    this.lockOwner = options.lockOwner;
    this.log = new TableLog(
      new LogReader(store, { policy: retry, clock, random, signal, onRetry }),
      logStore ?? conditionalPutLogStore,
    );
    this.checkpointer = new Checkpointer(this.log.reader, logger);
  }

  get logStoreType(): string {
    return this.log.logStore.type;
  }

  /**
   * The newest version, or undefined if there is no table. Stops with `table_replaced` if a table that this
   * object has seen is gone, or another stands in its place.
   */
  async load(): Promise<Snapshot | undefined> {
    const { snapshot } = await this.log.refresh();
    if (snapshot) this.onSnapshot?.(snapshot, 'load');
    return snapshot;
  }

  loadVersion(version: number): Promise<Snapshot> {
    return this.log.snapshotAt(version);
  }

  /**
   * Lands a change that was computed from `snapshot`, however old that is; undefined creates the table.
   * `expects` is checked against the newest version. After a thrown store fault the change may have landed;
   * after `table_locked` or `log_store_mismatch` it has not.
   */
  async commit(snapshot: Snapshot | undefined, change: Change): Promise<CommitOutcome> {
    assert(
      snapshot === undefined || snapshot instanceof LogSnapshot,
      'the snapshot was not loaded from a table',
    );
    const assertAdmitted = (newest: Snapshot): void => {
      if (!change.switchesLogStore) this.assertSameLogStore(newest);
      if (this.lockAgainstUs(newest)?.owner !== change.lockOwner) this.assertUnlocked(newest);
    };
    return this.inTurn(async () => {
      const recorded = withLogStoreRecord(change, this.log.logStore);
      const outcome = await new Commit(this.log, snapshot, recorded, assertAdmitted).run();
      if (outcome.kind === 'committed') {
        this.checkpointer.afterCommit(outcome.version, outcome.snapshot as LogSnapshot);
        this.onSnapshot?.(outcome.snapshot, 'commit');
      }
      return outcome;
    });
  }

  /** The lock that would refuse this process's commits on top of a version. */
  lockAgainstUs({ metadata }: Snapshot): MaintenanceLock | undefined {
    const lock = activeLock(metadata, this.log.reader.retry.clock.nowMs());
    return lock?.owner === this.lockOwner ? undefined : lock;
  }

  /** Every commit checks this. Calling it first saves work that could not be committed. */
  assertSameLogStore({ metadata }: Snapshot): void {
    assertLogStore(metadata, this.log.logStore, this.store.location);
  }

  /** From a version, by default the newest, back as far as the log is retained. */
  async *history(fromVersion: number = Infinity): AsyncIterable<HistoryEntry> {
    const newest = await this.load();
    if (newest) yield* readHistory(this.log.reader, Math.min(fromVersion, newest.version));
  }

  /** Deletes log files older than `delta.logRetentionDuration` that a checkpoint covers. */
  async cleanUpLog({ dryRun = false }: { readonly dryRun?: boolean } = {}): Promise<LogCleanUp> {
    const newest = await this.load();
    if (newest && !dryRun) this.assertUnlocked(newest);
    return newest ? cleanUpLog(this.log.reader, newest, dryRun) : { deletedKeys: [], failures: [] };
  }

  /** Resolves once the commits called for so far, and the checkpoints that follow them, have ended. */
  async idle(): Promise<void> {
    await this.inTurn(() => {});
    await this.checkpointer.idle();
  }

  private assertUnlocked(snapshot: Snapshot): void {
    const lock = this.lockAgainstUs(snapshot);
    if (lock) throw lockedError(this.store.location, lock);
  }
}
