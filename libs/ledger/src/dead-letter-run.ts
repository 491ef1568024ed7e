/** How many records in a row have become dead letters. The table keeps the count, so all who look agree. */
import { WeirError } from '@weir/runtime';
import { type LedgerChange, partitionEntry, registeredPartitions, swapEntry } from './entries.ts';
import { FAMILIES, type Ledger, type LedgerKey } from './families.ts';

/** A few bad records at the end of a quiet topic are no failure. */
const FAILING_AFTER = 10n;

function runEntry(pipeline: string): LedgerKey {
  return FAMILIES.deadLetterRun.key({ pipeline });
}

function runLength(txns: Ledger, pipeline: string): bigint {
  const length = txns.get(runEntry(pipeline)) ?? 0n;
  return length > 0n ? length : 0n;
}

/** A commit with any row ends the run. A healthy pipeline never writes the entry. */
export function trackDeadLetterRun(
  change: LedgerChange,
  txns: Ledger,
  pipeline: string,
  { rows, deadLetters }: { readonly rows: number; readonly deadLetters: number },
): void {
  const before = runLength(txns, pipeline);
  const after = rows > 0 ? 0n : before + BigInt(deadLetters);
  if (after !== before) swapEntry(change, txns, runEntry(pipeline), after);
}

/** Set while the latest records, or all that there have been, are dead letters. `selector` is what `-p` takes. */
export function deadLetterFailure(txns: Ledger, pipeline: string, selector: string): WeirError | undefined {
  const length = runLength(txns, pipeline);
  if (length === 0n) return undefined;
  const offsetsRead = registeredPartitions(txns, pipeline).reduce(
    (sum, at) => sum + at.nextOffset - (txns.get(partitionEntry(pipeline, at, 'start')) ?? 0n),
    0n,
  );
  if (length < FAILING_AFTER && length < offsetsRead) return undefined;
  const latest = length === 1n ? 'the last is a dead letter' : `the last ${length} are all dead letters`;
  return new WeirError('failed', 'only_dead_letters', `No record is becoming a row: ${latest}`, {
    hint: `See why with weir dead-letters list -p ${selector}. Mend the config or the producer, then replay them.`,
  });
}
