export type { Properties } from './catalog/catalog.ts';
export { FileCatalog, type MetadataFolder } from './catalog/file-catalog.ts';
export { RestCatalog } from './catalog/rest-catalog.ts';
export { SIDE_TABLE_SUFFIX } from './catalog/side-files.ts';
export { decodeAvro, type Long } from './format/avro.ts';
export { encodePositionDeletes, positionDeleteMetrics } from './format/delete-files.ts';
export {
  avroNameOf,
  CONTENT,
  type ContentFile,
  countsOf,
  deletedEntry,
  encodeManifest,
  encodeManifestList,
  isLive,
  liveFileCount,
  type ManifestEntry,
  type ManifestFile,
  type PartitionColumn,
  type SnapshotIdentity,
  STATUS,
} from './format/manifests.ts';
export { MAX_MANIFEST_ENTRIES, type MergeSettings, mergeSettingsOf, planMerges } from './format/merges.ts';
export {
  currentSchema,
  currentSnapshot,
  defaultSpec,
  type IcebergField,
  type IcebergSchema,
  type IcebergSnapshot,
  type IcebergType,
  NO_PARTITION_ID,
  newSnapshotId,
  nextId,
  type PartitionSpec,
  type TableLayout,
  type TableMetadata,
} from './format/metadata.ts';
export {
  ambiguousField,
  childrenOf,
  describeFields,
  fieldIdsOf,
  type Leaf,
  primitiveName,
} from './format/schema.ts';
export { boundBytes, toAvroValue } from './format/values.ts';
export { iceberg } from './iceberg-definition.ts';
export { IcebergTable } from './iceberg-table.ts';
export { ledgersInCatalog, openInCatalog } from './open-in-catalog.ts';
