/** What the rest of Weir knows of a table, whatever its format. */
import type { IcebergConfig } from '@weir/config';
import type { Ledger } from '@weir/ledger';
import {
  type Clock,
  hasCode,
  type Logger,
  type Random,
  type RetryOptions,
  type RetryPolicy,
  type WeirError,
} from '@weir/runtime';
import type { DeleteFailure, ObjectStore } from '@weir/store';
import type { Change, CommitOutcome } from './change.ts';
import type { DataFile, RemovedFile, StoredFile } from './data-file.ts';
import type { Definition, TableFormat } from './definition.ts';
import type { Retry } from './maintenance.ts';
import type { MaintenanceLock } from './property-changes.ts';
import type { FileReader } from './read-files.ts';

/** What a table of any format is opened with. */
export interface TableOptions {
  readonly store: ObjectStore;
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
  /** Called where there is no table. It throws if one of another format is there. */
  readonly assertVacant?: (() => Promise<void>) | undefined;
}

export function retryOptionsOf({
  retry,
  clock,
  random,
  signal,
  logger,
  onRetry,
}: TableOptions): RetryOptions {
  const warn = (error: WeirError, retries: number): void =>
    logger.warn(`${error.message}; trying again`, { retry: retries + 1 });
  return { policy: retry, clock, random, signal, onRetry: onRetry ?? warn };
}

/** One table. Every method may be called while any other is running. */
export interface Table {
  readonly format: TableFormat;
  readonly store: ObjectStore;
  /** Repeats one idempotent request through passing faults, by the policy that the table was opened with. */
  readonly retry: Retry;
  /** The store, with such retries. */
  readonly reader: FileReader;
  /** How this process claims a version: `conditional-put`, `catalog`, or the name of a registry. */
  readonly logStoreType: string;
  /**
   * Whether a service keeps the storage to itself and removes what no version names. `store` then lists and deletes
   * only Weir's own files. Known once the table has been loaded.
   */
  readonly isManaged: boolean;
  /** Set if this process's config publishes an Iceberg view of the table. */
  readonly iceberg: IcebergConfig | undefined;

  /**
   * The newest version, or undefined if there is no table. Stops with `table_replaced` if a table that this
   * object has seen is gone, or another stands in its place.
   */
  load(): Promise<Snapshot | undefined>;
  loadVersion(version: number): Promise<Snapshot>;

  /**
   * Lands a change that was computed from `base`, however old that is. A draft creates the table. After a thrown
   * store fault the change may have landed; after `table_locked` or `log_store_mismatch` it has not.
   */
  commit(base: Snapshot, change: Change): Promise<CommitOutcome>;
  /** The lock that would refuse this process's commits on top of a version. */
  lockAgainstUs(snapshot: Snapshot): MaintenanceLock | undefined;
  /** Every commit checks this. Calling it first saves work that could not be committed. */
  assertSameLogStore(snapshot: Snapshot): void;

  /** From a version, by default the newest, back as far as the log is retained. */
  history(fromVersion?: number): AsyncIterable<HistoryEntry>;
  /** Undefined if log clean-up has taken that version. */
  filesOf(version: number): Promise<CommitFiles | undefined>;
  /** Deletes the part of the log that is older than the table's retention. */
  cleanUpLog(options?: { readonly dryRun?: boolean }): Promise<LogCleanUp>;
  /** Resolves once the commits called for so far, and the work that follows them, have ended. */
  idle(): Promise<void>;
}

/** One version of a table. It never changes, and holds no file list: files are streamed. */
export interface Snapshot extends Definition {
  readonly version: number;
  readonly txns: Ledger;
  /** The newest RESTORE or rollback by another engine among the commits that this process has read. */
  readonly foreignRestoreVersion: number | undefined;
  liveFiles(): AsyncIterable<DataFile>;
  /** What VACUUM must spare: the live files, and those that were removed after the cutoff. */
  retainedFiles(cutoffMs: number): AsyncIterable<StoredFile>;
}

/** The version of a draft, which stands for a table that does not exist yet. */
export const DRAFT_VERSION = -1;

export function isDraft({ version }: Snapshot): boolean {
  return version === DRAFT_VERSION;
}

/** What a writer said of its commit. Other engines put anything here. */
export type CommitInfo = Readonly<Record<string, unknown>>;

export interface HistoryEntry {
  readonly version: number;
  /** As the commit states it, or else when the store wrote it. */
  readonly timestampMs: number;
  readonly commitInfo: CommitInfo;
  /** The ledger entries that this version wrote. */
  readonly txns: Ledger;
  readonly isForeignRestore: boolean;
}

export interface CommitFiles extends Pick<HistoryEntry, 'commitInfo' | 'txns'> {
  readonly adds: readonly DataFile[];
  readonly removes: readonly RemovedFile[];
}

export interface LogCleanUp {
  /** In a dry run, what would be deleted. */
  readonly deletedKeys: readonly string[];
  readonly failures: readonly DeleteFailure[];
}

/** Holds the Iceberg view of a table that has one. */
export const ICEBERG_FOLDER = '_iceberg';
/** Exists from the first attempt to publish on. */
export const ICEBERG_MARKER = `${ICEBERG_FOLDER}/published-to.txt`;

/**
 * A snapshot reads its files late, and VACUUM or log clean-up may have taken one by then. That is worth another
 * try only if loading the table again gives a different snapshot.
 */
export async function isOutdatedRead(
  error: unknown,
  read: Snapshot | undefined,
  loadAgain: () => Promise<Snapshot | undefined>,
): Promise<boolean> {
  return (hasCode(error, 'missing_file') || hasCode(error, 'log_changed')) && (await loadAgain()) !== read;
}
