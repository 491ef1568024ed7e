/** The properties that Weir sets on an Iceberg table and its snapshots, to tell its own commits from other engines'. */
import assert from 'node:assert';
import { createHash } from 'node:crypto';
import { columnMappingMode, LogSnapshot } from '@weir/delta';
import {
  ambiguousField,
  currentSchema,
  currentSnapshot,
  defaultSpec,
  describeFields,
  fieldIdsOf,
  type IcebergSchema,
  type IcebergSnapshot,
  type PartitionSpec,
  type Properties,
  type TableMetadata,
} from '@weir/iceberg';
import { WeirError } from '@weir/runtime';
import type { Snapshot } from '@weir/table';
import { START_AGAIN } from './folder.ts';
import type { Layout } from './layout.ts';

const DELTA_VERSION = 'weir.delta-version';
const DELTA_TABLE_ID = 'weir.delta-table-id';
const COLUMN_MAPPING = 'weir.column-mapping';
const LAYOUT_DIGEST = 'weir.layout-digest';

export const FIXED_PROPERTIES: Properties = {
  'weir.read-only': 'true',
  comment: 'Read-only: Weir publishes this table from a Delta log.',
  // Iceberg's maintenance must not delete files that the Delta table shares.
  'gc.enabled': 'false',
  // Bounds enclose the data but need not occur in it. Under any other mode, Spark answers MAX from them.
  'write.metadata.metrics.default': 'counts',
};

/** Those that `base` lacks. */
export function changedProperties(
  base: TableMetadata,
  layout: Layout,
  { metadata }: LogSnapshot,
): Properties {
  const wanted = {
    ...FIXED_PROPERTIES,
    'schema.name-mapping.default': JSON.stringify(layout.nameMapping),
    [DELTA_TABLE_ID]: metadata.id,
    [COLUMN_MAPPING]: columnMappingMode(metadata),
    [LAYOUT_DIGEST]: digestOf(layout.schema, layout.spec),
  };
  return Object.fromEntries(
    Object.entries(wanted).filter(([name, value]) => base.properties[name] !== value),
  );
}

export function versionSummary(deltaVersion: number): Properties {
  return { [DELTA_VERSION]: String(deltaVersion) };
}

/** Undefined for another engine's snapshot. */
export function deltaVersionOf(snapshot: IcebergSnapshot | undefined): number | undefined {
  const text = snapshot?.summary[DELTA_VERSION];
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined;
}

/** The current snapshot, or behind another engine's commits the newest that is Weir's. */
export function lastPublished(metadata: TableMetadata): IcebergSnapshot | undefined {
  const own = metadata.snapshots.filter((snapshot) => deltaVersionOf(snapshot) !== undefined);
  const current = currentSnapshot(metadata);
  if (!current || own.includes(current)) return current;
  return own.sort((a, b) => a['sequence-number'] - b['sequence-number']).at(-1);
}

/** False once another Delta table stands at the location, whose versions mean something else. */
export function isOfTable(base: TableMetadata, { metadata }: LogSnapshot): boolean {
  return base.properties[DELTA_TABLE_ID] === metadata.id;
}

/** Whether the manifests of `base` stay valid under a layout, which they do if it only adds columns. */
export function keepsManifests(base: TableMetadata, layout: Layout, { metadata }: LogSnapshot): boolean {
  const wanted = new Set(describeFields(layout.schema.fields));
  return (
    base.properties[COLUMN_MAPPING] === columnMappingMode(metadata) &&
    base['default-spec-id'] === layout.spec['spec-id'] &&
    describeFields(currentSchema(base)?.fields ?? []).every((field) => wanted.has(field))
  );
}

/**
 * Whether the snapshots of `base` can still be read under a layout. A table has one name mapping, so once a field
 * id has left it, readers of an older snapshot would fail or take that field's values for null.
 */
export function readsHistory(base: TableMetadata, layout: Layout): boolean {
  const before = currentSchema(base)?.fields ?? [];
  const ids = new Set(fieldIdsOf(layout.schema.fields));
  return !ambiguousField(before) && fieldIdsOf(before).every((id) => ids.has(id));
}

/** Publishing on top of another engine's change would show rows that Delta lacks, or silently undo it. */
export function foreignChange(metadata: TableMetadata, name: string): WeirError | undefined {
  const stop = (what: string, hint: string): WeirError =>
    new WeirError(
      'stop',
      'iceberg_foreign_commit',
      `Another engine ${what} the read-only Iceberg table ${name}`,
      {
        hint: `The Delta table is unharmed. ${hint}`,
      },
    );
  const current = currentSnapshot(metadata);
  if (metadata['format-version'] !== 2) return stop('set the format version of', START_AGAIN);
  if (!current) return undefined;
  const last = lastPublished(metadata);
  if (last !== current) {
    const rollBack = last ? `Roll the Iceberg table back to snapshot ${last['snapshot-id']} to resume. ` : '';
    return stop(`committed snapshot ${current['snapshot-id']} to`, rollBack + START_AGAIN);
  }
  if (metadata.properties[LAYOUT_DIGEST] === digestOf(currentSchema(metadata), defaultSpec(metadata)))
    return undefined;
  return stop('changed the columns or partitioning of', START_AGAIN);
}

function digestOf(schema: IcebergSchema | undefined, spec: PartitionSpec | undefined): string {
  const partitioning = spec?.fields.map((field) => [field['source-id'], field.transform]);
  const text = JSON.stringify([describeFields(schema?.fields ?? []), partitioning]);
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

/** Only a Delta table is mirrored to Iceberg. */
export function deltaSnapshot(snapshot: Snapshot): LogSnapshot {
  assert(snapshot instanceof LogSnapshot, 'the snapshot is not of a Delta table');
  return snapshot;
}
