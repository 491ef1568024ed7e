/** The actions of a Delta log, with the protocol's own field names. */
import type { Ledger, LedgerKey } from '@weir/ledger';
import type { CommitInfo, DataFile, PartitionValues, RemovedFile } from '@weir/table';

export interface Protocol {
  readonly minReaderVersion: number;
  readonly minWriterVersion: number;
  readonly readerFeatures?: readonly string[] | undefined;
  readonly writerFeatures?: readonly string[] | undefined;
}

export interface Metadata {
  readonly id: string;
  readonly name?: string | undefined;
  readonly description?: string | undefined;
  readonly format: { readonly provider: string; readonly options: Readonly<Record<string, string>> };
  readonly schemaString: string;
  readonly partitionColumns: readonly string[];
  readonly createdTime?: number | undefined;
  readonly configuration: Readonly<Record<string, string>>;
}

interface FileAction {
  readonly dataChange: boolean;
  readonly baseRowId?: bigint | undefined;
  readonly defaultRowCommitVersion?: number | undefined;
}

export interface AddFile extends DataFile, FileAction {}

export interface RemoveFile extends RemovedFile, FileAction {
  readonly extendedFileMetadata?: boolean | undefined;
}

/** Rows of the change data feed. It belongs to its commit alone: no snapshot or checkpoint holds it. */
export interface ChangeFile {
  readonly path: string;
  readonly partitionValues: PartitionValues;
  readonly size: number;
  readonly dataChange: false;
}

export interface Txn {
  readonly appId: string;
  readonly version: bigint;
  readonly lastUpdated?: number | undefined;
}

export interface DomainMetadata {
  readonly domain: string;
  readonly configuration: string;
  readonly removed: boolean;
}

/** One line of a log entry, or one row of a checkpoint. It has at most one field. */
export interface Action {
  readonly commitInfo?: CommitInfo | undefined;
  readonly protocol?: Protocol | undefined;
  readonly metaData?: Metadata | undefined;
  readonly txn?: Txn | undefined;
  readonly domainMetadata?: DomainMetadata | undefined;
  readonly add?: AddFile | undefined;
  readonly remove?: RemoveFile | undefined;
  /** Written, and never read back. */
  readonly cdc?: ChangeFile | undefined;
  readonly sidecar?: { readonly path: string; readonly sizeInBytes: number } | undefined;
}

/** The remove that cancels an add. It repeats the path, deletion vector and row ids exactly. */
export function removeOf(
  add: Omit<AddFile, 'dataChange'>,
  how: { readonly nowMs: number; readonly dataChange: boolean },
): RemoveFile {
  return {
    path: add.path,
    deletionTimestamp: how.nowMs,
    dataChange: how.dataChange,
    extendedFileMetadata: true,
    partitionValues: add.partitionValues,
    size: add.size,
    deletionVector: add.deletionVector,
    baseRowId: add.baseRowId,
    defaultRowCommitVersion: add.defaultRowCommitVersion,
  };
}

/** Delta keeps the ledger in `txn` actions, beside those of other engines. */
export function ledgerOf(txns: Iterable<Txn>): Ledger {
  return new Map(Array.from(txns, ({ appId, version }) => [appId as LedgerKey, version]));
}
