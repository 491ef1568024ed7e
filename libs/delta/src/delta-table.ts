import assert from 'node:assert';
import type { IcebergConfig } from '@weir/config';
import { commitKey, conditionalPutLogStore, type LogStore, type ObjectStore } from '@weir/store';
import {
  activeLock,
  type Change,
  type CommitOutcome,
  type FileReader,
  type HistoryEntry,
  isDraft,
  type LogCleanUp,
  lockedError,
  type MaintenanceLock,
  type Retry,
  retryingReader,
  retryOptionsOf,
  runCommit,
  type Snapshot,
  type Table,
  type TableFormat,
  type TableOptions,
} from '@weir/table';
import pLimit from 'p-limit';
import { Checkpointer } from './checkpoint/write-checkpoint.ts';
import { LogCommitter } from './commit/commit.ts';
import { assertLogStore, type LogChange, logChangeOf, withLogStoreRecord } from './commit/log-change.ts';
import { delta } from './delta-definition.ts';
import { cleanUpLog } from './log/clean-up.ts';
import { type CommitActions, readCommitFiles, readHistory } from './log/history.ts';
import { LogReader } from './log/log-reader.ts';
import { LogSnapshot } from './log/log-snapshot.ts';
import { TableLog } from './log/table-log.ts';

export interface DeltaTableOptions extends TableOptions {
  readonly logStore?: LogStore | undefined;
  /** Set if this process's config publishes the table to Iceberg. */
  readonly iceberg?: IcebergConfig | undefined;
  /** Told of the newest version after each load and each commit that lands. It must neither throw nor block. */
  readonly onSnapshot?: ((snapshot: LogSnapshot, after: 'load' | 'commit') => void) | undefined;
}

export class DeltaTable implements Table {
  readonly format: TableFormat = delta;
  readonly isManaged = false;
  readonly store: ObjectStore;
  readonly retry: Retry = (request) => this.log.reader.retrying(request);
  readonly reader: FileReader;
  readonly iceberg: IcebergConfig | undefined;
  private readonly log: TableLog;
  private readonly checkpointer: Checkpointer;
  /** Commits of one process take turns, in the order of the calls, instead of racing each other. */
  private readonly inTurn = pLimit(1);

  constructor(private readonly options: DeltaTableOptions) {
    const { store, logStore, logger } = options;
    this.store = store;
    this.reader = retryingReader(store, this.retry);
    this.iceberg = options.iceberg;
    this.log = new TableLog(
      new LogReader(store, retryOptionsOf(options)),
      logStore ?? conditionalPutLogStore,
    );
    this.checkpointer = new Checkpointer(this.log.reader, logger);
  }

  get logStoreType(): string {
    return this.log.logStore.type;
  }

  async load(): Promise<LogSnapshot | undefined> {
    const { snapshot } = await this.log.refresh();
    if (snapshot) this.options.onSnapshot?.(snapshot, 'load');
    else await this.options.assertVacant?.();
    return snapshot;
  }

  loadVersion(version: number): Promise<LogSnapshot> {
    return this.log.snapshotAt(version);
  }

  async commit(base: Snapshot, change: Change): Promise<CommitOutcome> {
    assert(base instanceof LogSnapshot || isDraft(base), 'the snapshot was not loaded from a table');
    if (isDraft(base)) await this.options.assertVacant?.();
    const actions = logChangeOf(base, change, this.log.reader.retry.clock.nowMs());
    return this.commitActions(base instanceof LogSnapshot ? base : undefined, actions);
  }

  /** Undefined creates the table. */
  async commitActions(base: LogSnapshot | undefined, change: LogChange): Promise<CommitOutcome> {
    const assertAdmitted = (newest: LogSnapshot): void => {
      if (!change.switchesLogStore) this.assertSameLogStore(newest);
      if (this.lockAgainstUs(newest)?.owner !== change.lockOwner) this.assertUnlocked(newest);
    };
    return this.inTurn(async () => {
      const recorded = withLogStoreRecord(change, this.log.logStore);
      const outcome = await runCommit(
        base,
        recorded,
        new LogCommitter(this.log, base, recorded, assertAdmitted),
      );
      if (outcome.kind === 'committed') {
        this.checkpointer.afterCommit(outcome.version, outcome.snapshot as LogSnapshot);
        this.options.onSnapshot?.(outcome.snapshot as LogSnapshot, 'commit');
      }
      return outcome;
    });
  }

  lockAgainstUs(snapshot: LogSnapshot): MaintenanceLock | undefined {
    const lock = activeLock(snapshot, this.log.reader.retry.clock.nowMs());
    return lock?.owner === this.options.lockOwner ? undefined : lock;
  }

  assertSameLogStore({ metadata }: LogSnapshot): void {
    assertLogStore(metadata, this.log.logStore, this.store.location);
  }

  async *history(fromVersion: number = Infinity): AsyncIterable<HistoryEntry> {
    const newest = await this.load();
    if (newest) yield* readHistory(this.log.reader, Math.min(fromVersion, newest.version));
  }

  async filesOf(version: number): Promise<CommitActions | undefined> {
    const files = await readCommitFiles(this.reader, version);
    // A stale writer may have filled a name that clean-up freed, and its entry says nothing of the real version.
    const [own, next] = await Promise.all(
      [version, version + 1].map((each) => this.retry(() => this.store.head(commitKey(each)))),
    );
    return own && own.modifiedMs <= (next?.modifiedMs ?? Infinity) ? files : undefined;
  }

  /** Deletes log files older than `delta.logRetentionDuration` that a checkpoint covers. */
  async cleanUpLog({ dryRun = false }: { readonly dryRun?: boolean } = {}): Promise<LogCleanUp> {
    const newest = await this.load();
    if (newest && !dryRun) this.assertUnlocked(newest);
    return newest ? cleanUpLog(this.log.reader, newest, dryRun) : { deletedKeys: [], failures: [] };
  }

  async idle(): Promise<void> {
    await this.inTurn(() => {});
    await this.checkpointer.idle();
  }

  private assertUnlocked(snapshot: LogSnapshot): void {
    const lock = this.lockAgainstUs(snapshot);
    if (lock) throw lockedError(this.store.location, lock);
  }
}
