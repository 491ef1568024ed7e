/** What a table remembers of the files that were loaded into it. */
import { CLEARED, FAMILIES, type Ledger, type LedgerKey } from './families.ts';

export function isLoaded(txns: Ledger, key: LedgerKey): boolean {
  return (txns.get(key) ?? CLEARED) !== CLEARED;
}

export function hasLoads(txns: Ledger): boolean {
  const { loadedContent, loadedUnsized, loadedName, loadedTableFile, forcedLoad } = FAMILIES;
  return [loadedContent, loadedUnsized, loadedName, loadedTableFile, forcedLoad].some((family) =>
    family.entriesIn(txns).some(({ value }) => value !== CLEARED),
  );
}

/** A forced run has an entry to itself, since another forced run may replace its value in the files' entries. */
export function forcedLoadEntry(pipeline: string, mark: bigint): LedgerKey {
  return FAMILIES.forcedLoad.key({ pipeline, mark: mark.toString(16) });
}
