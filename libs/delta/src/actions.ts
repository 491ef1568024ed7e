/** The actions of a Delta log, with the protocol's own field names. */

import type { Field, PartitionValues } from '@weir/columns';
import type { Ledger, LedgerKey } from '@weir/ledger';
import type { CommitInfo, DataFile, RemovedFile } from '@weir/table';
import * as z from 'zod';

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

/** A table's protocol and metadata, with its schema parsed. */
export interface LogDefinition {
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly fields: readonly Field[];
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

// Checks actions from a log entry or a checkpoint. Unknown actions and fields are dropped, as are nulls.

function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return schema
    .nullish()
    .transform((value) => value ?? undefined)
    .optional();
}

function withDefault<T>(schema: z.ZodType<T>, fallback: T): z.ZodType<T> {
  return schema.nullish().transform((value) => value ?? fallback);
}

/** Not `z.record`, which drops a key named `__proto__`. */
const nullableMap = z
  .custom<Record<string, unknown>>((value) => typeof value === 'object' && value !== null, 'expected a map')
  .transform(
    (map): Record<string, string | null> =>
      Object.fromEntries(
        Object.entries(map).map(([key, value]) => [key, value === null ? null : String(value)]),
      ),
  );
const textMap = nullableMap.transform((map) =>
  Object.fromEntries(Object.entries(map).filter((entry): entry is [string, string] => entry[1] !== null)),
);
const whole = z.custom<number | bigint>(
  (value) => typeof value === 'bigint' || Number.isInteger(value),
  'expected a whole number',
);
const integer = whole.transform((value) => Number(value));
const long = whole.transform((value) => BigInt(value));
const names = z.array(z.string());

const fileAction = {
  path: z.string(),
  dataChange: withDefault(z.boolean(), true),
  deletionVector: optional(
    z.object({
      storageType: z.string(),
      pathOrInlineDv: z.string(),
      offset: optional(integer),
      sizeInBytes: integer,
      cardinality: integer,
    }),
  ),
  baseRowId: optional(long),
  defaultRowCommitVersion: optional(integer),
};

const action = z.object({
  commitInfo: optional(
    z.unknown().transform((info) => (typeof info === 'object' ? (info as CommitInfo) : {})),
  ),
  protocol: optional(
    z.object({
      minReaderVersion: integer,
      minWriterVersion: integer,
      readerFeatures: optional(names),
      writerFeatures: optional(names),
    }),
  ),
  metaData: optional(
    z.object({
      id: z.string(),
      name: optional(z.string()),
      description: optional(z.string()),
      format: z.object({ provider: z.string(), options: withDefault(textMap, {}) }),
      // Spark has written a first version without one, and added it in the next.
      schemaString: withDefault(z.string(), '{"type":"struct","fields":[]}'),
      partitionColumns: withDefault(names, []),
      createdTime: optional(integer),
      configuration: withDefault(textMap, {}),
    }),
  ),
  txn: optional(z.object({ appId: z.string(), version: long, lastUpdated: optional(integer) })),
  domainMetadata: optional(
    z.object({
      domain: z.string(),
      configuration: withDefault(z.string(), ''),
      removed: withDefault(z.boolean(), false),
    }),
  ),
  add: optional(
    z.object({
      ...fileAction,
      partitionValues: withDefault(nullableMap, {}),
      size: integer,
      modificationTime: withDefault(integer, 0),
      stats: optional(z.string()),
      tags: optional(nullableMap),
      clusteringProvider: optional(z.string()),
    }),
  ),
  remove: optional(
    z.object({
      ...fileAction,
      deletionTimestamp: optional(integer),
      extendedFileMetadata: optional(z.boolean()),
      partitionValues: optional(nullableMap),
      size: optional(integer),
    }),
  ),
  sidecar: optional(z.object({ path: z.string(), sizeInBytes: integer })),
});

export function parseAction(value: unknown): Action {
  const result = action.safeParse(value);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  throw new Error(`${path.join('.') || 'action'}: ${message}`);
}
