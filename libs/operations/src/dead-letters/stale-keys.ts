/** An upsert's dead letter leaves its key as it was, until a later record of that key applies. */
import { hash } from 'node:crypto';
import { Merge, readMergeState } from '@weir/merge';
import { encodeRecords, outOfTurn } from '@weir/rows';
import { type PipelineTable, withSchemas } from '@weir/sink';
import { asRecords, isFromKafka, type KafkaLetter } from './as-records.ts';
import { readDeadLetters, selectionOf } from './letters.ts';

/** No more are looked at. */
export const MAX_STALE_KEYS = 100_000;

/** How many Kafka keys have a dead letter as their last record. One that has no key counts as a key of its own. */
export async function countStaleKeys(table: PipelineTable): Promise<number> {
  const { deadLetters } = table;
  const { snapshot, plan } = await table.state();
  const newest = new Map<string, KafkaLetter>();
  const selection = selectionOf(table.config, snapshot.txns, undefined);
  for await (const letters of readDeadLetters(deadLetters.store, await deadLetters.load(), selection)) {
    for (const letter of letters.filter(isFromKafka)) {
      const { topic, partition, offset, key } = letter;
      const id = `${topic}:${partition}:${key ? hash('sha1', key) : offset}`;
      const earlier = newest.get(id);
      if (earlier ? earlier.offset < offset : newest.size < MAX_STALE_KEYS)
        newest.set(id, {
          ...letter,
          key: key && Uint8Array.from(key),
          value: null,
          headers: [],
          item: undefined,
        });
    }
  }
  if (newest.size === 0) return 0;
  // A count may take a transform to leave keys as they are, though a real tombstone may not.
  const reshaping = plan.reshaping && { ...plan.reshaping, transform: undefined };
  // As tombstones they need nothing but their keys, and give way to whatever came later in their partitions.
  const { changes, schemaChange } = await withSchemas(
    table,
    outOfTurn({ ...plan, filter: undefined, reshaping }),
    (known) => encodeRecords(known, asRecords([...newest.values()])),
  );
  if (!changes || schemaChange) return newest.size;
  const state = await readMergeState(table.mergeContext, snapshot);
  const { deleted, outranked } = await new Merge(table.mergeContext, snapshot, [changes]).history(
    snapshot,
    state,
  );
  return newest.size - new Set([...deleted, ...outranked]).size;
}
