/**
 * The one loop by which a table changes. A change lands at most once, and only on top of a version that holds the
 * ledger values which it expects and that no conflicting commit led to.
 */
import assert from 'node:assert';
import { GENERATION, type LedgerKey } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import type { Change, CommitOutcome, Conflict } from './change.ts';
import type { Snapshot } from './table.ts';

/** A format's half of one commit. */
export interface Committer<S extends Snapshot> {
  readonly location: string;
  /** The newest version, looked for afresh. Undefined if there is no table. */
  newest(): Promise<S | undefined>;
  /** Throws if `newest` is not a later version of the same table, or this process may not write on top of it. */
  assertMayFollow(checked: S | undefined, newest: S | undefined): void;
  /** What invalidates the change among the commits after `checked`. */
  conflictBetween(checked: S, newest: S): Promise<Conflict | undefined>;
  /** Asks for the version after `previous`, atomically, and returns only once that version has an owner. */
  claim(previous: S | undefined): Promise<Claim<S>>;
  /** Counts a retry. False when there are none left. */
  mayRetry(): boolean;
}

export interface Claim<S extends Snapshot> {
  readonly owner: 'us' | 'another' | 'unknown';
  readonly version: number;
  /** Taken after the claim, and at or beyond its version. */
  readonly snapshot: S;
}

type Guarded = Pick<Change, 'expects' | 'adds' | 'changeFiles'>;

/** `base` is the version that the change was computed from. Without one, the change creates the table. */
export async function runCommit<S extends Snapshot>(
  base: S | undefined,
  change: Guarded,
  committer: Committer<S>,
): Promise<CommitOutcome> {
  const expects = expectationsOf(base, change);
  assert(
    base || expects.every(([, value]) => value === undefined),
    'a new table has no ledger values to expect',
  );
  let checked = base;
  let newest = await committer.newest();
  for (let lostRaces = 0; ; lostRaces++) {
    committer.assertMayFollow(checked, newest);
    if (newest) {
      const snapshot = newest;
      const [appId] = (checked && expects.find(([key, value]) => snapshot.txns.get(key) !== value)) ?? [];
      if (appId !== undefined) return { kind: 'fenced', appId, snapshot };
      const conflict = checked ? await committer.conflictBetween(checked, snapshot) : CREATED_FIRST;
      if (conflict) return { kind: 'conflict', ...conflict, snapshot };
    }
    if (lostRaces > 0 && !committer.mayRetry()) throw contended(committer.location, lostRaces);
    checked = newest;

    const { owner, version, snapshot } = await committer.claim(checked);
    if (owner === 'us') return { kind: 'committed', version, lostRaces, snapshot };
    if (owner === 'unknown') return { kind: 'unknown', snapshot };
    newest = snapshot;
  }
}

const CREATED_FIRST: Conflict = {
  name: 'ProtocolChangedException',
  message: 'Another writer created the table first',
};

/**
 * VACUUM raises the generation before it deletes, and takes any file that no commit names for an orphan. So every
 * change expects the generation of its base, and that of each file which it has written.
 */
function expectationsOf(base: Snapshot | undefined, change: Guarded): [LedgerKey, bigint | undefined][] {
  const generations = new Set([base ? generationOf(base) : 0n]);
  for (const file of [...(change.adds ?? []), ...(change.changeFiles ?? [])])
    if (file.generation !== undefined) generations.add(file.generation);
  const fences = [...generations].map((value): [LedgerKey, bigint | undefined] => [
    GENERATION,
    value || undefined,
  ]);
  return [...(change.expects ?? []), ...fences];
}

/** Zero until the first VACUUM. */
export function generationOf({ txns }: Pick<Snapshot, 'txns'>): bigint {
  return txns.get(GENERATION) ?? 0n;
}

function contended(location: string, lostRaces: number): WeirError {
  const message = `Other writers took the next version of ${location} ${lostRaces} times`;
  return new WeirError('transient', 'commit_contention', message, {
    hint: 'Nothing was committed. Try again, or raise commit.retries.',
  });
}
