import { CREATED_ENTRY, UNMARKED_FORMAT } from '@weir/ledger';
import { Merge, readMergeState } from '@weir/merge';
import type { PipelineTable } from '@weir/sink';
import { type KafkaLetter, recordName } from './as-records.ts';
import type { ShapedBatch } from './recover-batch.ts';

export interface LateLetters {
  /** A later delete would have undone them. */
  readonly deleted: readonly KafkaLetter[];
  /** They would insert a key, and are older than what the table remembers of deletes. */
  readonly inDoubt: readonly KafkaLetter[];
}

export async function lateLetters(
  table: PipelineTable,
  { shapedFor, records, resolved }: ShapedBatch,
): Promise<LateLetters> {
  const { changes } = records;
  if (!changes?.origins) return { deleted: [], inDoubt: [] };
  const { partitions, offsets, items } = changes.origins;
  const state = await readMergeState(table.mergeContext, shapedFor);
  const { deleted, absent } = await new Merge(table.mergeContext, records.schemaChange ?? shapedFor, [
    changes,
  ]).history(shapedFor, state);
  const among = (chosen: Iterable<number>): KafkaLetter[] => {
    const places = new Set(
      [...chosen].flatMap((change) =>
        ['', `#${items?.[change]}`].map((item) => `${partitions[change]}:${offsets[change]}${item}`),
      ),
    );
    return resolved.filter((letter) =>
      places.has(recordName(letter) + (letter.item ? `#${letter.item.index}` : '')),
    );
  };
  const inserting = among([...absent].filter((change) => !deleted.has(change)));
  const sinceMs = await rememberedSinceMs(table, inserting);
  const isInDoubt = ({ topic, partition, offset, timestampMs }: KafkaLetter): boolean =>
    (timestampMs ?? Infinity) < sinceMs || offset < BigInt(state.forgotten[`${topic}:${partition}`] ?? -1);
  // A whole record may have other items. The merge keeps out those that were deleted.
  const isSplit = items?.some((item) => item !== undefined);
  return {
    deleted: among(deleted).filter(({ item }) => item || !isSplit),
    inDoubt: inserting.filter(isInDoubt),
  };
}

/** Version 0.1 remembered no delete. Its commits show whether they had any, and lack the count of those kept out. */
async function rememberedSinceMs(table: PipelineTable, letters: readonly KafkaLetter[]): Promise<number> {
  const memoryMs = table.env.clock.nowMs() - table.config.write.rememberDeletesForMs;
  const { snapshot } = await table.state();
  if (letters.length === 0 || (snapshot.txns.get(CREATED_ENTRY) ?? 0n) > UNMARKED_FORMAT) return memoryMs;
  const oldestMs = Math.max(
    memoryMs,
    letters.reduce((least, { timestampMs }) => Math.min(least, timestampMs ?? 0), Infinity),
  );
  let knownSinceMs = Infinity;
  for await (const { version, timestampMs, commitInfo } of table.main.history()) {
    const metrics = commitInfo.operationMetrics as Record<string, unknown> | undefined;
    if (Number(metrics?.numDeletes) > 0 && metrics?.numSkippedDeleted === undefined)
      return Math.max(memoryMs, timestampMs);
    if (version === 0 || timestampMs < oldestMs) return memoryMs;
    knownSinceMs = timestampMs;
  }
  return knownSinceMs;
}
