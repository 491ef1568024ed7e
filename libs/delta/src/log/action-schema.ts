/** Checks actions from a log entry or a checkpoint. Unknown actions and fields are dropped, as are nulls. */

import type { CommitInfo } from '@weir/table';
import * as z from 'zod';
import type { Action } from '../actions.ts';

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
