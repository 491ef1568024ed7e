/** Turns a change into one update of the catalog: a snapshot, the ledger, and any new definition. */
import { CREATED_ENTRY } from '@weir/ledger';
import { type Change, type CommitInfo, generationOf } from '@weir/table';
import type { Properties, Update } from '../catalog/catalog.ts';
import { isPlaceholder } from '../catalog/placeholder.ts';
import {
  CONTENT,
  type ContentFile,
  countsOf,
  encodeManifestList,
  type ManifestFile,
} from '../format/manifests.ts';
import { type IcebergSnapshot, newSnapshotId, type TableLayout } from '../format/metadata.ts';
import { Specs } from '../format/partitions.ts';
import type { IcebergDefinition } from '../iceberg-definition.ts';
import type { IcebergVersion } from '../iceberg-version.ts';
import { encodeRecord, RECENT_COMMITS } from '../ledger-record.ts';
import { MANIFEST_FOLDER } from '../read/manifest-store.ts';
import { isData } from '../read/snapshot-files.ts';
import { planExpiry } from '../retention.ts';
import { READS_ROWS } from './conflicts.ts';
import { layoutOf } from './layout.ts';
import { ManifestWriter, type WrittenManifests } from './manifest-writer.ts';
import type { WriteContext } from './new-files.ts';

const ENGINE = 'Weir';

export class UpdateBuilder {
  /** The same for all attempts, by which a lost reply is recognised. */
  readonly snapshotId: number;
  private writer: { readonly layoutId: string; readonly manifests: ManifestWriter } | undefined;

  constructor(
    private readonly context: WriteContext,
    private readonly change: Change,
    /** Undefined if the definition stays. */
    private readonly definition: IcebergDefinition | undefined,
    /** Whether this process has found the catalog to be atomic. */
    private readonly isProbed: boolean,
  ) {
    this.snapshotId = newSnapshotId(context.random);
  }

  async build(parent: IcebergVersion): Promise<Update> {
    const { context, change, snapshotId } = this;
    const { metadata, snapshot: previous, record } = parent.parts;
    const table = this.definition ?? parent;
    table.assertWritable();
    const { formatVersion } = table.shape;
    // What a catalog has put on a table that it has just created stays.
    const properties = { ...(isPlaceholder(metadata) && parent.shape.properties), ...table.shape.properties };
    const layout = layoutOf(table.shape, metadata);
    const sequenceNumber = metadata['last-sequence-number'] + 1;
    // Readers refuse a table whose times go backwards, as they could between two machines.
    const timestampMs = Math.max(Math.floor(context.clock.nowMs()), metadata['last-updated-ms']);

    const written = await this.writerFor(parent, table, layout).write(parent, sequenceNumber);
    const firstRowId = formatVersion >= 3 ? (metadata['next-row-id'] ?? 0) : undefined;
    const { manifests, addedRows } = withRowIds(written.manifests, firstRowId);
    const entries = new Map([...parent.txns, ...(change.txns ?? [])]);
    const stored = encodeRecord(
      {
        commits: [{ sequenceNumber, snapshotId }, ...(record?.commits ?? [])].slice(0, RECENT_COMMITS),
        lostAnchor: record?.lostAnchor,
        isProbed: this.isProbed || record?.isProbed,
        entries,
      },
      {
        commitInfo: commitInfoOf(change, timestampMs),
        written: [...(change.txns?.keys() ?? [])],
        properties,
        specId: layout.spec['spec-id'],
      },
    );
    const bytes = encodeManifestList(
      manifests,
      { id: snapshotId, sequenceNumber, firstRowId },
      previous?.['snapshot-id'],
      stored.header,
    );
    const listUri = await context.manifests.write(
      `${MANIFEST_FOLDER}snap-${sequenceNumber}-${context.random.uuid()}.avro`,
      bytes,
    );
    context.manifests.remember(listUri, { records: manifests, header: (key) => stored.header[key] });

    const snapshot: IcebergSnapshot = {
      'snapshot-id': snapshotId,
      'parent-snapshot-id': previous?.['snapshot-id'],
      'sequence-number': sequenceNumber,
      'timestamp-ms': timestampMs,
      'manifest-list': listUri,
      'schema-id': layout.schema['schema-id'],
      summary: { ...summaryOf(change, written, snapshotId, previous), ...stored.summary },
      ...(firstRowId !== undefined && { 'first-row-id': firstRowId, 'added-rows': addedRows }),
    };
    const changed = Object.entries(properties).filter(([name, text]) => metadata.properties[name] !== text);
    const unset = Object.keys(parent.shape.properties).filter((name) => !(name in properties));
    return {
      layout,
      properties: { ...Object.fromEntries(changed), ...stored.properties },
      unset,
      formatVersion: formatVersion > metadata['format-version'] ? formatVersion : undefined,
      snapshot,
      expired: planExpiry(metadata, entries.has(CREATED_ENTRY), change.forgetsBeforeMs),
    };
  }

  /** Manifests state their schema and spec by id, which another writer's schema or spec may have taken meanwhile. */
  private writerFor(parent: IcebergVersion, table: IcebergDefinition, layout: TableLayout): ManifestWriter {
    const layoutId = JSON.stringify([layout.schema['schema-id'], layout.spec]);
    if (this.writer?.layoutId !== layoutId) {
      const specs = new Specs(
        { ...parent.parts.metadata, 'format-version': table.shape.formatVersion },
        layout,
      );
      this.writer = {
        layoutId,
        manifests: new ManifestWriter(
          this.context,
          this.change,
          table,
          specs,
          this.snapshotId,
          generationOf(parent),
        ),
      };
    }
    return this.writer.manifests;
  }
}

/** Each data manifest that has no row ids yet gets the next run of them. */
function withRowIds(
  all: readonly ManifestFile[],
  firstRowId: number | undefined,
): { manifests: ManifestFile[]; addedRows: number } {
  let addedRows = 0;
  const manifests = all.map((manifest) => {
    if (firstRowId === undefined || !isData(manifest) || typeof manifest.first_row_id === 'number')
      return manifest;
    const numbered = { ...manifest, first_row_id: firstRowId + addedRows };
    addedRows += manifest.added_rows_count + manifest.existing_rows_count;
    return numbered;
  });
  return { manifests, addedRows };
}

function commitInfoOf(
  { operation, parameters = {}, metrics = {}, notes }: Change,
  timestamp: number,
): CommitInfo {
  const operationMetrics = Object.fromEntries(
    Object.entries(metrics).map(([name, value]) => [name, String(value)]),
  );
  return {
    timestamp,
    operation,
    operationParameters: parameters,
    operationMetrics,
    engineInfo: ENGINE,
    ...(notes && { weir: notes }),
  };
}

function summaryOf(
  change: Change,
  { manifests, added, removed }: WrittenManifests,
  snapshotId: number,
  previous: IcebergSnapshot | undefined,
): Properties {
  const isAppend = removed.length === 0 && added.every(isData);
  const operation = isAppend
    ? 'append'
    : change.onlyMovesRows
      ? 'replace'
      : added.some(isData)
        ? 'overwrite'
        : 'delete';
  const counts = countsOf(manifests, snapshotId);
  const sum = (files: readonly ContentFile[], of: (file: ContentFile) => number): number =>
    files.reduce((total, file) => total + of(file), 0);
  const sizeOf = (file: ContentFile): number => file.content_size_in_bytes ?? file.file_size_in_bytes;
  // The manifest list tells neither sizes nor the two kinds of deletes apart.
  const before = (name: string): number => (previous ? Number(previous.summary[name]) : 0);
  const size = before('total-files-size') + sum(added, sizeOf) - sum(removed, sizeOf);
  const byValue = Math.max(
    0,
    (before('total-equality-deletes') || 0) -
      sum(removed, (file) => (file.content === CONTENT.equalityDeletes ? file.record_count : 0)),
  );
  return {
    operation,
    ...counts,
    ...(size >= 0 && { 'total-files-size': String(size) }),
    'total-position-deletes': String(Math.max(0, Number(counts['total-position-deletes']) - byValue)),
    'total-equality-deletes': String(byValue),
    'engine-name': ENGINE,
    ...(isAppend && change.read && { [READS_ROWS]: 'true' }),
  };
}
