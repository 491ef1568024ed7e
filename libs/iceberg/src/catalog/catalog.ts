import type { Long } from '../format/avro.ts';
import {
  currentSnapshot,
  type IcebergSnapshot,
  NO_PARTITION_ID,
  type TableLayout,
  type TableMetadata,
  tableMetadata,
} from '../format/metadata.ts';
import { ambiguousField } from '../format/schema.ts';

export type Properties = Readonly<Record<string, string>>;

/** One atomic change to an Iceberg table. */
export interface Update {
  readonly layout: TableLayout;
  /** Those to set. */
  readonly properties: Properties;
  readonly unset?: readonly string[] | undefined;
  /** Set to raise it. */
  readonly formatVersion?: number | undefined;
  /** It becomes the current one. */
  readonly snapshot: IcebergSnapshot | undefined;
  readonly expired: readonly Long[];
}

/** Where one table's current metadata is decided. After a transient error, a change may have landed or may yet. */
export interface Catalog {
  /** For messages. It holds no credential. */
  readonly name: string;
  /** Whether `create` makes a table that others can see, with field ids of the catalog's choosing. */
  readonly isService: boolean;
  /** The same object for as long as the table is unchanged. */
  load(): Promise<TableMetadata | undefined>;
  /** The table to make the first commit on. Undefined if another process was first. */
  create(layout: TableLayout, properties: Properties): Promise<TableMetadata | undefined>;
  /**
   * Lands only if `mayAccept` holds, and gives the table as it then is. `conflict` is no proof that it has not landed:
   * the request may have been sent twice.
   */
  commit(base: TableMetadata, update: Update): Promise<TableMetadata | 'conflict'>;
  /** Whether a commit that was made for `base` could still land on the table as it is `now`. */
  mayAccept(base: TableMetadata, now: TableMetadata): boolean;
  /** Finishes what a process that died after its commit left undone. */
  repair(): Promise<void>;
}

/** What a catalog service checks of a commit. No requirement covers properties. */
export function requirementsOf(base: TableMetadata): object[] {
  return [
    { type: 'assert-table-uuid', uuid: base['table-uuid'] },
    {
      type: 'assert-ref-snapshot-id',
      ref: 'main',
      'snapshot-id': currentSnapshot(base)?.['snapshot-id'] ?? null,
    },
    { type: 'assert-current-schema-id', 'current-schema-id': base['current-schema-id'] },
    { type: 'assert-last-assigned-field-id', 'last-assigned-field-id': base['last-column-id'] },
    { type: 'assert-default-spec-id', 'default-spec-id': base['default-spec-id'] },
    { type: 'assert-last-assigned-partition-id', 'last-assigned-partition-id': base['last-partition-id'] },
  ];
}

export function newMetadata(
  layout: TableLayout,
  properties: Properties,
  origin: { readonly uuid: string; readonly location: string; readonly nowMs: number },
): TableMetadata {
  return tableMetadata.parse({
    'format-version': 2,
    'table-uuid': origin.uuid,
    location: origin.location,
    'last-updated-ms': Math.floor(origin.nowMs),
    'last-column-id': layout.lastColumnId,
    schemas: [layout.schema],
    'current-schema-id': layout.schema['schema-id'],
    'partition-specs': [layout.spec],
    'default-spec-id': layout.spec['spec-id'],
    'last-partition-id': NO_PARTITION_ID + layout.spec.fields.length,
    'sort-orders': [{ 'order-id': 0, fields: [] }],
    properties,
  });
}

/** What a catalog service would make of the update. */
export function applyUpdate(base: TableMetadata, update: Update, nowMs: number): TableMetadata {
  const { schema, spec, lastColumnId } = update.layout;
  const { snapshot, unset = [] } = update;
  const expired = new Set(update.expired);
  const isKept = (each: { 'snapshot-id': Long }): boolean => !expired.has(each['snapshot-id']);
  const including = <T>(items: T[], item: T, id: keyof T): T[] =>
    items.some((each) => each[id] === item[id]) ? items : [...items, item];
  const metadata = {
    ...base,
    'format-version': update.formatVersion ?? base['format-version'],
    'last-updated-ms': Math.max(Math.floor(nowMs), base['last-updated-ms'], snapshot?.['timestamp-ms'] ?? 0),
    'last-column-id': lastColumnId,
    // Readers refuse the whole table for one such schema, though no snapshot uses it any more.
    schemas: including(base.schemas, schema, 'schema-id').filter(({ fields }) => !ambiguousField(fields)),
    'current-schema-id': schema['schema-id'],
    'partition-specs': including(base['partition-specs'], spec, 'spec-id'),
    'default-spec-id': spec['spec-id'],
    'last-partition-id': Math.max(
      base['last-partition-id'],
      ...spec.fields.map((field) => field['field-id']),
    ),
    properties: Object.fromEntries(
      Object.entries({ ...base.properties, ...update.properties }).filter(([name]) => !unset.includes(name)),
    ),
    snapshots: base.snapshots.filter(isKept),
    statistics: base.statistics?.filter(isKept),
    'partition-statistics': base['partition-statistics']?.filter(isKept),
    // A log with a gap would send a query for a time within the gap to the wrong snapshot.
    'snapshot-log': base['snapshot-log'].slice(
      base['snapshot-log'].findLastIndex((each) => !isKept(each)) + 1,
    ),
  };
  if (!snapshot) return metadata;
  const { 'snapshot-id': id, 'timestamp-ms': timestampMs, 'first-row-id': firstRowId } = snapshot;
  return {
    ...metadata,
    'last-sequence-number': snapshot['sequence-number'],
    'current-snapshot-id': id,
    ...(typeof firstRowId === 'number' && { 'next-row-id': firstRowId + snapshot['added-rows']! }),
    snapshots: [...metadata.snapshots, snapshot],
    refs: { ...base.refs, main: { ...base.refs.main, 'snapshot-id': id, type: 'branch' } },
    'snapshot-log': [...metadata['snapshot-log'], { 'snapshot-id': id, 'timestamp-ms': timestampMs }],
  };
}
