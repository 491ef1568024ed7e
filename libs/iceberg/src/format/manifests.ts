/** Manifests and manifest lists of format versions 2 and 3, under the specification's own names and field ids. */
import type { ColumnType } from '@weir/columns';
import { type AvroFile, decodeAvro, encodeAvro, type Long } from './avro.ts';
import type { PartitionSpec, TableLayout } from './metadata.ts';
import {
  type AvroValue,
  avroTypeOf,
  boundBytes,
  compareValues,
  fromAvroValue,
  toAvroValue,
} from './values.ts';

export const STATUS = { existing: 0, added: 1, deleted: 2 } as const;
/** Of a file. A manifest of either kind of deletes has the number of those by position. */
export const CONTENT = { data: 0, deletes: 1, equalityDeletes: 2 } as const;

/** In a manifest's header: the `arrival` of each entry, which Iceberg has no field for. */
const ARRIVALS = 'weir.files';

export interface PartitionColumn {
  /** Of its values. */
  readonly type: ColumnType;
  readonly fieldId: number;
  readonly avroName: string;
}

export interface ManifestLayout extends Pick<TableLayout, 'schema' | 'spec'> {
  readonly partitionColumns: readonly PartitionColumn[];
  /** By default 2. */
  readonly formatVersion?: number | undefined;
}

/** Avro allows few characters in a name. Readers go by the id. */
export function avroNameOf({ name, 'field-id': id }: PartitionSpec['fields'][number]): string {
  return /^[a-z]\w*$/i.test(name) ? name : `_${id}`;
}

export type ByFieldId<T> = { readonly key: number; readonly value: T }[];

export interface ContentFile {
  readonly content: number;
  readonly file_path: string;
  readonly file_format: string;
  readonly partition: Readonly<Record<string, AvroValue>>;
  readonly record_count: number;
  readonly file_size_in_bytes: number;
  readonly column_sizes?: ByFieldId<number> | null;
  readonly value_counts?: ByFieldId<number> | null;
  readonly null_value_counts?: ByFieldId<number> | null;
  readonly nan_value_counts?: ByFieldId<number> | null;
  readonly lower_bounds?: ByFieldId<Buffer> | null;
  readonly upper_bounds?: ByFieldId<Buffer> | null;
  readonly equality_ids?: readonly number[] | null;
  readonly first_row_id?: number | null;
  readonly referenced_data_file?: string | null;
  readonly content_offset?: number | null;
  readonly content_size_in_bytes?: number | null;
}

/** When a file was written, and its tags. */
export type Arrival = readonly [
  modifiedMs: number,
  tags?: Readonly<Record<string, string | null>> | null | undefined,
];

export interface ManifestEntry {
  readonly status: number;
  readonly snapshot_id: Long;
  /** An added entry may leave these two to its manifest's place in the list. Decoding fills them in. */
  readonly sequence_number: number | null;
  readonly file_sequence_number: number | null;
  readonly data_file: ContentFile;
  /** Lost when another engine rewrites the manifest. */
  readonly arrival?: Arrival | null | undefined;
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
  readonly first_row_id?: number | null;
}

/** The snapshot that is being written. */
export interface SnapshotIdentity {
  readonly id: Long;
  readonly sequenceNumber: number;
  /** From format version 3 on. */
  readonly firstRowId?: number | undefined;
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

const listOf = (elementId: number, items: AvroType): object => ({
  type: 'array',
  'element-id': elementId,
  items,
});

const MANIFEST_FIELDS = [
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
];

function entrySchema({ partitionColumns, formatVersion = 2 }: ManifestLayout): object {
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
    optional(108, 'column_sizes', byFieldId(117, 'long')),
    optional(109, 'value_counts', byFieldId(119, 'long')),
    optional(110, 'null_value_counts', byFieldId(121, 'long')),
    optional(137, 'nan_value_counts', byFieldId(138, 'long')),
    optional(125, 'lower_bounds', byFieldId(126, 'bytes')),
    optional(128, 'upper_bounds', byFieldId(129, 'bytes')),
    optional(132, 'split_offsets', listOf(133, 'long')),
    optional(135, 'equality_ids', listOf(136, 'int')),
    optional(140, 'sort_order_id', 'int'),
    optional(143, 'referenced_data_file', 'string'),
    ...(formatVersion < 3
      ? []
      : [
          optional(142, 'first_row_id', 'long'),
          optional(144, 'content_offset', 'long'),
          optional(145, 'content_size_in_bytes', 'long'),
        ]),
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

/** A data file's bounds are values of its rows, which must not outlive an erasure. */
export function deletedEntry({ data_file: file, ...entry }: ManifestEntry, snapshotId: Long): ManifestEntry {
  const stripped =
    file.content === CONTENT.deletes ? file : { ...file, lower_bounds: null, upper_bounds: null };
  return { ...entry, status: STATUS.deleted, snapshot_id: snapshotId, data_file: stripped };
}

/** The entries are all data or all deletes, and there is at least one. */
export function encodeManifest(
  entries: readonly ManifestEntry[],
  layout: ManifestLayout,
  snapshot: SnapshotIdentity,
): { bytes: Uint8Array; description: Omit<ManifestFile, 'manifest_path'> } {
  const { schema, spec, partitionColumns, formatVersion = 2 } = layout;
  const content = Math.min(entries[0]!.data_file.content, CONTENT.deletes);
  const header = {
    schema: JSON.stringify(schema),
    'schema-id': String(schema['schema-id']),
    'partition-spec': JSON.stringify(spec.fields),
    'partition-spec-id': String(spec['spec-id']),
    'format-version': String(formatVersion),
    content: content === CONTENT.data ? 'data' : 'deletes',
    ...(entries.some(({ arrival }) => arrival) && {
      [ARRIVALS]: JSON.stringify(entries.map(({ arrival }) => arrival)),
    }),
  };
  const bytes = encodeAvro(entrySchema(layout), header, entries);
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
      .reduce((least, entry) => Math.min(least, entry.sequence_number ?? least), snapshot.sequenceNumber),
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

/** Of any writer and version, with all that the entries inherit, and their partitions as `partitionColumns` has them. */
export function decodeManifest(
  bytes: Uint8Array,
  manifest: ManifestFile,
  partitionColumns: readonly PartitionColumn[],
): ManifestEntry[] {
  const { records, header } = decodeAvro<ManifestEntry>(bytes);
  const arrivals = JSON.parse(header(ARRIVALS) ?? '[]') as readonly (Arrival | null)[];
  let nextRowId = manifest.first_row_id ?? null;
  return records.map((entry, index) => {
    const file = entry.data_file;
    const stored = Object.values(file.partition);
    const partition = partitionColumns.map(({ avroName, type }, at) => [
      avroName,
      toAvroValue(type, fromAvroValue(type, stored[at] ?? null)),
    ]);
    let firstRowId = file.first_row_id ?? null;
    if (firstRowId === null && nextRowId !== null && isLive(entry)) {
      firstRowId = nextRowId;
      nextRowId += file.record_count;
    }
    const inherited =
      entry.status === STATUS.added || manifest.sequence_number === 0 ? manifest.sequence_number : null;
    return {
      status: entry.status,
      snapshot_id: entry.snapshot_id ?? manifest.added_snapshot_id,
      sequence_number: entry.sequence_number ?? inherited ?? manifest.min_sequence_number,
      file_sequence_number: entry.file_sequence_number ?? inherited,
      data_file: {
        ...file,
        content: file.content ?? CONTENT.data,
        partition: Object.fromEntries(partition),
        first_row_id: firstRowId,
      },
      arrival: arrivals[index],
    };
  });
}

export function encodeManifestList(
  manifests: readonly ManifestFile[],
  { id, sequenceNumber, firstRowId }: SnapshotIdentity,
  parentId: Long | undefined,
  moreHeader: Readonly<Record<string, string>> = {},
): Uint8Array {
  const hasRowIds = firstRowId !== undefined;
  const header = {
    ...moreHeader,
    'snapshot-id': String(id),
    'parent-snapshot-id': String(parentId ?? null),
    'sequence-number': String(sequenceNumber),
    'format-version': hasRowIds ? '3' : '2',
    ...(hasRowIds && { 'first-row-id': String(firstRowId) }),
  };
  const fields = hasRowIds ? [...MANIFEST_FIELDS, optional(520, 'first_row_id', 'long')] : MANIFEST_FIELDS;
  return encodeAvro(record('manifest_file', fields), header, manifests);
}

/** Version 1 lacks some fields, and older writers have other names for three. */
export function decodeManifestList(bytes: Uint8Array): AvroFile<ManifestFile> {
  const { records, header } = decodeAvro<Record<string, unknown>>(bytes);
  const complete = (stored: Record<string, unknown>): ManifestFile => {
    const counts = ['added', 'existing', 'deleted'].map((kind) => {
      const count = stored[`${kind}_files_count`] ?? stored[`${kind}_data_files_count`];
      if (typeof count !== 'number') throw new Error('it does not count the files of its manifests');
      return [`${kind}_files_count`, count];
    });
    return {
      content: CONTENT.data,
      sequence_number: 0,
      min_sequence_number: 0,
      ...stored,
      ...Object.fromEntries(counts),
    };
  };
  return { records: records.map(complete), header };
}

/** The counts of a snapshot's summary. */
export function countsOf(manifests: readonly ManifestFile[], snapshotId: Long): Record<string, string> {
  const sum = (content: number, count: (manifest: ManifestFile) => number): string =>
    String(manifests.reduce((total, each) => total + (each.content === content ? count(each) : 0), 0));
  const inThis = (content: number, name: `${'added' | 'deleted'}_${'files' | 'rows'}_count`): string =>
    sum(content, (manifest) => (manifest.added_snapshot_id === snapshotId ? manifest[name] : 0));
  const liveRows = (manifest: ManifestFile): number =>
    manifest.added_rows_count + manifest.existing_rows_count;
  const changed = {
    'added-data-files': inThis(CONTENT.data, 'added_files_count'),
    'added-records': inThis(CONTENT.data, 'added_rows_count'),
    'deleted-data-files': inThis(CONTENT.data, 'deleted_files_count'),
    'deleted-records': inThis(CONTENT.data, 'deleted_rows_count'),
    'added-delete-files': inThis(CONTENT.deletes, 'added_files_count'),
    'removed-delete-files': inThis(CONTENT.deletes, 'deleted_files_count'),
  };
  return {
    ...Object.fromEntries(Object.entries(changed).filter(([, count]) => count !== '0')),
    'total-data-files': sum(CONTENT.data, liveFileCount),
    'total-records': sum(CONTENT.data, liveRows),
    'total-delete-files': sum(CONTENT.deletes, liveFileCount),
    'total-position-deletes': sum(CONTENT.deletes, liveRows),
    'total-equality-deletes': '0',
  };
}
