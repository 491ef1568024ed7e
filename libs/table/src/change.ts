import type { PartitionValues } from '@weir/columns';
import type { LedgerHalf, LedgerKey } from '@weir/ledger';
import type { DataFile } from './data-file.ts';
import type { Definition } from './definition.ts';
import type { Snapshot } from './table.ts';

/** The table data that a change was computed from. A change without one is blind. */
export interface ReadSet {
  readonly files: readonly DataFile[];
  /** Whether a file added to this partition would have changed the result. Absent: none would. */
  readonly partitions?: ((values: PartitionValues) => boolean) | undefined;
  /** Every partition was read, so any file that another writer adds or removes matters. */
  readonly wholeTable?: boolean | undefined;
  /** The whole ledger was read, so an entry that another writer adds matters too, though `expects` cannot name it. */
  readonly everyTxn?: boolean | undefined;
}

export type IsolationLevel = 'Serializable' | 'WriteSerializable' | 'SnapshotIsolation';

export interface Change extends LedgerHalf {
  readonly operation: string;
  readonly parameters?: Readonly<Record<string, string>>;
  readonly metrics?: Readonly<Record<string, number | bigint>>;
  /** For the table's history. They go when the log is cleaned up. */
  readonly notes?: Readonly<Record<string, string>>;
  /** The table's new definition, if it changes. */
  readonly definition?: Definition | undefined;
  readonly adds?: readonly DataFile[];
  readonly removes?: readonly DataFile[];
  /** The files change and the table's rows do not, so a reader of changes has nothing to read. */
  readonly onlyMovesRows?: boolean | undefined;
  /** If there are any, readers of the change feed take them for all that the commit changed. */
  readonly changeFiles?: readonly DataFile[];
  readonly read?: ReadSet;
  /** In place of the table's level. Keyed writes need Serializable, to notice a concurrent insert. */
  readonly isolationLevel?: IsolationLevel | undefined;
  /** The caller has checked the added rows against every one of the table's `rowRules`. */
  readonly enforcesRowRules?: boolean | undefined;
  /** No row of a removed file is copied into an added one, so a change data feed needs no files of its own. */
  readonly replacesWholeFiles?: boolean | undefined;
  /** Rows that were copied into added files have their ids in the hidden columns. */
  readonly copiesRowIds?: boolean | undefined;
  /** The files of versions that were replaced before this time are about to be deleted. */
  readonly forgetsBeforeMs?: number | undefined;
  /** A maintenance lock of this owner does not keep the change out. */
  readonly lockOwner?: string | undefined;
  /** `definition` moves the table to this process's log store. Every other writer must have been stopped. */
  readonly switchesLogStore?: boolean | undefined;
}

/** As Spark names them. */
export type ConflictName =
  | 'ProtocolChangedException'
  | 'MetadataChangedException'
  | 'ConcurrentTransactionException'
  | 'ConcurrentAppendException'
  | 'ConcurrentDeleteReadException'
  | 'ConcurrentDeleteDeleteException';

export interface Conflict {
  readonly name: ConflictName;
  readonly message: string;
}

/** Losing a race is ordinary, so it is a value. `snapshot` is the newest version that the attempt saw. */
export type CommitOutcome =
  | {
      readonly kind: 'committed';
      readonly version: number;
      /** How many times another writer took the version first. */
      readonly lostRaces: number;
      readonly snapshot: Snapshot;
    }
  /** An expected ledger entry differs. The change has not landed and never will. */
  | { readonly kind: 'fenced'; readonly appId: LedgerKey; readonly snapshot: Snapshot }
  /** Another commit invalidated it. The change has not landed and never will. */
  | ({ readonly kind: 'conflict'; readonly snapshot: Snapshot } & Conflict)
  /** Log clean-up hides whether it landed. It cannot land later: decide by the ledger in `snapshot`. */
  | { readonly kind: 'unknown'; readonly snapshot: Snapshot };
