/** Iceberg's half of a commit. Only the table itself says whether one has landed: a reply can be lost, or be to a second copy. */
import { backoffMs, hasCode, isTransient, type Logger, type RetryOptions, WeirError } from '@weir/runtime';
import type { Change, Claim, Committer, Conflict } from '@weir/table';
import type { Update } from '../catalog/catalog.ts';
import { isPlaceholder } from '../catalog/placeholder.ts';
import { currentSnapshot, snapshotWithId, type TableMetadata } from '../format/metadata.ts';
import type { IcebergDefinition } from '../iceberg-definition.ts';
import type { IcebergVersion } from '../iceberg-version.ts';
import { RECENT_COMMITS } from '../ledger-record.ts';
import { type RacePolicy, racePolicy, STORED } from '../properties.ts';
import { assertContinues, type TableState } from '../table-state.ts';
import { conflictBetween } from './conflicts.ts';
import { layoutOf } from './layout.ts';
import type { WriteContext } from './new-files.ts';
import { unsafeCatalog } from './probe.ts';
import { UpdateBuilder } from './update-builder.ts';

/**
 * Where only the catalog may expire snapshots, commits slow down from this many on. S3 Tables keeps them for 120 hours,
 * so their number stays under twice this, and the metadata under Glue's 20 MB.
 */
const CROWDED_SNAPSHOTS = 10_000;
const CROWDED_INTERVAL_MS = 45_000;

/** What all commits of one table share. */
export interface CommitContext extends WriteContext {
  readonly state: TableState;
  readonly retry: RetryOptions;
  readonly logger: Logger;
  /** What this process has found out about the catalog. */
  readonly findings: { isAtomic: boolean; refusesExpiry: boolean };
}

type Settled = Claim<IcebergVersion>;

export class IcebergCommitter implements Committer<IcebergVersion> {
  readonly location: string;
  private readonly builder: UpdateBuilder;
  private readonly policy: RacePolicy;
  private readonly startedMs: number;
  /** What the catalog holds while there is no table. */
  private placeholder: IcebergVersion | undefined;
  private retries = 0;

  constructor(
    private readonly context: CommitContext,
    private readonly base: IcebergDefinition,
    private readonly change: Change,
    private readonly definition: IcebergDefinition | undefined,
    /** Throws if this process may not write on top of a version. */
    private readonly assertAdmitted: (newest: IcebergVersion) => void,
  ) {
    this.location = context.state.location;
    this.builder = new UpdateBuilder(context, change, definition, context.findings.isAtomic);
    this.policy = racePolicy((definition ?? base).properties, context.retry.policy);
    this.startedMs = context.clock.nowMs();
  }

  async newest(): Promise<IcebergVersion | undefined> {
    const newest = await this.context.state.refresh();
    this.placeholder = newest && isPlaceholder(newest.parts.metadata) ? newest : undefined;
    return this.placeholder ? undefined : newest;
  }

  assertMayFollow(checked: IcebergVersion | undefined, newest: IcebergVersion | undefined): void {
    if (checked) assertContinues(this.location, checked.parts.metadata, newest?.parts.metadata);
    if (newest) this.assertAdmitted(newest);
  }

  conflictBetween(checked: IcebergVersion, newest: IcebergVersion): Promise<Conflict | undefined> {
    return conflictBetween(this.change, checked, newest, this.context.manifests);
  }

  async claim(previous: IcebergVersion | undefined): Promise<Claim<IcebergVersion>> {
    for (let parent = previous ?? this.placeholder ?? (await this.emptyTable()); ; ) {
      const settled = await this.attempt(parent);
      // A race for a table that is still to be created may be lost to a probe, which creates none.
      if (!isPlaceholder(settled.snapshot.parts.metadata)) return settled;
      if (!this.mayRetry()) throw this.unsettled();
      parent = settled.snapshot;
    }
  }

  mayRetry(): boolean {
    const { clock, retry } = this.context;
    return (
      this.retries++ < this.policy.retries &&
      clock.nowMs() - this.startedMs <= this.policy.totalTimeoutMs &&
      !retry.signal?.aborted
    );
  }

  /** Without a catalog service, the table exists only in memory until its first commit. */
  private async emptyTable(): Promise<IcebergVersion> {
    const { state } = this.context;
    return state.versionOf(
      (await state.catalog.create(layoutOf((this.definition ?? this.base).shape, undefined), {}))!,
    );
  }

  private async attempt(parent: IcebergVersion): Promise<Settled> {
    const { state, findings, clock, retry, logger } = this.context;
    const { metadata } = parent.parts;
    if (findings.refusesExpiry && metadata.snapshots.length >= CROWDED_SNAPSHOTS)
      await clock.sleep(
        Math.min(CROWDED_INTERVAL_MS, metadata['last-updated-ms'] + CROWDED_INTERVAL_MS - clock.nowMs()),
        retry.signal,
      );
    let update: Update;
    try {
      update = await this.builder.build(parent);
    } catch (error) {
      // The parent may have been replaced and expired since it was loaded.
      const newest = hasCode(error, 'missing_file') ? await state.refresh() : undefined;
      if (!newest || newest === parent) throw error;
      return { owner: 'another', version: newest.version, snapshot: newest };
    }
    // VACUUM must not go on unless the snapshots that need its files are gone.
    const mayKeepSnapshots = update.expired.length > 0 && this.change.forgetsBeforeMs === undefined;
    if (mayKeepSnapshots && findings.refusesExpiry) return this.send(metadata, { ...update, expired: [] });
    try {
      return await this.send(metadata, update);
    } catch (error) {
      if (!mayKeepSnapshots || !hasCode(error, 'catalog_refused')) throw error;
      const settled = await this.send(metadata, { ...update, expired: [] }, true);
      if (settled.owner !== 'us') return settled;
      findings.refusesExpiry = true;
      logger.warn(
        `The catalog does not let Weir expire snapshots, so it must do that itself. ${error.message}`,
        { code: 'expiry_refused' },
      );
      return settled;
    }
  }

  /** Sends the same update until it has landed or no longer can. A failed request may land later, so it never moves on before. */
  private async send(base: TableMetadata, update: Update, wasSent: boolean = false): Promise<Settled> {
    const { state, clock, random, retry } = this.context;
    let isInDoubt = wasSent;
    for (let faults = 0; ; faults++) {
      let fault: unknown;
      try {
        const reply = await state.catalog.commit(base, update);
        if (reply !== 'conflict' && snapshotWithId(reply, this.builder.snapshotId))
          return await this.landed(reply, update);
        // A catalog that says yes and shows nothing may yet do as it said.
        isInDoubt ||= reply !== 'conflict';
      } catch (error) {
        if (!(error instanceof WeirError) || error.kind === 'stop' || (!isTransient(error) && !isInDoubt))
          throw error;
        fault = error;
        isInDoubt = true;
        if (isTransient(error)) retry.onRetry?.(error, faults);
      }
      // The wait comes before the load, so that the next attempt starts from a fresh one.
      await clock.sleep(
        fault ? backoffMs(retry.policy, faults, random) : backoffMs(this.policy, this.retries, random),
        retry.signal,
      );
      const newest = await state.refresh();
      const isOpen = !newest || state.catalog.mayAccept(base, newest.parts.metadata);
      if (newest && (!isOpen || !isInDoubt)) return this.settle(newest, update.snapshot!['sequence-number']);
      if ((fault && !isTransient(fault)) || faults >= retry.policy.retries || retry.signal?.aborted)
        throw fault ?? this.unsettled();
    }
  }

  private async landed(metadata: TableMetadata, { snapshot, properties }: Update): Promise<Settled> {
    const { state } = this.context;
    const isCurrent = currentSnapshot(metadata)?.['snapshot-id'] === snapshot!['snapshot-id'];
    if (isCurrent && metadata.properties[STORED.ledger] !== properties[STORED.ledger])
      throw unsafeCatalog(
        state.catalog.name,
        'it took a snapshot without the table properties of the same commit',
      );
    return { owner: 'us', version: snapshot!['sequence-number'], snapshot: await state.adopt(metadata) };
  }

  /** The ledger names Weir's last commits, which holds where snapshots expire at once or a catalog shows only one. */
  private async settle(snapshot: IcebergVersion, version: number): Promise<Settled> {
    const { metadata, record } = snapshot.parts;
    const { commits = [] } = record ?? {};
    const { snapshotId } = this.builder;
    if (commits.some((each) => each.snapshotId === snapshotId) || snapshotWithId(metadata, snapshotId)) {
      await this.context.manifests.retry(() => this.context.state.catalog.repair());
      return { owner: 'us', version, snapshot };
    }
    const isKnown =
      commits.length < RECENT_COMMITS ||
      commits.at(-1)!.sequenceNumber <= version ||
      metadata.snapshots.some((each) => each['sequence-number'] === version);
    return { owner: isKnown ? 'another' : 'unknown', version, snapshot };
  }

  private unsettled(): WeirError {
    return new WeirError(
      'transient',
      'commit_unsettled',
      `A commit to ${this.context.state.catalog.name} was neither taken nor refused`,
    );
  }
}
