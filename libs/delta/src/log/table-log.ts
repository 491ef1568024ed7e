import { hasCode, WeirError } from '@weir/runtime';
import { type LogStore, versionPrefix } from '@weir/store';
import pLimit from 'p-limit';
import { readCheckpointHint, readCheckpointState } from '../checkpoint/read-checkpoint.ts';
import {
  areInTimeOrder,
  commitsAfter,
  type Listing,
  type LogFile,
  listingOf,
  objectIdOf,
  type Segment,
  segmentAt,
  VERSIONED_PREFIX,
} from './listing.ts';
import { isForeignRestore, type LogEntry, TableState } from './log-entry.ts';
import { damagedLog, type LogReader, tableReplaced } from './log-reader.ts';
import { LogSnapshot } from './log-snapshot.ts';

/** The newest version, and the listing that showed it. */
export interface LogView {
  readonly snapshot: LogSnapshot | undefined;
  readonly listing: Listing;
}

export interface RefreshOptions {
  /** The listing must reach back to this version. */
  readonly fromVersion?: number | undefined;
  /** An entry that this process has just claimed, which need not be read back. */
  readonly claimed?: LogEntry | undefined;
}

/** Follows the newest version of one table. When nothing has changed, that costs one listing. */
export class TableLog {
  private current: LogSnapshot | undefined;
  private readonly inTurn = pLimit(1);

  constructor(
    readonly reader: LogReader,
    readonly logStore: LogStore,
  ) {}

  /** The listing starts after the call, so it shows every commit that had landed by then. */
  refresh(options: RefreshOptions = {}): Promise<LogView> {
    return this.inTurn(() =>
      this.settled(async () => {
        const view = await this.readNewest(options);
        this.current = view.snapshot;
        return view;
      }),
    );
  }

  snapshotAt(version: number): Promise<LogSnapshot> {
    return this.settled(async () => {
      const listing = await this.list(0);
      const isInRange = Number.isInteger(version) && version >= 0 && version <= (listing.newestVersion ?? -1);
      const segment = isInRange ? segmentAt(listing, version) : undefined;
      if (segment && 'anchor' in segment) return this.replay(segment, segment.commits, undefined, undefined);
      const reason = isInRange
        ? 'it is no longer in the log'
        : `the newest is ${listing.newestVersion ?? 'none'}`;
      const message = `${this.reader.store.location} has no version ${version}: ${reason}`;
      throw new WeirError('usage', 'no_such_version', message);
    });
  }

  /** Repeats a read that the log changed under, or that met a checkpoint which it must do without. */
  private async settled<T>(read: () => Promise<T>): Promise<T> {
    for (let relistings = 0; ; ) {
      const damagedBefore = this.reader.damagedCheckpoints.size;
      try {
        return await read();
      } catch (error) {
        if (this.reader.damagedCheckpoints.size > damagedBefore) continue;
        if (!hasCode(error, 'log_changed') || ++relistings > 3) throw error;
      }
    }
  }

  private async readNewest({ fromVersion = Infinity, claimed }: RefreshOptions): Promise<LogView> {
    const { current, reader } = this;
    const checkpointVersion = current
      ? current.segment.checkpoint?.version
      : await readCheckpointHint(reader);
    let listing = await this.list(Math.min(fromVersion, checkpointVersion ?? 0));
    // The hint may be wrong, and a listing that overlaps commits or clean-up may have a hole.
    const isWhole = ({ newestVersion }: Listing): boolean =>
      newestVersion === undefined
        ? checkpointVersion === undefined
        : 'anchor' in segmentAt(listing, newestVersion);
    for (let relistings = 0; relistings < 3 && !isWhole(listing); relistings++) listing = await this.list(0);

    if (listing.newestVersion === undefined) {
      if (current) throw tableReplaced(reader.store, 'was deleted');
      return { snapshot: undefined, listing };
    }
    const newCommits = current && commitsAfter(listing, current.segment);
    const segment = segmentAt(listing, listing.newestVersion);
    if (!('anchor' in segment)) {
      throw damagedLog(
        reader.store,
        `version ${segment.missingVersion} is missing, and no readable checkpoint covers it`,
      );
    }
    const claimedFile = claimed && listing.commits.get(claimed.version);
    if (claimedFile && newCommits?.includes(claimedFile)) reader.remember(claimedFile, claimed);

    // New commits must be read anyway, to notice a RESTORE. Reading a checkpoint too would delay the commit.
    const skipsCheckpoint = current && (segment.checkpoint?.version ?? -1) > current.version;
    const snapshot =
      current && newCommits && (!skipsCheckpoint || areInTimeOrder(newCommits))
        ? await this.replay(segment, newCommits, current, current.foreignRestoreVersion)
        : await this.replay(segment, segment.commits, undefined, await this.findRestore(listing, segment));
    if (current && !newCommits) assertContinues(reader, current, snapshot);
    return { snapshot, listing };
  }

  /** Looks through the new commits that the segment skips: a checkpoint keeps no trace of a RESTORE. */
  private async findRestore(listing: Listing, segment: Segment): Promise<number | undefined> {
    const { current } = this;
    if (current === undefined) return undefined;
    const skipped = [...listing.commits.values()].filter(
      ({ version }) => version > current.version && version <= (segment.checkpoint?.version ?? -1),
    );
    let found = current.foreignRestoreVersion;
    for await (const entry of this.reader.entries(skipped)) {
      if (isForeignRestore(entry.commitInfo)) found = entry.version;
    }
    return found;
  }

  private async replay(
    segment: Segment,
    unread: readonly LogFile[],
    base: LogSnapshot | undefined,
    restoreVersion: number | undefined,
  ): Promise<LogSnapshot> {
    const { reader } = this;
    if (base?.version === segment.version && checkpointIdentity(base.segment) === checkpointIdentity(segment))
      return base;
    const state =
      base || !segment.checkpoint
        ? new TableState(base?.state)
        : await readCheckpointState(reader, segment.checkpoint);
    let foreignRestoreVersion = restoreVersion;
    for await (const entry of reader.entries(unread)) {
      state.apply(entry.actions);
      if (isForeignRestore(entry.commitInfo)) foreignRestoreVersion = entry.version;
    }
    return new LogSnapshot(reader, segment, state, foreignRestoreVersion);
  }

  private async list(fromVersion: number): Promise<Listing> {
    const { reader } = this;
    await reader.retrying(() => this.logStore.recover(reader.store));
    const files = await reader.listLogFiles(VERSIONED_PREFIX, versionPrefix(fromVersion));
    return listingOf(
      files.filter((file) => file.kind !== 'checkpoint' || !reader.damagedCheckpoints.has(objectIdOf(file))),
    );
  }
}

/** For when the log no longer shows how one snapshot led to the other. */
export function assertContinues(
  { store }: LogReader,
  earlier: LogSnapshot,
  later: LogSnapshot | undefined,
): void {
  if (later === undefined) throw tableReplaced(store, 'was deleted');
  if (later.metadata.id !== earlier.metadata.id) throw tableReplaced(store, 'was replaced by another');
  if (later.version < earlier.version) {
    throw tableReplaced(store, `went back from version ${earlier.version} to ${later.version}`);
  }
}

function checkpointIdentity({ checkpoint }: Segment): string | undefined {
  return checkpoint && objectIdOf(checkpoint.parts[0]!);
}
