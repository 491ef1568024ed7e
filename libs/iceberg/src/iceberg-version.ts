/** One version of an Iceberg table, as a `Snapshot`. Its number is a sequence number, so 0 is the table with no snapshot. */
import type { Ledger } from '@weir/ledger';
import type { Snapshot, StoredFile } from '@weir/table';
import type { Properties } from './catalog/catalog.ts';
import { CONTENT, liveFileCount } from './format/manifests.ts';
import type { IcebergSchema, IcebergSnapshot, PartitionSpec, TableMetadata } from './format/metadata.ts';
import { Specs, termsOf } from './format/partitions.ts';
import { leavesOf } from './format/schema.ts';
import { IcebergDefinition, type ListedFile } from './iceberg-definition.ts';
import type { LedgerRecord } from './ledger-record.ts';
import { NESSIE_COMMIT, STORED } from './properties.ts';
import type { ResolvedVectors } from './read/deletes.ts';
import type { ManifestStore, Naming } from './read/manifest-store.ts';
import { SnapshotFiles } from './read/snapshot-files.ts';
import { FORMAT_NAME, type Shape } from './redefine.ts';
import { retainedFiles } from './retention.ts';

/** What all versions of one table read through. */
export interface Readers {
  readonly manifests: ManifestStore;
  readonly resolved: ResolvedVectors;
}

export interface VersionParts {
  readonly metadata: TableMetadata;
  readonly version: number;
  readonly snapshot: IcebergSnapshot | undefined;
  readonly schema: IcebergSchema;
  readonly spec: PartitionSpec;
  readonly properties: Properties;
  /** With what a broken lineage adds to it. */
  readonly record: LedgerRecord | undefined;
}

export class IcebergVersion extends IcebergDefinition implements Snapshot {
  readonly version: number;
  readonly txns: Ledger;
  readonly foreignRestoreVersion: number | undefined;
  readonly naming: Naming;
  readonly files: SnapshotFiles;

  private constructor(
    private readonly readers: Readers,
    readonly parts: VersionParts,
    shape: Shape,
  ) {
    super(shape);
    const { metadata, version, schema, spec, record } = parts;
    this.version = version;
    this.txns = record?.entries ?? new Map();
    this.foreignRestoreVersion = record?.lostAnchor;
    this.naming = {
      id: `${schema['schema-id']} ${spec['spec-id']}`,
      metadata,
      specs: new Specs(metadata, parts),
      leaves: new Map(leavesOf(this.fields).map((leaf) => [leaf.id, leaf])),
    };
    this.files = new SnapshotFiles(readers.manifests, readers.resolved, this, this.naming);
  }

  static async of(readers: Readers, parts: VersionParts): Promise<IcebergVersion> {
    const { metadata, schema, spec } = parts;
    const {
      [STORED.ledger]: _ledger,
      [STORED.digest]: _digest,
      [NESSIE_COMMIT]: _commit,
      ...properties
    } = parts.properties;
    const order = metadata['sort-orders'].find(
      (each) => each['order-id'] === metadata['default-sort-order-id'],
    );
    return new IcebergVersion(readers, parts, {
      format: FORMAT_NAME,
      id: metadata['table-uuid'],
      formatVersion: metadata['format-version'],
      columns: schema.fields,
      lastColumnId: metadata['last-column-id'],
      terms: termsOf(spec),
      unevenIds: await unevenIdsOf(readers.manifests, parts),
      specFields: metadata['partition-specs'].flatMap(({ fields }) =>
        fields.map(({ name, transform, 'source-id': sourceId }) => ({ name, transform, sourceId })),
      ),
      orderIds: [
        ...(order?.fields.map((field) => field['source-id']) ?? []),
        ...(schema['identifier-field-ids'] ?? []),
      ],
      properties,
    });
  }

  liveFiles(): AsyncIterable<ListedFile> {
    return this.files.live(this.parts.snapshot);
  }

  retainedFiles(cutoffMs: number): AsyncIterable<StoredFile> {
    return retainedFiles(this.readers.manifests, this.parts.metadata, cutoffMs);
  }
}

/** Code above the seam takes a partition column's value for known in every file, which after a new spec it may not be. */
async function unevenIdsOf(
  manifests: ManifestStore,
  { metadata, snapshot, spec }: VersionParts,
): Promise<number[]> {
  const columnsOf = (each: PartitionSpec): number[] =>
    termsOf(each).flatMap(({ sourceId, transform }) => (transform === 'identity' ? sourceId : []));
  const lacking = (each: PartitionSpec): number[] =>
    columnsOf(spec).filter((id) => !columnsOf(each).includes(id));
  const others = metadata['partition-specs'].filter((each) => lacking(each).length > 0);
  if (others.length === 0) return [];
  const filled = (await manifests.manifestsOf(snapshot)).filter(
    (each) => each.content === CONTENT.data && liveFileCount(each) > 0,
  );
  const inUse = others.filter((each) =>
    filled.some((manifest) => manifest.partition_spec_id === each['spec-id']),
  );
  return columnsOf(spec).filter((id) => inUse.some((each) => lacking(each).includes(id)));
}
