/** Compares one partition's records with the offsets that the table holds. Takes values and returns values. */
import { ABSENT, type OffsetSpan, offsetOf, type RecordSlice, readRecords } from '@weir/kafka';
import {
  operatorRanges,
  otherFilterEnd,
  partitionEntry,
  type RegisteredPartition,
  type Txns,
} from '@weir/ledger';
import { type Exemption, type Fault, Findings } from './findings.ts';
import type { PartitionPlacements } from './placed-offsets.ts';

/** Picks from some of a slice's offsets. */
type Probe = (
  slice: RecordSlice,
  offsets: ReadonlySet<bigint>,
) => ReadonlySet<bigint> | Promise<ReadonlySet<bigint>>;

/** What in the pipeline's config explains a record that is in neither table. */
export interface AbsenceRules {
  readonly filter: { readonly text: string; readonly skipped: Probe } | undefined;
  /** The dead letter of a record from before the cutoff may have been dropped for its age. */
  readonly deadLetterExpiry: { readonly cutoffMs: number; readonly rejected: Probe } | undefined;
}

export class PartitionAudit {
  readonly faults: Findings<Fault>;
  readonly exemptions: Findings<Exemption>;
  /** The first offset that the pipeline answers for. */
  readonly startOffset: bigint;
  records = 0;
  tombstones = 0;
  filtered = 0;
  private readonly skips: readonly OffsetSpan[];
  private readonly repeats: readonly OffsetSpan[];
  private readonly otherFilterEnd: bigint;
  private readonly unread: OffsetSpan[] = [];
  private readTo: bigint;

  constructor(
    private readonly at: RegisteredPartition,
    txns: Txns,
    private readonly placed: PartitionPlacements,
    private readonly rules: AbsenceRules,
  ) {
    this.faults = new Findings(at);
    this.exemptions = new Findings(at);
    this.startOffset = txns.get(partitionEntry(at.pipeline, at, 'start')) ?? 0n;
    this.readTo = this.startOffset;
    this.skips = operatorRanges(txns, at.pipeline, at, 'skip');
    this.repeats = operatorRanges(txns, at.pipeline, at, 'repeat');
    this.otherFilterEnd = otherFilterEnd(txns, at.pipeline, at, rules.filter?.text);
  }

  /** Slices come in order. Each record found in the table is struck off, so that what remains has no record. */
  async check(slice: RecordSlice): Promise<void> {
    this.passOver(slice.firstOffset, 'expired');
    this.readTo = slice.lastOffset + 1n;
    const { filter, deadLetterExpiry } = this.rules;
    const absent = new Set<bigint>();
    const absentAndOld = new Set<bigint>();
    readRecords(slice, (record) => {
      const offset = offsetOf(record);
      this.records++;
      if (this.placed.once.delete(offset)) return;
      if (record.valueStart === ABSENT) this.tombstones++;
      else if (within(this.skips, offset)) this.exemptions.add('skipped-by-operator', offset);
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
      else this.faults.add('missing', offset);
    }
    for (const { firstOffset, lastOffset } of slice.excluded) {
      for (let offset = firstOffset; offset <= lastOffset; offset++) {
        if (this.placed.once.delete(offset) && !within(this.repeats, offset))
          this.faults.add('unexpected', offset);
      }
    }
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

  private passOver(endOffset: bigint, why: Exemption): void {
    if (endOffset <= this.readTo) return;
    this.unread.push({ firstOffset: this.readTo, lastOffset: endOffset - 1n });
    this.exemptions.add(why, this.readTo, endOffset - 1n);
  }
}

function within(spans: readonly OffsetSpan[], offset: bigint): boolean {
  return spans.some((span) => span.firstOffset <= offset && offset <= span.lastOffset);
}
