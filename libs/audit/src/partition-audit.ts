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

/** The pipeline's filter, and those among some of a slice's offsets that it skips. */
export interface Filter {
  readonly text: string;
  skipped(slice: RecordSlice, offsets: ReadonlySet<bigint>): ReadonlySet<bigint>;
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
    private readonly filter: Filter | undefined,
  ) {
    this.faults = new Findings(at);
    this.exemptions = new Findings(at);
    this.startOffset = txns.get(partitionEntry(at.pipeline, at, 'start')) ?? 0n;
    this.readTo = this.startOffset;
    this.skips = operatorRanges(txns, at.pipeline, at, 'skip');
    this.repeats = operatorRanges(txns, at.pipeline, at, 'repeat');
    this.otherFilterEnd = otherFilterEnd(txns, at.pipeline, at, filter?.text);
  }

  /** Slices come in order. Each record found in the table is struck off, so that what remains has no record. */
  check(slice: RecordSlice): void {
    this.passOver(slice.firstOffset, 'expired');
    this.readTo = slice.lastOffset + 1n;
    const absent = new Set<bigint>();
    readRecords(slice, (record) => {
      const offset = offsetOf(record);
      this.records++;
      if (this.placed.once.delete(offset)) return;
      if (record.valueStart === ABSENT) this.tombstones++;
      else if (within(this.skips, offset)) this.exemptions.add('skipped-by-operator', offset);
      else absent.add(offset);
    });
    const filtered = absent.size > 0 ? this.filter?.skipped(slice, absent) : undefined;
    for (const offset of absent) {
      if (filtered?.has(offset)) this.filtered++;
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
