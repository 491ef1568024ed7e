import { epochEntry, type LedgerChange, swapEntry, type Txns } from '@weir/ledger';

/** Fences every batch that the pipeline's ingesters have begun. */
export function raiseEpoch(change: LedgerChange, txns: Txns, pipeline: string): void {
  swapEntry(change, txns, epochEntry(pipeline), (txns.get(epochEntry(pipeline)) ?? 0n) + 1n);
}
