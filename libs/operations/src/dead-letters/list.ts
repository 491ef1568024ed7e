import type { PipelineConfig } from '@weir/config';
import { loadExisting, retryingReader } from '@weir/table';
import type { TablePair } from '../table-pair.ts';
import { type DeadLetter, readDeadLetters, selectionOf } from './letters.ts';

export interface DeadLetterList {
  readonly count: number;
  readonly countByCode: Readonly<Record<string, number>>;
  /** The first few by topic, partition and offset. */
  readonly letters: readonly DeadLetter[];
}

/** Publishes first what a killed process left staged, so that the list is whole. */
export async function listDeadLetters(
  { main, deadLetters, outbox, retry }: TablePair,
  config: PipelineConfig,
  options: { readonly where?: string | undefined; readonly limit: number },
): Promise<DeadLetterList> {
  const select = selectionOf(config, (await loadExisting(main)).txns, options.where);
  await outbox.publish();
  const reader = retryingReader(deadLetters.store, retry);
  const counts = new Map<string, number>();
  let count = 0;
  let letters: DeadLetter[] = [];
  for await (const chunk of readDeadLetters(reader, await deadLetters.load(), select)) {
    count += chunk.length;
    for (const { errorCode } of chunk) counts.set(errorCode, (counts.get(errorCode) ?? 0) + 1);
    letters = letters.concat(chunk).sort(byPosition).slice(0, options.limit);
  }
  await outbox.idle();
  return { count, countByCode: Object.fromEntries(counts), letters };
}

function byPosition(a: DeadLetter, b: DeadLetter): number {
  if (a.topic !== b.topic) return (a.topic ?? '') < (b.topic ?? '') ? -1 : 1;
  return (a.partition ?? 0) - (b.partition ?? 0) || Number((a.offset ?? 0n) - (b.offset ?? 0n));
}
