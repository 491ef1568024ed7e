/** Manifests and manifest lists of format version 2, under the specification's own names and field ids. */
import { encodeAvro, type Long } from './avro.ts';
import type { Layout, PartitionColumn } from './layout.ts';
import type { IcebergSnapshot } from './metadata.ts';
import { type AvroValue, avroTypeOf, boundBytes, compareValues, fromAvroValue } from './values.ts';

export const STATUS = { existing: 0, added: 1, deleted: 2 } as const;
/** A manifest and its files are numbered alike, as long as the deletes are by position. */
export const CONTENT = { data: 0, deletes: 1 } as const;

export type ByFieldId<T> = { readonly key: number; readonly value: T }[];

export interface ContentFile {
  readonly content: number;
  readonly file_path: string;
  readonly file_format: string;
  readonly partition: Readonly<Record<string, AvroValue>>;
  readonly record_count: number;
  readonly file_size_in_bytes: number;
  readonly value_counts: ByFieldId<number> | null;
  readonly null_value_counts: ByFieldId<number> | null;
  readonly lower_bounds: ByFieldId<Buffer> | null;
  readonly upper_bounds: ByFieldId<Buffer> | null;
  readonly referenced_data_file: string | null;
}

/** Weir spells out the numbers that an added entry could inherit, so an entry can be copied as it is. */
export interface ManifestEntry {
  readonly status: number;
  readonly snapshot_id: Long;
  readonly sequence_number: number;
  readonly file_sequence_number: number;
  readonly data_file: ContentFile;
}

interface PartitionSummary {
  readonly contains_null: boolean;
  readonly contains_nan: boolean;
  readonly lower_bound: Buffer | null;
  readonly upper_bound: Buffer | null;
}

export interface ManifestFile {
  readonly manifest_path: string;
  readonly manifest_length: number;
  readonly partition_spec_id: number;
  readonly content: number;
  readonly sequence_number: number;
  readonly min_sequence_number: number;
  readonly added_snapshot_id: Long;
  readonly added_files_count: number;
  readonly existing_files_count: number;
  readonly deleted_files_count: number;
  readonly added_rows_count: number;
  readonly existing_rows_count: number;
  readonly deleted_rows_count: number;
  readonly partitions: readonly PartitionSummary[];
}

/** The snapshot that is being written. */
export interface SnapshotIdentity {
  readonly id: Long;
  readonly sequenceNumber: number;
}

type AvroType = string | object;
const required = (id: number, name: string, type: AvroType): object => ({ name, type, 'field-id': id });
const optional = (id: number, name: string, type: AvroType): object => ({
  ...required(id, name, ['null', type]),
  default: null,
});
const record = (name: string, fields: readonly object[]): object => ({ type: 'record', name, fields });
const byFieldId = (keyId: number, valueType: string): object => ({
  type: 'array',
  logicalType: 'map',
  items: record(`k${keyId}_v${keyId + 1}`, [
    required(keyId, 'key', 'int'),
    required(keyId + 1, 'value', valueType),
  ]),
});

const MANIFEST_FILE = record('manifest_file', [
  required(500, 'manifest_path', 'string'),
  required(501, 'manifest_length', 'long'),
  required(502, 'partition_spec_id', 'int'),
  required(517, 'content', 'int'),
  required(515, 'sequence_number', 'long'),
  required(516, 'min_sequence_number', 'long'),
  required(503, 'added_snapshot_id', 'long'),
  required(504, 'added_files_count', 'int'),
  required(505, 'existing_files_count', 'int'),
  required(506, 'deleted_files_count', 'int'),
  required(512, 'added_rows_count', 'long'),
  required(513, 'existing_rows_count', 'long'),
  required(514, 'deleted_rows_count', 'long'),
  optional(507, 'partitions', {
    type: 'array',
    'element-id': 508,
    items: record('r508', [
      required(509, 'contains_null', 'boolean'),
      optional(518, 'contains_nan', 'boolean'),
      optional(510, 'lower_bound', 'bytes'),
      optional(511, 'upper_bound', 'bytes'),
    ]),
  }),
]);

function entrySchema(partitionColumns: readonly PartitionColumn[]): object {
  const partition = partitionColumns.map(({ fieldId, avroName, type }) =>
    optional(fieldId, avroName, avroTypeOf(type, fieldId)),
  );
  const file = record('r2', [
    required(134, 'content', 'int'),
    required(100, 'file_path', 'string'),
    required(101, 'file_format', 'string'),
    required(102, 'partition', record('r102', partition)),
    required(103, 'record_count', 'long'),
    required(104, 'file_size_in_bytes', 'long'),
    optional(109, 'value_counts', byFieldId(119, 'long')),
    optional(110, 'null_value_counts', byFieldId(121, 'long')),
    optional(125, 'lower_bounds', byFieldId(126, 'bytes')),
    optional(128, 'upper_bounds', byFieldId(129, 'bytes')),
    optional(143, 'referenced_data_file', 'string'),
  ]);
  return record('manifest_entry', [
    required(0, 'status', 'int'),
    optional(1, 'snapshot_id', 'long'),
    optional(3, 'sequence_number', 'long'),
    optional(4, 'file_sequence_number', 'long'),
    required(2, 'data_file', file),
  ]);
}

export function isLive({ status }: ManifestEntry): boolean {
  return status !== STATUS.deleted;
}

export function liveFileCount(manifest: ManifestFile): number {
  return manifest.added_files_count + manifest.existing_files_count;
}

/** The entries are all data or all deletes, and there is at least one. */
export function encodeManifest(
  entries: readonly ManifestEntry[],
  { schema, spec, partitionColumns }: Layout,
  snapshot: SnapshotIdentity,
): { bytes: Uint8Array; description: Omit<ManifestFile, 'manifest_path'> } {
  const { content } = entries[0]!.data_file;
  const header = {
    schema: JSON.stringify(schema),
    'schema-id': String(schema['schema-id']),
    'partition-spec': JSON.stringify(spec.fields),
    'partition-spec-id': String(spec['spec-id']),
    'format-version': '2',
    content: content === CONTENT.data ? 'data' : 'deletes',
  };
  const bytes = encodeAvro(entrySchema(partitionColumns), header, entries);
  const having = (status: number): ManifestEntry[] => entries.filter((entry) => entry.status === status);
  const rows = (status: number): number =>
    having(status).reduce((sum, entry) => sum + entry.data_file.record_count, 0);
  const description = {
    manifest_length: bytes.length,
    partition_spec_id: spec['spec-id'],
    content,
    sequence_number: snapshot.sequenceNumber,
    min_sequence_number: entries
      .filter(isLive)
      .reduce((least, entry) => Math.min(least, entry.sequence_number), snapshot.sequenceNumber),
    added_snapshot_id: snapshot.id,
    added_files_count: having(STATUS.added).length,
    existing_files_count: having(STATUS.existing).length,
    deleted_files_count: having(STATUS.deleted).length,
    added_rows_count: rows(STATUS.added),
    existing_rows_count: rows(STATUS.existing),
    deleted_rows_count: rows(STATUS.deleted),
    partitions: partitionColumns.map((column) => summarize(column, entries)),
  };
  return { bytes, description };
}

function summarize({ avroName, type }: PartitionColumn, entries: readonly ManifestEntry[]): PartitionSummary {
  const values = entries.map(({ data_file }) => fromAvroValue(type, data_file.partition[avroName]!));
  const ordered = values.filter((value) => value !== null && !Number.isNaN(value)).sort(compareValues);
  return {
    contains_null: values.includes(null),
    contains_nan: values.includes(Number.NaN),
    lower_bound: ordered.length > 0 ? boundBytes(type, ordered[0]!) : null,
    upper_bound: ordered.length > 0 ? boundBytes(type, ordered.at(-1)!) : null,
  };
}

export function encodeManifestList(
  manifests: readonly ManifestFile[],
  snapshot: SnapshotIdentity,
  parent: IcebergSnapshot | undefined,
): Uint8Array {
  const header = {
    'snapshot-id': String(snapshot.id),
    'parent-snapshot-id': String(parent?.['snapshot-id'] ?? null),
    'sequence-number': String(snapshot.sequenceNumber),
    'format-version': '2',
  };
  return encodeAvro(MANIFEST_FILE, header, manifests);
}
