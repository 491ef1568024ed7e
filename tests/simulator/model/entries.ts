/** Weir's `txn` entries, spelled out again so that the model does not inherit a mistake of libs/ledger. */
import { type Producer, TOPIC } from '../world/producer.ts';
import type { TableVersion } from './table-model.ts';

export const PIPELINE = 'main';
/** The operation whose rows come from the dead letters, and not from Kafka. */
export const REPLAY = 'REPLAY DEAD LETTERS';

export function partitionEntry(partition: number, fact?: string): string {
  return `weir:${PIPELINE}:${TOPIC}:${partition}${fact === undefined ? '' : `:${fact}`}`;
}

export function numberAt({ txns }: TableVersion, appId: string): number | undefined {
  return txns.has(appId) ? Number(txns.get(appId)) : undefined;
}

/** Undefined until the partition is registered. */
export function nextOffsetAt(version: TableVersion, partition: number): number | undefined {
  const lastOffset = numberAt(version, partitionEntry(partition));
  return lastOffset === undefined ? undefined : lastOffset + 1;
}

export function isRecordedAs(
  decision: 'skip' | 'repeat',
  { txns }: TableVersion,
  { partition, offset }: { readonly partition: number; readonly offset: number },
): boolean {
  const prefix = partitionEntry(partition, `${decision}:`);
  return [...txns].some(
    ([appId, last]) =>
      appId.startsWith(prefix) && Number(appId.slice(prefix.length)) <= offset && offset <= last,
  );
}

/** The key of the file that an outbox slot holds. */
export function stagedKey({ txns }: TableVersion, slot: string): string {
  return `_weir/outbox/${txns.get(`${slot}-file`)!.toString(16).padStart(16, '0')}.parquet`;
}

export function isSlot(appId: string): boolean {
  return appId.endsWith(':outbox');
}

/** The keys of the staged files that the dead-letter table has not taken. */
export function pendingKeys(main: TableVersion, deadLetters: TableVersion): string[] {
  const keys: string[] = [];
  for (const [appId, sequence] of main.txns) {
    if (isSlot(appId) && sequence > (deadLetters.txns.get(appId) ?? 0n)) keys.push(stagedKey(main, appId));
  }
  return keys;
}

export function completeThroughAt(version: TableVersion, producer: Producer): number {
  const times = [...producer.records.keys()]
    .filter((partition) => nextOffsetAt(version, partition) !== undefined)
    .map((partition) => numberAt(version, partitionEntry(partition, 'time')) ?? -Infinity);
  return times.length === 0 ? -Infinity : Math.min(...times);
}
