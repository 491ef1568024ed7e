/** kafka-delta-ingest keeps the last offset that it wrote in a `txn` for each partition, with no topic name. */

import { kafkaDeltaIngestEntry, type Ledger } from '@weir/ledger';
import { WeirError } from '@weir/runtime';

const ENTRY = /^(?!weir:)(.+)-(\d{1,9})$/s;

/** The next offset to read, by partition. Never empty. */
export function kafkaDeltaIngestOffsets(txns: Ledger, appId: string): Map<number, bigint> {
  const offsets = new Map<number, bigint>();
  const others = new Set<string>();
  for (const [entry, lastOffset] of txns) {
    const [, owner, partition] = ENTRY.exec(entry) ?? [];
    if (owner === undefined) continue;
    if (entry === kafkaDeltaIngestEntry(appId, Number(partition)))
      offsets.set(Number(partition), lastOffset + 1n);
    else others.add(owner);
  }
  if (offsets.size > 0) return offsets;
  throw new WeirError('usage', 'nothing_to_adopt', `The table has no txn entries named ${appId}-PARTITION`, {
    hint:
      others.size > 0
        ? `It has entries of ${[...others].join(', ')}.`
        : "Check the job's --app_id and its table.",
  });
}
