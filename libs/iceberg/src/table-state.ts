/** Follows the newest version of one table. */
import { gunzipSync } from 'node:zlib';
import { hasCode, isTransient, WeirError } from '@weir/runtime';
import { keyOfUrl } from '@weir/store';
import pLimit from 'p-limit';
import type { Catalog } from './catalog/catalog.ts';
import {
  currentSchema,
  currentSnapshot,
  defaultSpec,
  metadataIn,
  parseJson,
  type TableMetadata,
} from './format/metadata.ts';
import { IcebergVersion, type Readers } from './iceberg-version.ts';
import { type LedgerRecord, readRecord } from './ledger-record.ts';
import { restoreMarks, traceLineage } from './lineage.ts';
import { damaged } from './read/manifest-store.ts';

const MAX_RELOADS = 3;

export class TableState {
  private current: IcebergVersion | undefined;
  /** The last current snapshot that was seen to descend from the ledger's. */
  private descent: { readonly anchorId: number; readonly metadata: TableMetadata } | undefined;
  private readonly inTurn = pLimit(1);

  constructor(
    readonly catalog: Catalog,
    readonly readers: Readers,
  ) {}

  get location(): string {
    return this.readers.manifests.store.location;
  }

  /** It starts after the call, so it shows every commit that had landed by then. */
  refresh(): Promise<IcebergVersion | undefined> {
    return this.inTurn(async () => {
      for (let reloads = 0; ; reloads++) {
        const metadata = await this.readers.manifests.retry(() => this.catalog.load());
        const known = this.current?.parts.metadata;
        if (known) assertContinues(this.location, known, metadata);
        if (!metadata || metadata === known) return this.current;
        try {
          this.current = await this.versionOf(metadata);
          return this.current;
        } catch (error) {
          // Its snapshot may have expired since.
          if (!hasCode(error, 'missing_file') || reloads === MAX_RELOADS) throw error;
        }
      }
    });
  }

  /** For the table as a commit has left it. Returns that version, or a later one. */
  adopt(metadata: TableMetadata): Promise<IcebergVersion> {
    return this.inTurn(async () => {
      if (metadata['last-sequence-number'] > (this.current?.version ?? -1))
        this.current = await this.versionOf(metadata);
      return this.current!;
    });
  }

  /** Its number is the last sequence number and not the current snapshot's, so that a rollback does not lower it. */
  async versionOf(metadata: TableMetadata): Promise<IcebergVersion> {
    const { store } = this.readers.manifests;
    if (keyOfUrl(store, `${metadata.location.replace(/\/+$/, '')}/.`) !== '.')
      throw elsewhere(this.catalog.name, metadata.location, store.location);
    const [schema, spec] = [currentSchema(metadata), defaultSpec(metadata)];
    if (!schema || !spec) throw damaged(this.catalog.name, 'it lacks its current schema or spec');
    const place = { version: metadata['last-sequence-number'], snapshot: currentSnapshot(metadata) };
    return IcebergVersion.of(this.readers, {
      metadata,
      ...place,
      schema,
      spec,
      properties: metadata.properties,
      record: await this.recordOf(metadata),
    });
  }

  private async recordOf(metadata: TableMetadata): Promise<LedgerRecord | undefined> {
    const record = await readRecord(metadata, this.location, (snapshot) =>
      this.readers.manifests.listOf(snapshot),
    );
    if (!record) return undefined;
    const anchor = record.commits[0]!;
    const descendant =
      this.descent?.anchorId === anchor.snapshotId
        ? (this.descent.metadata['current-snapshot-id'] ?? undefined)
        : undefined;
    const lineage = await traceLineage(metadata, anchor, {
      descendant,
      readEarlier: (uri) => this.readEarlier(uri),
    });
    if (lineage === 'intact') {
      this.descent = { anchorId: anchor.snapshotId, metadata };
      return record;
    }
    return {
      ...record,
      lostAnchor: anchor.sequenceNumber,
      entries: new Map([...record.entries, ...restoreMarks(record.entries, lineage, anchor)]),
    };
  }

  private async readEarlier(uri: string): Promise<TableMetadata | undefined> {
    const decode = (bytes: Uint8Array): TableMetadata | undefined =>
      metadataIn(
        parseJson(Buffer.from(/\.gz(\.metadata\.json)?$/.test(uri) ? gunzipSync(bytes) : bytes).toString()),
      );
    return this.readers.manifests.read(uri, decode).catch((error: unknown) => {
      if (!(error instanceof WeirError) || isTransient(error) || hasCode(error, 'interrupted')) throw error;
      return undefined;
    });
  }
}

export function assertContinues(
  location: string,
  earlier: TableMetadata,
  later: TableMetadata | undefined,
): void {
  const replaced = (what: string): WeirError =>
    new WeirError('stop', 'table_replaced', `The table at ${location} ${what} while Weir was using it`, {
      hint: 'If that was intended, start Weir again.',
    });
  if (later === undefined) throw replaced('was deleted');
  if (later['table-uuid'] !== earlier['table-uuid']) throw replaced('was replaced by another');
  if (later.location !== earlier.location) throw replaced(`was moved to ${later.location}`);
  const [from, to] = [earlier['last-sequence-number'], later['last-sequence-number']];
  if (to < from) throw replaced(`went back from version ${from} to ${to}`);
}

export function elsewhere(name: string, actual: string, expected: string): WeirError {
  return new WeirError(
    'stop',
    'iceberg_elsewhere',
    `The Iceberg table ${name} is located at ${actual}, not at ${expected}`,
    {
      hint: 'Iceberg names files by their full paths, so a table cannot be moved or copied. For one in a catalog, leave table.location out, or change table.name.',
    },
  );
}
