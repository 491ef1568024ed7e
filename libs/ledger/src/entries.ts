/** The keys that most code needs, and changes to the ledger. */
import { createHash } from 'node:crypto';
import type { TopicPartition } from '@weir/kafka';
import { CLEARED, FAMILIES, type Ledger, type LedgerKey, UNREGISTERED } from './families.ts';

/** The ledger's half of a change: what it writes, and what it expects to find. */
export interface LedgerChange {
  readonly txns: Map<LedgerKey, bigint>;
  readonly expects: Map<LedgerKey, bigint | undefined>;
}

/** The same as part of a larger change, which may have neither. */
export interface LedgerHalf {
  readonly txns?: Ledger | undefined;
  /** What the version before the commit must hold. Undefined means that there is no such entry. */
  readonly expects?: ReadonlyMap<LedgerKey, bigint | undefined> | undefined;
}

/** Present in tables that Weir created. Its value is the version of the stored format at the time. */
export const CREATED_ENTRY: LedgerKey = FAMILIES.created.key({});
export const FORMAT_VERSION = 2n;
/** Such a table does not say which of its columns were inferred. */
export const UNMARKED_FORMAT = 1n;

/** Raised by VACUUM before it deletes. */
export const GENERATION: LedgerKey = FAMILIES.generation.key({});

/** The oldest version whose files no VACUUM has touched. It is never lowered. */
export const OLDEST_SPARED_VERSION: LedgerKey = FAMILIES.oldestSparedVersion.key({});

/** Counts every row that a condition has taken out. Unlike the history, it outlives log clean-up. */
export const DELETED_ROWS: LedgerKey = FAMILIES.deletedRows.key({});

/** The id of the file that holds what an upsert table knows beyond its rows. */
export const MERGE_STATE: LedgerKey = FAMILIES.mergeState.key({});

/** Raised by resets and restores, which fences every batch begun before them. */
export function epochEntry(pipeline: string): LedgerKey {
  return FAMILIES.epoch.key({ pipeline });
}

export function raiseEpoch(change: LedgerChange, txns: Ledger, pipeline: string): void {
  swapEntry(change, txns, epochEntry(pipeline), (txns.get(epochEntry(pipeline)) ?? 0n) + 1n);
}

/** The version in which another engine restored the table under the pipeline, `MAYBE_RESTORED`, or `CLEARED`. */
export function restoredEntry(pipeline: string): LedgerKey {
  return FAMILIES.restored.key({ pipeline });
}

/** A part of the log went before Weir had seen it. */
export const MAYBE_RESTORED = 0n;

/** `id` is a hash of Kafka's topic id; `retired` is 1 while the topic does not hold back sealing. */
export function topicEntry(pipeline: string, topic: string, fact: 'id' | 'retired'): LedgerKey {
  return FAMILIES[fact].key({ pipeline, topic });
}

/** The last offset that the table covers, or -1. */
export function offsetEntry(pipeline: string, { topic, partition }: TopicPartition): LedgerKey {
  return FAMILIES.offset.key({ pipeline, topic, partition });
}

type Families = typeof FAMILIES;
type PartitionParts = Record<'pipeline' | 'topic' | 'partition', string>;

/** The families with one entry for each partition. */
export type PartitionFact = {
  [Name in keyof Families]: PartitionParts extends Parameters<Families[Name]['key']>[0]
    ? 'partition' extends keyof Parameters<Families[Name]['key']>[0]
      ? Name
      : never
    : never;
}[keyof Families];

export function partitionEntry(
  pipeline: string,
  { topic, partition }: TopicPartition,
  fact: PartitionFact,
): LedgerKey {
  return FAMILIES[fact].key({ pipeline, topic, partition });
}

export interface RegisteredPartition extends TopicPartition {
  readonly pipeline: string;
  readonly nextOffset: bigint;
}

/** The partitions that have an offset in the table, of one pipeline or of all, in a stable order. */
export function registeredPartitions(txns: Ledger, onlyPipeline?: string): RegisteredPartition[] {
  const found = FAMILIES.offset
    .entriesIn(txns, { pipeline: onlyPipeline })
    .filter(({ value }) => value !== UNREGISTERED)
    .map(({ parts, value }) => ({ ...parts, partition: Number(parts.partition), nextOffset: value + 1n }));
  return found.sort((a, b) => (a.topic === b.topic ? a.partition - b.partition : a.topic < b.topic ? -1 : 1));
}

/** Where to read next, or undefined if the partition is not registered. */
export function nextOffsetOf(txns: Ledger, pipeline: string, partition: TopicPartition): bigint | undefined {
  const lastOffset = txns.get(offsetEntry(pipeline, partition));
  return lastOffset === undefined || lastOffset === UNREGISTERED ? undefined : lastOffset + 1n;
}

export function emptyLedgerChange(): LedgerChange {
  return { txns: new Map(), expects: new Map() };
}

/** Where they name the same key, the later one wins. */
export function joinLedgerChanges(...changes: readonly (LedgerHalf | undefined)[]): LedgerChange {
  return {
    txns: new Map(changes.flatMap((change) => [...(change?.txns ?? [])])),
    expects: new Map(changes.flatMap((change) => [...(change?.expects ?? [])])),
  };
}

/** Writes an entry on condition that nobody else has since `txns` was read. */
export function swapEntry(change: LedgerChange, txns: Ledger, key: LedgerKey, value: bigint): void {
  change.expects.set(key, txns.get(key));
  change.txns.set(key, value);
}

/** 63 bits of a text's hash: an entry holds only a long. */
export function hashAsEntryValue(text: string): bigint {
  return createHash('sha256').update(text).digest().readBigUInt64BE() >> 1n;
}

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
