/**
 * Follows keys through Kafka's records and compares the outcome with the table's rows. It claims a fault only
 * where no order of partitions, and no record that Kafka has lost, could explain the row. Takes values and returns values.
 */
import type { Value } from '@weir/columns';
import { CHANGE, type MergeRules, type MergeState } from '@weir/merge';
import { KeyOrder } from './key-order.ts';
import { fingerprint, keyText, type StoredRow } from './stored-keys.ts';

/** A few hundred bytes each. Beyond this, a sample of the keys is followed. */
const MAX_FOLLOWED_KEYS = 500_000;

export interface RecordChange {
  readonly offset: bigint;
  readonly item?: number | undefined;
  readonly timestampMs: number;
  /** A value of `CHANGE`. An `echo` is a tombstone that may or may not have been one. */
  readonly kind: number;
  readonly key: readonly Value[];
  readonly rank: readonly Value[];
  /** Of a change event. */
  readonly stamp?: string | undefined;
}

/** Which source row a change event is of, where the key is not the source's primary key. */
export interface Identity {
  readonly offset: bigint;
  readonly primaryKey: readonly Value[] | undefined;
  readonly key: readonly Value[] | undefined;
  readonly keyBefore: readonly Value[] | undefined;
}

export interface SliceChanges {
  /** In order. */
  readonly changes: readonly RecordChange[];
  /** Records that are no change of one key, and rightly have no row. */
  readonly skipped: ReadonlySet<bigint>;
  /** Their stamps. */
  readonly truncates: readonly string[];
  readonly identities: readonly Identity[];
  /** Change events from before the table was given another key. */
  readonly otherwiseKeyed?: ReadonlySet<bigint>;
}

/** What else may have written the table. */
export interface Disorder {
  /** Replayed dead letters are applied out of their turn. */
  readonly hasReplays: boolean;
  /** Changes may have been applied that the audit is not shown, deletes among them. */
  readonly hasUnseenChanges: boolean;
  /** Kafka has lost records, or the audit must pass over some. */
  readonly hasGaps: boolean;
  /** Rows have been removed by a condition, which leaves no order behind. */
  readonly hasDeletedRows: boolean;
}

export interface KeyFault {
  /** `missing` names the record whose row the key should have; `stale` the row that should have given way, or stayed out. */
  readonly kind: 'missing' | 'stale';
  readonly partition: string;
  readonly offset: bigint;
}

export interface KeyCoverage {
  /** Keys with a record in Kafka that were compared with the table. */
  readonly compared: number;
  /** Those of them for which the order of a put and a delete is unknown, so that a row may rightly be absent. */
  readonly undecided: number;
  /** The part of all keys that was followed: 1, or less for a sample. */
  readonly share: number;
}

/** The put or the delete that has the last word so far. */
interface Standing extends Omit<RecordChange, 'key' | 'timestampMs'> {
  readonly partition: string;
  /** For a delete: the table must still remember it. */
  readonly isRemembered: boolean;
  /** For a delete: an older put has come since. */
  hasLatePut: boolean;
  /** For a put: the text of its source row's primary key. */
  identity?: string;
}

type Row = Omit<StoredRow, 'key'>;

interface Followed {
  row: Row | undefined;
  standing: Standing | undefined;
  /** Of the key's first change. */
  partition: string | undefined;
  spansPartitions: boolean;
  hasDelete: boolean;
  /** A tombstone, or another change with no order, lets an older put in again. */
  hasUnordered: boolean;
  /** The row may have been removed by a lone tombstone, or by a change of its source row under another key. */
  mayBeRemoved: boolean;
  /** A later record of the row's own partition should have replaced or deleted it. */
  isOvertaken: boolean;
}

type Judgement = KeyFault | 'undecided' | undefined;

export class KeyAudit {
  /** Set once a key has been seen in two Kafka partitions. */
  hasKeysAcrossPartitions = false;
  private readonly followed: Map<string, Followed> = new Map();
  /** By the identity of the put that stands under them. */
  private readonly holders: Map<string, Followed> = new Map();
  private readonly order: KeyOrder;
  private share = 1;

  /** Another `seed` follows another sample. A truncate is committed before its record is passed, so `state` has it first. */
  constructor(
    private readonly rules: MergeRules,
    readonly state: MergeState,
    private readonly seed: string,
    private readonly maxKeys: number = MAX_FOLLOWED_KEYS,
  ) {
    this.order = new KeyOrder(rules);
    if (state.truncate !== undefined) this.order.addTruncate(state.truncate);
  }

  /** All rows come before any change. */
  addRow({ key, ...row }: StoredRow): void {
    const state = this.follow(key);
    // Bytes may be a view of their whole column, and would keep that in memory.
    if (state) state.row = { ...row, rank: row.rank.map(detached) };
  }

  /** The slices of one partition come in order. */
  addSlice(partition: string, slice: SliceChanges, isRemembered: (change: RecordChange) => boolean): void {
    for (const stamp of slice.truncates) this.order.addTruncate(stamp);
    const byOffset = new Map<bigint, RecordChange[]>();
    for (const change of slice.changes)
      if (!byOffset.get(change.offset)?.push(change)) byOffset.set(change.offset, [change]);
    const events = new Map(slice.identities.map((identity) => [identity.offset, identity]));
    for (const offset of [...new Set([...byOffset.keys(), ...events.keys()])].sort((a, b) => Number(a - b))) {
      const event = events.get(offset);
      if (event) this.noteMove(event);
      for (const change of byOffset.get(offset) ?? [])
        this.addChange(
          partition,
          change,
          isRemembered(change),
          event?.primaryKey && keyText(event.primaryKey),
        );
    }
  }

  finish(disorder: Disorder, onFault: (fault: KeyFault) => void): KeyCoverage {
    let compared = 0;
    let undecided = 0;
    for (const state of this.followed.values()) {
      if (state.partition !== undefined) compared++;
      const judgement = this.judge(state, disorder);
      if (judgement === 'undecided') undecided++;
      else if (judgement) onFault(judgement);
    }
    return { compared, undecided, share: this.share };
  }

  private noteMove({ primaryKey, key, keyBefore }: Identity): void {
    const now = key && this.follow(keyText(key));
    const formers = [
      primaryKey && this.holders.get(keyText(primaryKey)),
      keyBefore && this.follow(keyText(keyBefore)),
    ];
    for (const former of formers) if (former && former !== now) former.mayBeRemoved = true;
  }

  private addChange(
    partition: string,
    change: RecordChange,
    isRemembered: boolean,
    identity: string | undefined,
  ): void {
    const { order } = this;
    const state = this.follow(keyText(change.key));
    if (!state) return;
    const { row, standing } = state;
    const { offset, item, rank, kind, stamp } = change;
    state.partition ??= partition;
    state.spansPartitions ||= state.partition !== partition;
    this.hasKeysAcrossPartitions ||= state.spansPartitions;
    state.mayBeRemoved ||= kind === CHANGE.echo;
    if (kind === CHANGE.echo) return;
    state.hasDelete ||= kind !== CHANGE.put;
    state.hasUnordered ||= order.isUnordered(change);
    if (row?.partition === partition && cameBefore(row, change) && order.prevails(change, row))
      state.isOvertaken = true;
    if (standing && standing.kind !== CHANGE.tombstone && !order.prevails(change, standing)) {
      standing.hasLatePut ||= kind === CHANGE.put;
      return;
    }
    this.release(state);
    state.standing = { partition, offset, item, kind, rank, stamp, isRemembered, hasLatePut: false };
    if (identity === undefined || kind !== CHANGE.put) return;
    state.standing.identity = identity;
    this.holders.set(identity, state);
  }

  private release(state: Followed): void {
    const identity = state.standing?.identity;
    if (identity !== undefined && this.holders.get(identity) === state) this.holders.delete(identity);
  }

  private judge(state: Followed, disorder: Disorder): Judgement {
    const { row, standing } = state;
    const { hasReplays, hasUnseenChanges } = disorder;
    const stale: Judgement =
      row?.partition === undefined
        ? undefined
        : { kind: 'stale', partition: row.partition, offset: row.offset };
    if (stale && this.order.isTruncated(row!)) return stale;
    if (state.partition === undefined) return undefined;
    if (stale && this.isResurrected(state, disorder)) return stale;
    const dependsOnTurns = state.hasDelete || state.hasUnordered;
    if (dependsOnTurns && hasReplays) return 'undecided';
    if (state.isOvertaken) return stale;
    if (state.mayBeRemoved || !standing || (dependsOnTurns && state.spansPartitions)) return 'undecided';
    if (this.order.isTruncated(standing)) return undefined;
    if (standing.kind !== CHANGE.put)
      return standing.hasLatePut && (row || !standing.isRemembered) ? 'undecided' : undefined;
    if (row && !this.shouldHaveKeptOut(standing, row, hasReplays)) return undefined;
    if (hasUnseenChanges && this.rules.mode === 'upsert') return 'undecided';
    return { kind: 'missing', partition: standing.partition, offset: standing.offset };
  }

  /** Whether a delete that the table must remember should have removed the row or kept it out, in any order. */
  private isResurrected(state: Followed, { hasUnseenChanges, hasGaps, hasDeletedRows }: Disorder): boolean {
    const { standing, spansPartitions } = state;
    const row = state.row!;
    if (!standing?.isRemembered || standing.kind === CHANGE.put || state.mayBeRemoved || hasUnseenChanges)
      return false;
    if (standing.kind === CHANGE.tombstone)
      return standing.partition === row.partition && cameBefore(row, standing);
    // The delete may have given way to a newer row that was then removed, or a tombstone elsewhere may have ended it.
    if (hasDeletedRows && (hasGaps || spansPartitions)) return false;
    if (spansPartitions ? state.hasUnordered || hasGaps : hasGaps && this.hasKeysAcrossPartitions)
      return false;
    return !this.order.isTruncated(standing) && this.order.isNewer(standing, row);
  }

  /** Whether the put's row would have stayed in place of this one. */
  private shouldHaveKeptOut(put: Standing, row: Row, hasReplays: boolean): boolean {
    if (this.rules.mode === 'upsert') return this.order.isNewer(put, row);
    return !hasReplays && put.partition === row.partition && cameBefore(put, row);
  }

  /** The sample only shrinks, so a key that is in it at the end has been followed from the start. */
  private follow(key: string): Followed | undefined {
    const known = this.followed.get(key);
    if (known || !this.isSampled(key)) return known;
    if (this.followed.size >= this.maxKeys) {
      this.share /= 2;
      for (const [other, state] of this.followed) {
        if (this.isSampled(other)) continue;
        this.followed.delete(other);
        this.release(state);
      }
      return this.follow(key);
    }
    const state = {
      row: undefined,
      standing: undefined,
      partition: undefined,
      spansPartitions: false,
      hasDelete: false,
      hasUnordered: false,
      mayBeRemoved: false,
      isOvertaken: false,
    };
    this.followed.set(key, state);
    return state;
  }

  private isSampled(key: string): boolean {
    return this.share === 1 || fingerprint(this.seed + key) < this.share;
  }
}

type Placed = Pick<RecordChange, 'offset' | 'item'>;

/** Within one partition. */
function cameBefore(a: Placed, b: Placed): boolean {
  return a.offset === b.offset ? a.item! < b.item! : a.offset < b.offset;
}

function detached(value: Value): Value {
  return value instanceof Uint8Array ? Uint8Array.from(value) : value;
}
