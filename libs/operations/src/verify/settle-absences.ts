/** Decides which of the rows that should be in the table, and are not, a delete explains. Takes values and returns values. */
import { nextOffsetOf } from '@weir/ledger';
import type { Deletions } from './deletions.ts';
import type { PartitionAudit } from './partition-audit.ts';

export interface Explanations {
  readonly rows: Deletions;
  readonly deadLetters: Deletions | undefined;
  /** The row that a key had may not be the one that the audit expects of it, so their offsets need not agree. */
  readonly mayExpectOtherRows: boolean;
  /** How many puts may have given way to deletes that Kafka no longer has. */
  readonly keptOutRows: number;
}

/** Rows whose files are gone are excused by their number alone, and only if all of them can be. */
export function settleAbsences(audits: readonly PartitionAudit[], explanations: Explanations): void {
  const { rows, deadLetters, mayExpectOtherRows, keptOutRows } = explanations;
  const isTraced = ({ at }: PartitionAudit, offset: bigint): boolean =>
    rows.traced.of(at).once.has(offset) || deadLetters?.traced.of(at).once.has(offset) === true;
  const isEarly = ({ at }: PartitionAudit, offset: bigint): boolean =>
    mayExpectOtherRows ||
    keptOutRows > 0 ||
    offset < (nextOffsetOf(rows.untracedBefore, at.pipeline, at) ?? 0n);

  const counts = { traced: 0, early: 0, late: 0 };
  const groupOf = (audit: PartitionAudit, offset: bigint): keyof typeof counts => {
    if (isTraced(audit, offset)) return 'traced';
    return isEarly(audit, offset) ? 'early' : 'late';
  };
  for (const audit of audits) for (const offset of audit.absent) counts[groupOf(audit, offset)]++;

  const untracedDeadLetters = deadLetters?.untracedRows ?? 0;
  const unmatchedRows = mayExpectOtherRows
    ? Math.max(0, rows.traced.rows - counts.traced) + rows.loadedRows
    : 0;
  const late = counts.late <= untracedDeadLetters;
  const early =
    counts.early <=
    rows.untracedRows + unmatchedRows + keptOutRows + untracedDeadLetters - (late ? counts.late : 0);
  for (const audit of audits) {
    for (const offset of audit.absent) {
      const group = groupOf(audit, offset);
      if (group === 'traced') audit.exemptions.add('deleted', offset);
      else if ({ early, late }[group]) audit.exemptions.add('presumed-deleted', offset);
      else audit.faults.add('missing', offset);
    }
  }
}
