/** Reads a table's manifest lists and manifests, and keeps the newest decoded. */
import type { PartitionValues } from '@weir/columns';
import { messageOf, WeirError } from '@weir/runtime';
import { keyOfUrl, type ObjectStore, urlOf } from '@weir/store';
import { type FileReader, keyOfPath, pathOfKey, type Retry, retryingReader } from '@weir/table';
import type { AvroFile } from '../format/avro.ts';
import { DELETED_PATH_ID } from '../format/delete-files.ts';
import {
  CONTENT,
  type ContentFile,
  decodeManifest,
  decodeManifestList,
  isLive,
  type ManifestEntry,
  type ManifestFile,
  STATUS,
} from '../format/manifests.ts';
import { type IcebergSnapshot, snapshotWithId, type TableMetadata } from '../format/metadata.ts';
import { statsOf } from '../format/metrics.ts';
import type { Specs } from '../format/partitions.ts';
import type { Leaf } from '../format/schema.ts';

export const METADATA_FOLDER = 'metadata/';
/** Apart from the versions, so that looking for the newest of those on a disk does not read all these names. */
export const MANIFEST_FOLDER = `${METADATA_FOLDER}manifests/`;

const MAX_CACHED_LISTS = 4;
const MAX_CACHED_BYTES = 16 << 20;
const ENTRY_BYTES = 600;

/** The names under which a manifest's partitions and metrics are to be had. */
export interface Naming {
  /** Equal for equal names. */
  readonly id: string;
  readonly metadata: TableMetadata;
  readonly specs: Specs;
  readonly leaves: ReadonlyMap<number, Leaf>;
}

/** A live entry, without the metrics that would be most of its memory. */
export interface Listed extends Pick<ManifestEntry, 'snapshot_id'> {
  readonly content: number;
  readonly uri: string;
  readonly path: string;
  readonly manifest: ManifestFile;
  readonly partitionValues: PartitionValues;
  readonly isUnpartitioned: boolean;
  readonly rows: number;
  readonly size: number;
  readonly sequenceNumber: number;
  readonly firstRowId: number | undefined;
  readonly stats: string | undefined;
  readonly arrival: NonNullable<ManifestEntry['arrival']>;
  /** For deletes that concern one data file: its URI. */
  readonly target: string | undefined;
  /** Set for a deletion vector. */
  readonly blob: { readonly offset: number; readonly length: number } | undefined;
  readonly equalityIds: readonly number[];
}

interface Cached {
  readonly namingId: string;
  readonly listed: readonly Listed[];
  readonly bytes: number;
}

export class ManifestStore {
  readonly reader: FileReader;
  private readonly lists = new Map<string, AvroFile<ManifestFile>>();
  private readonly manifests = new Map<string, Cached>();
  private cachedBytes = 0;

  constructor(
    readonly store: ObjectStore,
    readonly retry: Retry,
  ) {
    this.reader = retryingReader(store, retry);
  }

  uriOf(key: string): string {
    return `${urlOf({ location: this.store.url ?? this.store.location })}/${key}`;
  }

  /** A file outside the table stays absolute, and `keyOfPath` refuses it. */
  pathOf(uri: string): string {
    const key = keyOfUrl(this.store, uri);
    return key === undefined ? uri.replaceAll('%', '%25') : pathOfKey(key);
  }

  keyOf(uri: string): string {
    return keyOfPath(this.store, this.pathOf(uri));
  }

  /** Returns its URI. */
  async write(key: string, bytes: Uint8Array): Promise<string> {
    await this.retry(() => this.store.put(key, bytes));
    return this.uriOf(key);
  }

  async listOf({ 'manifest-list': uri }: IcebergSnapshot): Promise<AvroFile<ManifestFile>> {
    const list = this.lists.get(uri) ?? (await this.read(uri, decodeManifestList));
    this.remember(uri, list);
    return list;
  }

  async manifestsOf(snapshot: IcebergSnapshot | undefined): Promise<readonly ManifestFile[]> {
    return snapshot ? (await this.listOf(snapshot)).records : [];
  }

  remember(uri: string, list: AvroFile<ManifestFile>): void {
    this.lists.delete(uri);
    this.lists.set(uri, list);
    if (this.lists.size > MAX_CACHED_LISTS) this.lists.delete(this.lists.keys().next().value!);
  }

  /** All of them, each with its `arrival`. */
  async entriesOf(
    manifest: ManifestFile,
    { metadata, specs }: Pick<Naming, 'metadata' | 'specs'>,
  ): Promise<ManifestEntry[]> {
    const { partitionColumns } = specs.layoutOf(manifest.partition_spec_id);
    const entries = await this.read(manifest.manifest_path, (bytes) =>
      decodeManifest(bytes, manifest, partitionColumns),
    );
    // Another engine's file arrived with its snapshot, and no later than its manifest.
    const arrivedMs = entries.map(
      (entry) => entry.arrival?.[0] ?? snapshotWithId(metadata, entry.snapshot_id)?.['timestamp-ms'],
    );
    const key = this.keyOf(manifest.manifest_path);
    const writtenMs = arrivedMs.includes(undefined)
      ? (await this.retry(() => this.store.head(key)))?.modifiedMs
      : undefined;
    return entries.map((entry, at) =>
      entry.arrival
        ? entry
        : { ...entry, arrival: [arrivedMs[at] ?? writtenMs ?? metadata['last-updated-ms']] },
    );
  }

  /** Its live entries, as a later manifest must state them. */
  async carry(manifest: ManifestFile, naming: Pick<Naming, 'metadata' | 'specs'>): Promise<ManifestEntry[]> {
    return (await this.entriesOf(manifest, naming))
      .filter(isLive)
      .map((entry) => ({ ...entry, status: STATUS.existing }));
  }

  async listed(manifest: ManifestFile, naming: Naming): Promise<readonly Listed[]> {
    // An upgrade to format version 3 gives a manifest its row ids.
    const namingId = `${naming.id} ${manifest.first_row_id}`;
    const cached = this.manifests.get(manifest.manifest_path);
    if (cached?.namingId === namingId) return cached.listed;
    const listed = (await this.entriesOf(manifest, naming))
      .filter(isLive)
      .map((entry) => this.describe(entry, manifest, naming));
    this.keep(manifest.manifest_path, {
      namingId,
      listed,
      bytes: listed.reduce((sum, { stats }) => sum + ENTRY_BYTES + (stats?.length ?? 0), 0),
    });
    return listed;
  }

  private describe(entry: ManifestEntry, manifest: ManifestFile, { specs, leaves }: Naming): Listed {
    const file = entry.data_file;
    const specId = manifest.partition_spec_id;
    const { content_offset: offset, content_size_in_bytes: length } = file;
    return {
      content: file.content,
      uri: file.file_path,
      path: this.pathOf(file.file_path),
      manifest,
      partitionValues: specs.valuesOf({ specId, partition: file.partition }),
      isUnpartitioned: specs.layoutOf(specId).partitionColumns.every(({ term }) => !term),
      rows: file.record_count,
      size: file.file_size_in_bytes,
      snapshot_id: entry.snapshot_id,
      sequenceNumber: entry.sequence_number!,
      firstRowId: file.first_row_id ?? undefined,
      stats: file.content === CONTENT.data ? statsOf(file, leaves) : undefined,
      arrival: entry.arrival!,
      target: targetOf(file),
      blob: typeof offset === 'number' ? { offset, length: length! } : undefined,
      equalityIds: file.equality_ids ?? [],
    };
  }

  /** A scan goes through all manifests in turn, so a full cache gives up only those that no recent list has. */
  private keep(uri: string, cached: Cached): void {
    const drop = (key: string): void => {
      this.cachedBytes -= this.manifests.get(key)?.bytes ?? 0;
      this.manifests.delete(key);
    };
    drop(uri);
    const current = new Set(
      [...this.lists.values()].flatMap(({ records }) => records.map((each) => each.manifest_path)),
    );
    for (const key of this.manifests.keys()) if (!current.has(key)) drop(key);
    if (this.cachedBytes + cached.bytes > MAX_CACHED_BYTES) return;
    this.manifests.set(uri, cached);
    this.cachedBytes += cached.bytes;
  }

  async read<T>(uri: string, decode: (bytes: Uint8Array) => T): Promise<T> {
    const bytes = await this.reader.get(this.keyOf(uri));
    if (!bytes) {
      throw new WeirError('failed', 'missing_file', `${uri} is in the table's metadata but is missing`, {
        hint: "If snapshots were expired meanwhile, try again. Otherwise put the file back from a backup or the bucket's versions.",
      });
    }
    try {
      return decode(bytes);
    } catch (error) {
      throw error instanceof WeirError ? error : damaged(uri, messageOf(error));
    }
  }
}

/** The one data file whose rows these deletes hide, if there is just one. */
export function targetOf({
  content,
  referenced_data_file: stated,
  lower_bounds,
  upper_bounds,
}: ContentFile): string | undefined {
  if (content !== CONTENT.deletes) return undefined;
  const [least, greatest] = [lower_bounds, upper_bounds].map(
    (bounds) => bounds?.find(({ key }) => key === DELETED_PATH_ID)?.value,
  );
  return stated ?? (least && greatest?.equals(least) ? least.toString() : undefined);
}

export function damaged(uri: string, reason: string): WeirError {
  return new WeirError('stop', 'damaged_log', `Cannot read ${uri}: ${reason}`, {
    hint: "If it is damaged, put it back from a backup or from the bucket's earlier versions.",
  });
}
