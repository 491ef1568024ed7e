/** Compares one partition's records with the offsets that the table holds. Takes values and returns values. */
import { ABSENT, type OffsetSpan, offsetOf, partitionName, type RecordSlice, readRecords } from '@weir/kafka';
import {
  type Ledger,
  operatorRanges,
  otherFilterEnd,
  partitionEntry,
  type RegisteredPartition,
  type SkipRule,
  transformSkipCount,
} from '@weir/ledger';
import { CHANGE, type MergeRules } from '@weir/merge';
import type { Mismatch } from './content-audit.ts';
import { type Exemption, type Fault, Findings } from './findings.ts';
import type { KeyAudit, SliceChanges } from './key-audit.ts';
import { OffsetSet } from './offset-set.ts';
import type { PartitionPlacements } from './placed-offsets.ts';

/** Picks from some of a slice's offsets. */
type Probe = (
  slice: RecordSlice,
  offsets: ReadonlySet<bigint>,
) => ReadonlySet<bigint> | Promise<ReadonlySet<bigint>>;

/** What in the pipeline's config explains a record that is in neither table. */
export interface AbsenceRules {
  readonly filter: (SkipRule & { readonly skipped: Probe }) | undefined;
  /** Under `explode` and no key: by offset, the items that must each be a row or a dead letter. */
  readonly items?:
    | ((
        slice: RecordSlice,
        offsets: ReadonlySet<bigint>,
      ) => Promise<ReadonlyMap<bigint, readonly (number | undefined)[]>>)
    | undefined;
  /** Set if a user's function makes the rows, and so may have answered otherwise than it would now. */
  readonly isTransformed?: boolean | undefined;
  /** The dead letter of a record from before the cutoff may have been dropped for its age. */
  readonly deadLetterExpiry: { readonly cutoffMs: number; readonly rejected: Probe } | undefined;
  /** Under a key, a record may have been superseded, or be a delete. */
  readonly keyed?: KeyedRules | undefined;
}

interface KeyedRules {
  readonly rules: MergeRules;
  /** A delete whose record is older may have been forgotten. */
  readonly remembersSinceMs: number;
  /** What some of a slice's offsets do to their keys. */
  changes(slice: RecordSlice, offsets: ReadonlySet<bigint>): Promise<SliceChanges>;
}

export class PartitionAudit {
  readonly faults: Findings<Fault>;
  readonly exemptions: Findings<Exemption>;
  /** The first offset that the pipeline answers for. */
  readonly startOffset: bigint;
  /** Records that should have a row and have none. They are faults unless a delete explains them. */
  readonly absent: OffsetSet = new OffsetSet();
  records = 0;
  tombstones = 0;
  filtered = 0;
  superseded = 0;
  deletes = 0;
  private readonly skips: readonly OffsetSpan[];
  private readonly repeats: readonly OffsetSpan[];
  private readonly otherFilterEnd: bigint;
  private readonly unread: OffsetSpan[] = [];
  /** The first offset whose delete the table is known to have remembered, and not yet to have forgotten. */
  private readonly remembersFrom: bigint;
  private readonly transformSkips: bigint;
  private bareSkips: readonly OffsetSpan[] = [];
  private excluded = 0n;
  private readTo: bigint;

  constructor(
    readonly at: RegisteredPartition,
    txns: Ledger,
    private readonly placed: PartitionPlacements,
    private readonly rules: AbsenceRules,
    private readonly keys: KeyAudit | undefined,
  ) {
    this.faults = new Findings(at);
    this.exemptions = new Findings(at);
    this.startOffset = txns.get(partitionEntry(at.pipeline, at, 'start')) ?? 0n;
    this.readTo = this.startOffset;
    this.transformSkips = transformSkipCount(txns, at.pipeline, at);
    this.skips = operatorRanges(txns, at.pipeline, at, 'skip');
    this.repeats = operatorRanges(txns, at.pipeline, at, 'repeat');
    this.otherFilterEnd = otherFilterEnd(txns, at.pipeline, at, rules.filter);
    // Version 0.1 remembered no delete, and noted no shaping either.
    const shapedFrom = txns.get(partitionEntry(at.pipeline, at, 'shape-from')) ?? at.nextOffset;
    const forgotten = BigInt(keys?.state.forgotten[`${at.topic}:${at.partition}`] ?? -1);
    this.remembersFrom = forgotten < shapedFrom ? shapedFrom : forgotten + 1n;
  }

  /** Once finished: whether the pipeline may have applied records that the audit has not followed. */
  get hasGaps(): boolean {
    const seen = BigInt(this.records) + this.excluded;
    return (
      seen < this.at.nextOffset - this.startOffset ||
      this.skips.length > 0 ||
      this.otherFilterEnd > this.startOffset
    );
  }

  /** Whether records beyond the table's offset have been applied, before an operator went back. */
  get isRepeating(): boolean {
    return this.repeats.some(({ lastOffset }) => lastOffset >= this.at.nextOffset);
  }

  /** What to read. A skipped range that left nothing in the table is left out, since it may be unreadable. */
  spansToRead(): OffsetSpan[] {
    const bare = new Set(this.skips.filter((skip) => !this.repeats.some((repeat) => overlaps(skip, repeat))));
    for (const offset of bare.size > 0 ? this.placed.once : [])
      for (const skip of bare) if (within([skip], offset)) bare.delete(skip);
    this.bareSkips = [...bare].sort((a, b) => (a.firstOffset < b.firstOffset ? -1 : 1));
    return this.readSpans;
  }

  /** As `spansToRead` last gave them. */
  get readSpans(): OffsetSpan[] {
    const ends = [...this.bareSkips.map(({ firstOffset }) => firstOffset), this.at.nextOffset];
    return ends.map((end, index) => ({
      firstOffset: (this.bareSkips[index - 1]?.lastOffset ?? -1n) + 1n,
      lastOffset: end - 1n,
    }));
  }

  /** Slices come in order. Each record found in the table is struck off, so that what remains has no record. */
  async check(slice: RecordSlice): Promise<void> {
    this.passOver(slice.firstOffset, 'expired');
    this.readTo = slice.lastOffset + 1n;
    const { filter, deadLetterExpiry } = this.rules;
    const { kinds: changes, otherwiseKeyed } = await this.followKeys(slice);
    const absent = new Set<bigint>();
    const absentAndOld = new Set<bigint>();
    const incomplete = await this.lackingItems(slice);
    readRecords(slice, (record) => {
      const offset = offsetOf(record);
      this.records++;
      if (this.placed.once.delete(offset) && !incomplete.has(offset)) return;
      const kind = changes.get(offset);
      if (kind === CHANGE.echo) this.tombstones++;
      else if (kind !== undefined) this[kind === CHANGE.put ? 'superseded' : 'deletes']++;
      else if (record.valueStart === ABSENT) this.tombstones++;
      else if (within(this.skips, offset)) this.exemptions.add('skipped-by-operator', offset);
      else if (otherwiseKeyed?.has(offset)) this.exemptions.add('earlier-key', offset);
      else absent.add(offset);
      if (absent.has(offset) && record.timestampMs < (deadLetterExpiry?.cutoffMs ?? -Infinity))
        absentAndOld.add(offset);
    });
    const filtered = absent.size > 0 ? await filter?.skipped(slice, absent) : undefined;
    const dropped = absentAndOld.size > 0 ? await deadLetterExpiry?.rejected(slice, absentAndOld) : undefined;
    for (const offset of absent) {
      if (filtered?.has(offset)) this.filtered++;
      else if (dropped?.has(offset)) this.exemptions.add('dead-letter-expired', offset);
      else if (offset < this.otherFilterEnd) this.exemptions.add('earlier-filter', offset);
      else this.absent.add(offset);
    }
    for (const { firstOffset, lastOffset } of slice.excluded) {
      this.excluded += lastOffset - firstOffset + 1n;
      for (let offset = firstOffset; offset <= lastOffset; offset++) {
        if (this.placed.once.delete(offset) && !within(this.repeats, offset))
          this.faults.add('unexpected', offset);
      }
    }
  }

  /** The records of which only some items are placed. */
  private async lackingItems(slice: RecordSlice): Promise<Set<bigint>> {
    const { items } = this.placed;
    const offsets = new Set<bigint>();
    if (!this.rules.items) return offsets;
    readRecords(slice, (record) => void (items.hasAny(offsetOf(record)) && offsets.add(offsetOf(record))));
    const lacking = [...(await this.rules.items(slice, offsets))].filter(([offset, wanted]) =>
      wanted.some((item) => item !== undefined && !items.has(offset, item)),
    );
    return new Set(lacking.map(([offset]) => offset));
  }

  /**
   * Once finished. Records with no row are excused if the table counts as many as skipped or deleted. Under a
   * key they all are, since nothing says which keys their rows had.
   */
  excuseSkipped(deleted: OffsetSet): void {
    let unexplained = BigInt(this.filtered) - this.transformSkips;
    for (const _ of this.absent) unexplained++;
    for (const _ of deleted) unexplained--;
    if (!this.keys && unexplained > 0n) return;
    for (const offset of this.absent) if (!deleted.has(offset)) this.absent.delete(offset);
  }

  /** `whyUnread` explains the offsets up to the table's that no slice covered. */
  finish(whyUnread: 'expired' | 'topic-gone'): void {
    this.passOver(this.at.nextOffset, whyUnread);
    for (const offset of this.placed.again) {
      if (within(this.repeats, offset)) this.exemptions.add('repeated-by-operator', offset);
      else this.faults.add('repeated', offset);
    }
    for (const offset of this.placed.once) {
      if (within(this.unread, offset) || within(this.repeats, offset)) continue;
      if (offset >= this.at.nextOffset) this.faults.add('unexpected', offset);
      else this.exemptions.add(offset < this.startOffset ? 'before-start' : 'compacted', offset);
    }
  }

  /** A row that differs is a fault only among the offsets that today's rules are known to have `shaped`. */
  judgeRow(mismatch: Mismatch, shaped: OffsetSpan | undefined): void {
    const { offset } = mismatch;
    if (mismatch.kind === 'no-row-now') this.exemptions.add('other-config', offset);
    else if (mismatch.kind === 'kept-value')
      this.exemptions.addColumns('kept-value', offset, mismatch.columns);
    else if (shaped && within([shaped], offset) && !within(this.repeats, offset))
      this.faults.addColumns('different', offset, mismatch.columns);
    else this.exemptions.addColumns('other-config', offset, mismatch.columns);
  }

  /** An offset that was read twice may have had another record the first time. */
  judgeDeadLetter(mismatch: Mismatch): void {
    if (mismatch.kind !== 'different') return;
    const { offset, columns } = mismatch;
    if (within(this.repeats, offset)) this.exemptions.addColumns('other-config', offset, columns);
    else this.faults.addColumns('different-dead-letter', offset, columns);
  }

  /** Returns the kind of each change that the pipeline is known to have applied, by its offset. A skip is an echo. */
  private async followKeys(
    slice: RecordSlice,
  ): Promise<{ kinds: Map<bigint, number>; otherwiseKeyed?: ReadonlySet<bigint> | undefined }> {
    const kinds = new Map<bigint, number>();
    if (!this.keys || !this.rules.keyed || this.rules.isTransformed) return { kinds };
    const applied = new Set<bigint>();
    readRecords(slice, (record) => {
      const offset = offsetOf(record);
      const isInDoubt = offset < this.otherFilterEnd || within(this.skips, offset);
      if (!isInDoubt && !this.placed.rejected.has(offset)) applied.add(offset);
    });
    const { remembersSinceMs } = this.rules.keyed;
    const all = await this.rules.keyed.changes(slice, applied);
    const { rejectedItems } = this.placed;
    const found = rejectedItems.isEmpty
      ? all
      : {
          ...all,
          changes: all.changes.filter(
            ({ offset, item }) => item === undefined || !rejectedItems.has(offset, item),
          ),
        };
    this.keys.addSlice(
      partitionName(this.at),
      found,
      ({ offset, timestampMs }) => offset >= this.remembersFrom && timestampMs >= remembersSinceMs,
    );
    for (const offset of found.skipped) kinds.set(offset, CHANGE.echo);
    for (const { offset, kind } of found.changes) kinds.set(offset, kind);
    return { kinds, otherwiseKeyed: found.otherwiseKeyed };
  }

  private passOver(endOffset: bigint, why: Exemption): void {
    for (const { firstOffset, lastOffset } of this.bareSkips.filter((skip) => skip.lastOffset < endOffset)) {
      this.leaveUnread(firstOffset, why);
      this.leaveUnread(lastOffset + 1n, 'skipped-by-operator');
    }
    this.leaveUnread(endOffset, why);
  }

  private leaveUnread(endOffset: bigint, why: Exemption): void {
    if (endOffset <= this.readTo) return;
    this.unread.push({ firstOffset: this.readTo, lastOffset: endOffset - 1n });
    this.exemptions.add(why, this.readTo, endOffset - 1n);
    this.readTo = endOffset;
  }
}

export function within(spans: readonly OffsetSpan[], offset: bigint): boolean {
  return spans.some((span) => span.firstOffset <= offset && offset <= span.lastOffset);
}

function overlaps(a: OffsetSpan, b: OffsetSpan): boolean {
  return a.firstOffset <= b.lastOffset && b.firstOffset <= a.lastOffset;
}
