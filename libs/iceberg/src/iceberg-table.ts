import assert from 'node:assert';
import { retryTransient, WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import {
  activeLock,
  type Change,
  type CommitFiles,
  type CommitOutcome,
  type FileReader,
  type HistoryEntry,
  isDraft,
  type LogCleanUp,
  loadExisting,
  lockedError,
  type MaintenanceLock,
  type Retry,
  retryOptionsOf,
  runCommit,
  type Snapshot,
  type Table,
  type TableFormat,
  type TableOptions,
} from '@weir/table';
import pLimit from 'p-limit';
import type { Catalog } from './catalog/catalog.ts';
import { FileCatalog } from './catalog/file-catalog.ts';
import { isPlaceholder, reserveTable } from './catalog/placeholder.ts';
import { type CommitContext, IcebergCommitter } from './commit/committer.ts';
import { assertAtomicCatalog } from './commit/probe.ts';
import { History } from './history.ts';
import { IcebergDefinition, iceberg } from './iceberg-definition.ts';
import { IcebergVersion } from './iceberg-version.ts';
import { isOwn } from './ledger-record.ts';
import { ResolvedVectors } from './read/deletes.ts';
import { damaged, ManifestStore, METADATA_FOLDER } from './read/manifest-store.ts';
import { TableState } from './table-state.ts';

export interface IcebergTableOptions extends TableOptions {
  /** By default, the files in the table's own `metadata` folder. */
  readonly catalog?: Catalog | undefined;
  /** Precedes each commit that no catalog service decides. It throws if the store's create is not atomic. */
  readonly assertSafeStore?: (() => Promise<void>) | undefined;
  readonly isManaged?: (() => boolean) | undefined;
  /** Loading then changes nothing, not even a hint that is behind. */
  readonly isReadOnly?: boolean | undefined;
}

export class IcebergTable implements Table {
  readonly format: TableFormat = iceberg;
  readonly store: ObjectStore;
  readonly retry: Retry;
  readonly reader: FileReader;
  readonly logStoreType: string;
  readonly iceberg: undefined;
  private readonly state: TableState;
  private readonly context: CommitContext;
  /** Commits of one process take turns, in the order of the calls, instead of racing each other. */
  private readonly inTurn = pLimit(1);
  private isRepaired = false;

  constructor(private readonly options: IcebergTableOptions) {
    const { store, clock, random, logger } = options;
    const retry = retryOptionsOf(options);
    this.store = store;
    this.retry = (request) => retryTransient(retry, request);
    const manifests = new ManifestStore(store, this.retry);
    const catalog =
      options.catalog ??
      new FileCatalog(
        { store, uri: manifests.uriOf('').slice(0, -1), prefix: METADATA_FOLDER, damaged },
        clock,
        random,
      );
    this.reader = manifests.reader;
    this.logStoreType = catalog.isService ? 'catalog' : 'conditional-put';
    this.state = new TableState(catalog, { manifests, resolved: new ResolvedVectors() });
    const findings = { isAtomic: false, refusesExpiry: false };
    this.context = {
      state: this.state,
      manifests,
      clock,
      random,
      retry,
      logger,
      findings,
      unusedDeletes: new Map(),
    };
  }

  get isManaged(): boolean {
    return this.options.isManaged?.() ?? false;
  }

  async load(): Promise<IcebergVersion | undefined> {
    const newest = await this.state.refresh();
    if (!newest) await this.options.assertVacant?.();
    else if (!this.isRepaired) await this.repair();
    return newest && isPlaceholder(newest.parts.metadata) ? undefined : newest;
  }

  async loadVersion(version: number): Promise<IcebergVersion> {
    return (await this.historyNow()).versionAt(version);
  }

  async commit(base: Snapshot, wanted: Change): Promise<CommitOutcome> {
    // In managed storage, VACUUM deletes no file that a snapshot names.
    const change = this.isManaged ? { ...wanted, forgetsBeforeMs: undefined } : wanted;
    const definition = change.definition ?? (isDraft(base) ? base : undefined);
    assert(
      base instanceof IcebergDefinition && (base instanceof IcebergVersion || isDraft(base)),
      'the snapshot is not of an Iceberg table',
    );
    assert(
      definition === undefined || definition instanceof IcebergDefinition,
      'the definition is not of an Iceberg table',
    );
    const assertAdmitted = (newest: IcebergVersion): void => {
      const lock = this.lockAgainstUs(newest);
      if (lock && lock.owner !== change.lockOwner) throw lockedError(this.store.location, lock);
      newest.assertWritable();
    };
    return this.inTurn(async () => {
      await this.prepare(isDraft(base), assertAdmitted);
      const committer = new IcebergCommitter(this.context, base, change, definition, assertAdmitted);
      let outcome: CommitOutcome | undefined;
      try {
        outcome = await runCommit(base instanceof IcebergVersion ? base : undefined, change, committer);
        return outcome;
      } finally {
        // A file that may have been in the table must never be added again.
        if (outcome?.kind !== 'conflict' && outcome?.kind !== 'fenced') this.context.unusedDeletes.clear();
      }
    });
  }

  lockAgainstUs(snapshot: Snapshot): MaintenanceLock | undefined {
    const lock = activeLock(snapshot, this.options.clock.nowMs());
    return lock?.owner === this.options.lockOwner ? undefined : lock;
  }

  /** A table is either in a catalog or not, so its writers cannot differ. */
  assertSameLogStore(): void {}

  async *history(fromVersion: number = Infinity): AsyncIterable<HistoryEntry> {
    const newest = await this.load();
    if (newest) yield* new History(this.state.readers, newest).entries(fromVersion);
  }

  async filesOf(version: number): Promise<CommitFiles | undefined> {
    return (await this.historyNow()).filesOf(version);
  }

  /**
   * Commits expire snapshots and VACUUM deletes manifests, so nothing is left to delete. This only puts the ledger on top
   * of other engines' snapshots, before their expiry can cut it off.
   */
  async cleanUpLog({ dryRun = false }: { readonly dryRun?: boolean } = {}): Promise<LogCleanUp> {
    const newest = dryRun ? undefined : await this.load();
    const { snapshot, record } = newest?.parts ?? {};
    const isBuried =
      record && snapshot && !isOwn(snapshot) && record.lostAnchor !== record.commits[0]!.sequenceNumber;
    if (isBuried) await this.commit(newest!, { operation: 'CHECK LOG' });
    return { deletedKeys: [], failures: [] };
  }

  async idle(): Promise<void> {
    await this.inTurn(() => this.repair());
  }

  /** Some readers go by the hint alone, which a writer that died after its commit leaves behind. Any commit mends it too. */
  private async repair(): Promise<void> {
    this.isRepaired = true;
    if (this.options.isReadOnly) return;
    await this.state.catalog.repair().catch((error: unknown) => {
      if (!(error instanceof WeirError)) throw error;
    });
  }

  private async historyNow(): Promise<History> {
    return new History(this.state.readers, (await loadExisting(this)) as IcebergVersion);
  }

  /** Makes sure that there is a place to commit to, and that commits there are atomic. */
  private async prepare(
    isCreation: boolean,
    assertAdmitted: (newest: IcebergVersion) => void,
  ): Promise<void> {
    const { state, context, options } = this;
    const { catalog } = state;
    if (isCreation && !(await state.refresh())) {
      await options.assertVacant?.();
      if (catalog.isService) await this.retry(() => reserveTable(catalog));
    }
    if (!catalog.isService) return this.retry(async () => options.assertSafeStore?.());
    const newest = context.findings.isAtomic ? undefined : await state.refresh();
    if (!newest) return;
    assertAdmitted(newest);
    await assertAtomicCatalog(context, newest);
    context.findings.isAtomic = true;
  }
}
