/** How many values are in `_rescued` for want of a column that holds them, and which type would. */
import { type LedgerChange, swapEntry } from './entries.ts';
import { FAMILIES, type Ledger, type LedgerKey } from './families.ts';

export interface RescuedValues {
  /** As `formatFieldPath` writes it. Empty for all the columns beyond the limit below. */
  readonly column: string;
  /** The type for `weir table alter --type`. */
  readonly type: string;
  readonly count: number;
}

/** Messages can make up names, and an entry is never removed. */
const MAX_ENTRIES = 200;
const OTHERS = { column: '', type: '' };

function entryOf({ column, type }: Omit<RescuedValues, 'count'>): LedgerKey {
  return FAMILIES.rescued.key({ column: encodeURIComponent(column), type: encodeURIComponent(type) });
}

function entriesIn(txns: Ledger): RescuedValues[] {
  return FAMILIES.rescued.entriesIn(txns).map(({ parts, value }) => ({
    column: decodeURIComponent(parts.column),
    type: decodeURIComponent(parts.type),
    count: Number(value),
  }));
}

/** Text holds every value, the more so the further out it is; a decimal holds what a double could not. */
function breadth(type: string): number {
  return type.includes('string') ? 1e6 - type.length : type.length;
}

/** One for each column that has any, the largest count first. */
export function rescuedValues(txns: Ledger): RescuedValues[] {
  const columns = new Map<string, RescuedValues>();
  for (const entry of entriesIn(txns).filter(({ count }) => count > 0)) {
    const other = columns.get(entry.column);
    const { type } = other && breadth(other.type) > breadth(entry.type) ? other : entry;
    columns.set(entry.column, { ...entry, type, count: entry.count + (other?.count ?? 0) });
  }
  return [...columns.values()].sort((a, b) => b.count - a.count || (a.column < b.column ? -1 : 1));
}

/** Adds to the counts, on top of what `change` already does to them. */
export function countRescued(change: LedgerChange, txns: Ledger, values: readonly RescuedValues[]): void {
  if (values.length === 0) return;
  let room = MAX_ENTRIES - entriesIn(txns).length;
  for (const each of values) {
    const isKnown = txns.has(entryOf(each)) || change.txns.has(entryOf(each));
    const key = entryOf(isKnown || room-- > 0 ? each : OTHERS);
    swapEntry(change, txns, key, (change.txns.get(key) ?? txns.get(key) ?? 0n) + BigInt(each.count));
  }
}

/** Zeroes the counts of a column and of the fields inside it, and returns what they were. */
export function clearRescued(change: LedgerChange, txns: Ledger, column: string): RescuedValues[] {
  const isWithin = (each: RescuedValues): boolean => `${each.column}.`.startsWith(`${column}.`);
  const cleared = entriesIn(txns).filter((each) => each.count > 0 && isWithin(each));
  for (const each of cleared) swapEntry(change, txns, entryOf(each), 0n);
  return cleared;
}
