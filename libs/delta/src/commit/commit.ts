import { backoffMs, hasCode, WeirError } from '@weir/runtime';
import type { Claim, Committer, Conflict } from '@weir/table';
import { commitsAfter } from '../log/listing.ts';
import { encodeActions, type LogEntry } from '../log/log-entry.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { assertContinues, type LogView, type TableLog } from '../log/table-log.ts';
import { buildEntry, hasInCommitTimestamps } from './build-entry.ts';
import { ConflictCheck } from './conflicts.ts';
import { assertAllowed, assertWellFormed, definitionAfter, type LogChange } from './log-change.ts';

/** The longest wait after a lost race, in multiples of `minWait`. */
const MAX_RACE_WAITS = 16;

export class LogCommitter implements Committer<LogSnapshot> {
  readonly location: string;
  private readonly txnId: string;
  private readonly conflicts: ConflictCheck | undefined;
  /** The listing in which the newest version was found. */
  private listing!: LogView['listing'];
  private retries = 0;

  constructor(
    private readonly log: TableLog,
    private readonly base: LogSnapshot | undefined,
    private readonly change: LogChange,
    /** Throws if this process may not write on top of a version. */
    private readonly assertAdmitted: (newest: LogSnapshot) => void,
  ) {
    assertWellFormed(change);
    this.location = log.reader.store.location;
    this.txnId = log.reader.retry.random.uuid();
    this.conflicts = base && new ConflictCheck(change, base);
  }

  async newest(): Promise<LogSnapshot | undefined> {
    // This comes before the listing: any delay between that and the claim lets other writers win.
    await this.log.logStore.prepare?.(this.log.reader.store);
    // Listing first saves a PUT that is bound to lose, and keeps an entry out of a log that was replaced.
    const { snapshot, listing } = await this.log.refresh({ fromVersion: this.base?.version });
    this.listing = listing;
    return snapshot;
  }

  assertMayFollow(checked: LogSnapshot | undefined, newest: LogSnapshot | undefined): void {
    if (checked && !commitsAfter(this.listing, checked.segment))
      assertContinues(this.log.reader, checked, newest);
    if (newest) this.assertAdmitted(newest);
  }

  async conflictBetween(checked: LogSnapshot, newest: LogSnapshot): Promise<Conflict | undefined> {
    const conflicts = this.conflicts!;
    const winners = commitsAfter(this.listing, checked.segment);
    try {
      for await (const winner of this.log.reader.entries(winners ?? [])) {
        const conflict = conflicts.against(winner);
        if (conflict) return conflict;
      }
      if (winners) return undefined;
    } catch (error) {
      if (!hasCode(error, 'log_changed')) throw error;
    }
    if ((newest.foreignRestoreVersion ?? -1) > checked.version) {
      const message = `Version ${newest.foreignRestoreVersion} (RESTORE) took the rows back without their txn values`;
      return { name: 'ConcurrentTransactionException', message };
    }
    return conflicts.across(newest);
  }

  private async entryAfter(previous: LogSnapshot | undefined): Promise<LogEntry> {
    const { change, txnId, log } = this;
    const table = definitionAfter(previous, change);
    assertAllowed(previous, change);
    const previousTimestampMs =
      previous && hasInCommitTimestamps(table) ? await this.timestampOf(previous) : undefined;
    const nowMs = Math.floor(log.reader.retry.clock.nowMs());
    return buildEntry({
      change,
      txnId,
      readVersion: this.base?.version,
      previous,
      previousTimestampMs,
      nowMs,
    });
  }

  private async timestampOf({ segment: { anchor } }: LogSnapshot): Promise<number> {
    const entry = anchor.kind === 'commit' ? await this.log.reader.entry(anchor) : undefined;
    const timestampMs = entry?.commitInfo.inCommitTimestamp;
    return typeof timestampMs === 'number' ? timestampMs : Math.floor(anchor.modifiedMs);
  }

  /** Sends the same bytes until the version has an owner. A failed request may have landed, so it never tries the next version. */
  async claim(previous: LogSnapshot | undefined): Promise<Claim<LogSnapshot>> {
    const entry = await this.entryAfter(previous);
    const { reader, logStore } = this.log;
    const { clock, policy, random, signal } = reader.retry;
    // A lost race is no sign of a sick store. With long waits, writers that have lost once keep losing to new ones.
    const racePolicy = {
      ...policy,
      maxWaitMs: Math.min(policy.maxWaitMs, MAX_RACE_WAITS * policy.minWaitMs),
    };
    const bytes = encodeActions(entry.actions);
    for (;;) {
      const isClaimed =
        (await reader.retrying(() => logStore.claim(reader.store, entry.version, bytes))) === 'claimed';
      // The wait comes before the listing, so that the next attempt starts from a fresh one.
      if (!isClaimed) await clock.sleep(backoffMs(racePolicy, this.retries, random), signal);
      const claimed = isClaimed ? entry : undefined;
      const { snapshot, listing } = await this.log.refresh({ fromVersion: previous?.version ?? 0, claimed });
      if (snapshot && snapshot.version >= entry.version) {
        this.listing = listing;
        const owner = isClaimed ? 'us' : await this.ownerOf(previous);
        // Clean-up frees the names below a checkpoint: ours may have been written long after the real one.
        const mayBeFreedName = (listing.checkpoints.at(-1)?.version ?? -1) > entry.version;
        return {
          owner: owner === 'us' && mayBeFreedName ? 'unknown' : owner,
          version: entry.version,
          snapshot,
        };
      }
      if (!this.mayRetry()) {
        const message = `Version ${entry.version} of ${reader.store.location} is claimed, but its entry does not appear`;
        throw new WeirError('transient', 'commit_unsettled', message);
      }
    }
  }

  /** A resent claim loses to its own first attempt, so only the entry itself says who won. */
  private async ownerOf(previous: LogSnapshot | undefined): Promise<Claim<LogSnapshot>['owner']> {
    const file = commitsAfter(this.listing, previous?.segment)?.[0];
    if (file === undefined) return 'unknown';
    try {
      return (await this.log.reader.entry(file)).commitInfo.txnId === this.txnId ? 'us' : 'another';
    } catch (error) {
      if (hasCode(error, 'log_changed')) return 'unknown';
      throw error;
    }
  }

  mayRetry(): boolean {
    const { policy, signal } = this.log.reader.retry;
    return this.retries++ < policy.retries && !signal?.aborted;
  }
}
