/**
 * The one path by which a table changes. A change lands at most once, and only on top of a version that
 * holds the `txn` values it expects and that no conflicting commit led to.
 */
import assert from 'node:assert';
import { backoffMs, hasCode, WeirError } from '@weir/runtime';
import type { Change, CommitOutcome } from '../change.ts';
import { commitsAfter } from '../log/listing.ts';
import { encodeActions, type LogEntry } from '../log/log-entry.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { assertContinues, type LogView, type TableLog } from '../log/table-log.ts';
import { buildEntry, hasInCommitTimestamps } from './build-entry.ts';
import { type Conflict, ConflictCheck } from './conflicts.ts';
import { assertAllowed, assertWellFormed, definitionAfter } from './table-rules.ts';

/** The longest wait after a lost race, in multiples of `minWait`. */
const MAX_RACE_WAITS = 16;

interface SettledClaim {
  readonly owner: 'us' | 'another' | 'unknown';
  /** Taken after the claim, and at or beyond its version. */
  readonly view: LogView & { readonly snapshot: LogSnapshot };
}

export class Commit {
  private readonly txnId: string;
  private readonly conflicts: ConflictCheck | undefined;
  private retries = 0;

  constructor(
    private readonly log: TableLog,
    private readonly base: LogSnapshot | undefined,
    private readonly change: Change,
    /** Throws if this process may not write on top of a version. */
    private readonly assertAdmitted: (newest: LogSnapshot) => void,
  ) {
    assertWellFormed(change);
    const expectsValues = [...(change.expects?.values() ?? [])].some((value) => value !== undefined);
    assert(base || !expectsValues, 'a table that does not exist yet has no txn values to expect');
    this.txnId = log.reader.retry.random.uuid();
    this.conflicts = base && new ConflictCheck(change, base);
  }

  async run(): Promise<CommitOutcome> {
    let checked = this.base;
    // Whatever stands between the listing and the claim gives other writers time to win.
    await this.log.logStore.prepare?.(this.log.reader.store);
    // Listing first saves a PUT that is bound to lose, and keeps an entry out of a log that was replaced.
    let view = await this.log.refresh({ fromVersion: checked?.version });
    for (let lostRaces = 0; ; lostRaces++) {
      const refusal = await this.refusalOf(checked, view);
      if (refusal) return refusal;
      if (lostRaces > 0 && !this.mayRetry()) throw this.contended(lostRaces);
      checked = view.snapshot;

      const entry = await this.entryAfter(checked);
      const claim = await this.claim(checked, entry);
      const { snapshot } = claim.view;
      if (claim.owner === 'us') return { kind: 'committed', version: entry.version, lostRaces, snapshot };
      if (claim.owner === 'unknown') return { kind: 'unknown', snapshot };
      view = claim.view;
    }
  }

  /** Why the change cannot follow the newest version, given that it could follow `checked`. */
  private async refusalOf(
    checked: LogSnapshot | undefined,
    view: LogView,
  ): Promise<CommitOutcome | undefined> {
    const { snapshot } = view;
    if (checked && !commitsAfter(view.listing, checked.segment))
      assertContinues(this.log.reader, checked, snapshot);
    if (snapshot === undefined) return undefined;
    this.assertAdmitted(snapshot);
    if (checked === undefined) {
      const message = 'Another writer created the table first';
      return { kind: 'conflict', name: 'ProtocolChangedException', message, snapshot };
    }
    for (const [appId, expected] of this.change.expects ?? []) {
      if (snapshot.txns.get(appId) !== expected) return { kind: 'fenced', appId, snapshot };
    }
    const conflict = await this.findConflict(checked, snapshot, view);
    return conflict && { kind: 'conflict', ...conflict, snapshot };
  }

  private async findConflict(
    checked: LogSnapshot,
    newest: LogSnapshot,
    view: LogView,
  ): Promise<Conflict | undefined> {
    const conflicts = this.conflicts!;
    const winners = commitsAfter(view.listing, checked.segment);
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

  /** Sends the same bytes until the version has an owner. A fault proves nothing, so it never moves on. */
  private async claim(previous: LogSnapshot | undefined, entry: LogEntry): Promise<SettledClaim> {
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
        const view = { snapshot, listing };
        const owner = isClaimed ? 'us' : await this.ownerOf(previous, view);
        // Clean-up frees the names below a checkpoint: ours may have been written long after the real one.
        const mayBeFreedName = (listing.checkpoints.at(-1)?.version ?? -1) > entry.version;
        return { owner: owner === 'us' && mayBeFreedName ? 'unknown' : owner, view };
      }
      if (!this.mayRetry()) {
        const message = `Version ${entry.version} of ${reader.store.location} is claimed, but its entry does not appear`;
        throw new WeirError('transient', 'commit_unsettled', message);
      }
    }
  }

  /** A resent claim loses to its own first attempt, so only the entry itself says who won. */
  private async ownerOf(previous: LogSnapshot | undefined, view: LogView): Promise<SettledClaim['owner']> {
    const file = commitsAfter(view.listing, previous?.segment)?.[0];
    if (file === undefined) return 'unknown';
    try {
      return (await this.log.reader.entry(file)).commitInfo.txnId === this.txnId ? 'us' : 'another';
    } catch (error) {
      if (hasCode(error, 'log_changed')) return 'unknown';
      throw error;
    }
  }

  private mayRetry(): boolean {
    const { policy, signal } = this.log.reader.retry;
    return this.retries++ < policy.retries && !signal?.aborted;
  }

  private contended(lostRaces: number): WeirError {
    const message = `Other writers took the next version of ${this.log.reader.store.location} ${lostRaces} times`;
    return new WeirError('transient', 'commit_contention', message, {
      hint: 'Nothing was committed. Try again, or raise commit.retries.',
    });
  }
}
