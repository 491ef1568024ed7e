import { WeirError } from '@weir/runtime';
import type { Snapshot, Table } from '@weir/table';
import { type IcebergOptions, IcebergTable } from './iceberg-table.ts';
import { layoutOf } from './layout.ts';
import { deltaSnapshot, deltaVersionOf, foreignChange, isOfTable, lastPublished } from './ownership.ts';

/** Null stands for what is not known, so that JSON keeps every key. */
export interface IcebergStatus {
  readonly table: string;
  /** The Delta version that Iceberg readers see. */
  readonly publishedVersion: number | null;
  readonly publishedAt: string | null;
  readonly lagVersions: number | null;
  /** Why publishing cannot go on, or cannot be looked at. */
  readonly problem: { readonly code: string; readonly message: string; readonly hint: string | null } | null;
}

/** It never writes. */
export async function icebergStatus(
  table: Table,
  newest: Snapshot,
  options: IcebergOptions,
): Promise<IcebergStatus> {
  const snapshot = deltaSnapshot(newest);
  const iceberg = new IcebergTable(table, options);
  const { name } = iceberg.catalog;
  let status: IcebergStatus = {
    table: name,
    publishedVersion: null,
    publishedAt: null,
    lagVersions: null,
    problem: null,
  };
  try {
    const metadata = await iceberg.load();
    const last = metadata && isOfTable(metadata, snapshot) ? lastPublished(metadata) : undefined;
    const version = deltaVersionOf(last);
    status = {
      ...status,
      publishedVersion: version ?? null,
      publishedAt: last ? new Date(last['timestamp-ms']).toISOString() : null,
      lagVersions: Math.max(0, snapshot.version - (version ?? -1)),
    };
    const foreign = metadata && foreignChange(metadata, name);
    if (foreign) throw foreign;
    iceberg.assertSafeStore();
    // Throws for a schema that Iceberg readers could not read.
    layoutOf(snapshot, metadata);
    return status;
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    return { ...status, problem: { code: error.code, message: error.message, hint: error.hint ?? null } };
  }
}
