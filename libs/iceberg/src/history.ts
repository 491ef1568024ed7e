/** A table's earlier versions, as far as it has their snapshots. */
import type { Ledger } from '@weir/ledger';
import { hasCode, WeirError } from '@weir/runtime';
import type { CommitFiles, HistoryEntry } from '@weir/table';
import { isOfPlaceholder } from './catalog/placeholder.ts';
import { type IcebergSnapshot, lineOf, snapshotWithId, type TableMetadata } from './format/metadata.ts';
import { IcebergVersion, type Readers } from './iceberg-version.ts';
import { type CommitRecord, isOwn, type LedgerRecord, recordsIn } from './ledger-record.ts';

/** Other engines' operations, as Delta would name them. */
const OPERATIONS: Readonly<Record<string, string>> = {
  append: 'WRITE',
  replace: 'OPTIMIZE',
  delete: 'DELETE',
  overwrite: 'MERGE',
};

function snapshotAt({ snapshots }: TableMetadata, version: number): IcebergSnapshot | undefined {
  return snapshots.findLast((each) => each['sequence-number'] === version);
}

function hasParent(snapshot: IcebergSnapshot): boolean {
  return (snapshot['parent-snapshot-id'] ?? undefined) !== undefined;
}

function unlessExpired(error: unknown): undefined {
  if (hasCode(error, 'missing_file')) return undefined;
  throw error;
}

export class History {
  private readonly metadata: TableMetadata;

  constructor(
    private readonly readers: Readers,
    private readonly newest: IcebergVersion,
  ) {
    this.metadata = newest.parts.metadata;
  }

  /** The current snapshot and its ancestors. */
  async *entries(fromVersion: number): AsyncIterable<HistoryEntry> {
    for (const snapshot of lineOf(this.metadata, this.newest.parts.snapshot)) {
      if (snapshot['sequence-number'] > fromVersion) continue;
      const commit = await this.describe(snapshot).catch(unlessExpired);
      if (!commit) return;
      yield {
        ...commit,
        version: snapshot['sequence-number'],
        timestampMs: snapshot['timestamp-ms'],
        isForeignRestore: false,
      };
    }
  }

  async filesOf(version: number): Promise<CommitFiles | undefined> {
    const snapshot = snapshotAt(this.metadata, version);
    const parent = snapshot && snapshotWithId(this.metadata, snapshot['parent-snapshot-id']);
    if (!snapshot || (!parent && hasParent(snapshot))) return undefined;
    const read = async (): Promise<CommitFiles> => {
      const { adds, removes } = await this.newest.files.changes(parent, snapshot);
      return {
        ...(await this.describe(snapshot)),
        adds,
        removes: removes.map((file) => ({ ...file, deletionTimestamp: snapshot['timestamp-ms'] })),
      };
    };
    return read().catch(unlessExpired);
  }

  async versionAt(version: number): Promise<IcebergVersion> {
    const { metadata, newest } = this;
    const found = await this.partsAt(version).catch(unlessExpired);
    if (found) return found;
    const oldest = Math.min(
      newest.version,
      ...Array.from(lineOf(metadata, newest.parts.snapshot), (each) => each['sequence-number']),
    );
    const reason =
      version > newest.version
        ? `the newest is ${newest.version}`
        : `its snapshot has expired, and the oldest is ${oldest}`;
    throw new WeirError(
      'usage',
      'no_such_version',
      `${this.readers.manifests.store.location} has no version ${version}: ${reason}`,
    );
  }

  /** Another engine's snapshot has the ledger of the last one of Weir's before it. */
  private async partsAt(version: number): Promise<IcebergVersion | undefined> {
    const { metadata, newest } = this;
    const snapshot = snapshotAt(metadata, version);
    if (!snapshot && version !== 0) return undefined;
    // Before its first commit the table is empty. A placeholder's column must never come back.
    if (!snapshot || isOfPlaceholder(metadata, snapshot))
      return IcebergVersion.of(this.readers, {
        ...newest.parts,
        version,
        snapshot: undefined,
        record: undefined,
      });
    const line = [...lineOf(metadata, snapshot)];
    const own = line.find(isOwn);
    const stored = own && (await this.recordsOf(own));
    const anchor = newest.parts.record?.commits[0];
    const followsAnchor =
      !anchor || (version > anchor.sequenceNumber && newest.foreignRestoreVersion !== anchor.sequenceNumber);
    if (!stored && !followsAnchor && hasParent(line.at(-1)!)) return undefined;
    const record = stored?.record ?? (followsAnchor ? newest.parts.record : undefined);
    const schema =
      metadata.schemas.find((each) => each['schema-id'] === snapshot['schema-id']) ?? newest.parts.schema;
    const spec =
      metadata['partition-specs'].find((each) => each['spec-id'] === stored?.commit.specId) ??
      newest.parts.spec;
    const properties = stored?.commit.properties ?? newest.parts.properties;
    return IcebergVersion.of(this.readers, { metadata, version, snapshot, schema, spec, properties, record });
  }

  private async recordsOf(
    snapshot: IcebergSnapshot,
  ): Promise<{ record: LedgerRecord; commit: CommitRecord } | undefined> {
    return isOwn(snapshot) ? recordsIn(await this.readers.manifests.listOf(snapshot)) : undefined;
  }

  private async describe(snapshot: IcebergSnapshot): Promise<Pick<HistoryEntry, 'commitInfo' | 'txns'>> {
    const { record, commit } = (await this.recordsOf(snapshot)) ?? {};
    const txns: Ledger = new Map(commit?.written.map((key) => [key, record!.entries.get(key)!]));
    if (commit) return { commitInfo: commit.commitInfo, txns };
    const { operation = '', 'engine-name': engineInfo, ...summary } = snapshot.summary;
    const operationMetrics = Object.fromEntries(
      Object.entries(summary).filter(([name]) => /^(added|deleted|removed)-/.test(name)),
    );
    return {
      commitInfo: {
        timestamp: snapshot['timestamp-ms'],
        operation: OPERATIONS[operation] ?? operation,
        engineInfo,
        operationMetrics,
      },
      txns,
    };
  }
}
