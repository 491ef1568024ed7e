import type { Field } from '@weir/columns';
import type { AddFile, Metadata, Protocol, RemoveFile } from './actions.ts';

/** One version of a table. It never changes, and holds no file list: files are streamed from the log. */
export interface Snapshot {
  readonly version: number;
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  /** The parsed schema, partition columns included, under logical names. */
  readonly fields: readonly Field[];
  /** Each `txn` version by its appId. */
  readonly txns: ReadonlyMap<string, bigint>;
  /** The newest RESTORE by another engine among the commits that this process has read. */
  readonly foreignRestoreVersion: number | undefined;
  liveFiles(): AsyncIterable<AddFile>;
  tombstones(): AsyncIterable<RemoveFile>;
}
