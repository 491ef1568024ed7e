/**
 * A rollback or a CREATE OR REPLACE by another engine takes rows back and leaves the ledger. Either shows in that the
 * snapshot which the ledger describes, its anchor, is no ancestor of the current one.
 */

import {
  CLEARED,
  type Ledger,
  type LedgerKey,
  MAYBE_RESTORED,
  registeredPartitions,
  restoredEntry,
} from '@weir/ledger';
import type { Long } from './format/avro.ts';
import { currentSnapshot, type IcebergSnapshot, type TableMetadata } from './format/metadata.ts';
import type { Anchor } from './ledger-record.ts';
import { NESSIE_COMMIT } from './properties.ts';

const MAX_EARLIER_FILES = 20;

/** `unknown` if expiry has cut the line of parents, and no earlier metadata file has the missing ones. */
export type Lineage = 'intact' | 'rolled-back' | 'unknown';

export interface Evidence {
  /** A snapshot that is known to descend from the anchor. */
  readonly descendant: Long | undefined;
  /** Undefined if it is gone or cannot be read. */
  readEarlier(uri: string): Promise<TableMetadata | undefined>;
}

export async function traceLineage(
  metadata: TableMetadata,
  anchor: Anchor,
  evidence: Evidence,
): Promise<Lineage> {
  const isAnchored = (id: Long | null | undefined): boolean =>
    id === anchor.snapshotId || (id !== undefined && id === evidence.descendant);
  // Nessie shows only the current snapshot, and never its parent.
  if (NESSIE_COMMIT in metadata.properties)
    return isAnchored(metadata['current-snapshot-id']) ? 'intact' : 'unknown';
  const past = new Past(metadata, evidence);
  for (let snapshot = currentSnapshot(metadata); snapshot; ) {
    if (isAnchored(snapshot['snapshot-id']) || isAnchored(snapshot['parent-snapshot-id'])) return 'intact';
    if (snapshot['sequence-number'] <= anchor.sequenceNumber) break;
    const parentId = await past.parentIdOf(snapshot);
    if (isAnchored(parentId)) return 'intact';
    if (parentId === undefined || snapshot['sequence-number'] === anchor.sequenceNumber + 1) break;
    snapshot = await past.find(parentId, snapshot);
    if (!snapshot) return 'unknown';
  }
  return 'rolled-back';
}

/** The snapshots of a table's metadata, and of as many of its earlier files as it takes. */
class Past {
  private readonly snapshots = new Map<Long, IcebergSnapshot>();
  private readonly unread = new Map<string, number>();
  private readonly read = new Set<string>();

  constructor(
    metadata: TableMetadata,
    private readonly evidence: Evidence,
  ) {
    this.learn(metadata);
  }

  /** Some catalogs clear the id of a parent that they expire. */
  async parentIdOf(snapshot: IcebergSnapshot): Promise<Long | undefined> {
    if ((snapshot['parent-snapshot-id'] ?? undefined) === undefined) await this.readAround(snapshot);
    return this.snapshots.get(snapshot['snapshot-id'])!['parent-snapshot-id'] ?? undefined;
  }

  async find(id: Long, child: IcebergSnapshot): Promise<IcebergSnapshot | undefined> {
    while (!this.snapshots.has(id) && (await this.readAround(child)));
    return this.snapshots.get(id);
  }

  /** Reads the file from nearest the snapshot's making, which is the likeliest to have its parent. False if none is left. */
  private async readAround({ 'timestamp-ms': madeMs }: IcebergSnapshot): Promise<boolean> {
    const distance = ([, writtenMs]: [string, number]): number => Math.abs(writtenMs - madeMs);
    const [uri] = [...this.unread].sort((a, b) => distance(a) - distance(b))[0] ?? [];
    if (uri === undefined || this.read.size === MAX_EARLIER_FILES) return false;
    this.unread.delete(uri);
    this.read.add(uri);
    const earlier = await this.evidence.readEarlier(uri);
    if (earlier) this.learn(earlier);
    return true;
  }

  private learn(metadata: TableMetadata): void {
    for (const snapshot of metadata.snapshots) {
      if (!this.snapshots.get(snapshot['snapshot-id'])?.['parent-snapshot-id'])
        this.snapshots.set(snapshot['snapshot-id'], snapshot);
    }
    for (const { 'metadata-file': uri, 'timestamp-ms': writtenMs } of metadata['metadata-log'])
      if (!this.read.has(uri)) this.unread.set(uri, writtenMs);
  }
}

/** The entries that stop each pipeline. The next commit stores them, since it moves the anchor and so hides the break. */
export function restoreMarks(entries: Ledger, lineage: Lineage, anchor: Anchor): Map<LedgerKey, bigint> {
  if (lineage === 'intact') return new Map();
  const mark = lineage === 'unknown' ? MAYBE_RESTORED : BigInt(anchor.sequenceNumber);
  const keys = registeredPartitions(entries).map(({ pipeline }) => restoredEntry(pipeline));
  return new Map(
    keys
      .filter((key) => [CLEARED, MAYBE_RESTORED].includes(entries.get(key) ?? CLEARED))
      .map((key) => [key, mark]),
  );
}
