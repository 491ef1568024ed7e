/** How far rows have been expired. It outlives the config and the log, so an audit can always tell why a row is gone. */
import { CLEARED, FAMILIES, type Ledger, type LedgerKey } from './families.ts';

export interface Expiry {
  /** As `formatFieldPath` spells it. */
  readonly column: string;
  /** Rows with an earlier time were dropped. A date, or a time with no zone, is counted as if it were in UTC. */
  readonly beforeMs: number;
}

export function expiryEntry(column: string): LedgerKey {
  return FAMILIES.expired.key({ column: encodeURIComponent(column) });
}

export function expiriesOf(txns: Ledger): Expiry[] {
  return FAMILIES.expired
    .entriesIn(txns)
    .filter(({ value }) => value !== CLEARED)
    .map(({ parts, value }) => ({ column: decodeURIComponent(parts.column), beforeMs: Number(value) }));
}
