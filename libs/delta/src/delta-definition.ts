/** Delta's protocol and metadata, as a `Definition`, and Delta as a `TableFormat`. */
import { isDeepStrictEqual } from 'node:util';
import type { Field, FieldPath } from '@weir/columns';
import type { Ledger } from '@weir/ledger';
import type { FieldLookup, FileLayout } from '@weir/parquet';
import {
  type Definition,
  DRAFT_VERSION,
  type FieldMatching,
  type NewSchema,
  type PlainDefinition,
  type RowRule,
  type Snapshot,
  type TableFormat,
} from '@weir/table';
import type { Metadata, Protocol } from './actions.ts';
import {
  DeletionVectorFile,
  deletionVectorPath,
  inlineDeletionVector,
  readVectors,
} from './deletion-vector.ts';
import { assertWritable, featuresOf, rowRules } from './features.ts';
import {
  booleanProperty,
  type ColumnMappingMode,
  columnMappingMode,
  DAY_MS,
  deletedFileRetentionMs,
  durationPropertyMs,
  statsColumnPaths,
} from './properties.ts';
import {
  fieldLookup,
  fileLayout,
  highestColumnId,
  physicalName,
  withoutColumnId,
} from './schema/column-mapping.ts';
import {
  newTable,
  type Redefinition,
  rewoundMetadata,
  withFields,
  withProperties,
  withSchema,
} from './schema/redefine.ts';
import { ROW_ID_PROPERTIES, rowTrackingFields, withRowTrackingDefaults } from './schema/row-tracking.ts';
import { parseSchema } from './schema/schema-json.ts';

const MATCHING: Record<ColumnMappingMode, FieldMatching> = { none: 'name', name: 'physical-name', id: 'id' };

/** So that definitions with the same metadata share one parsed schema. */
const fieldsByMetadata = new WeakMap<Metadata, readonly Field[]>();

interface PlainDelta extends PlainDefinition {
  readonly protocol: Protocol;
  readonly metadata: Metadata;
}

export const delta: TableFormat = {
  name: 'Delta',
  propertyNames: {
    appendOnly: 'delta.appendOnly',
    changeFeed: 'delta.enableChangeDataFeed',
    rowIds: 'delta.enableRowTracking',
    rowIdColumns: ROW_ID_PROPERTIES.join(' and '),
    fileRetention: 'delta.deletedFileRetentionDuration',
    ledgerRetention: 'delta.setTransactionRetentionDuration',
    statsColumns: 'delta.dataSkippingStatsColumns',
  },
  logFolder: '_delta_log',
  fileNames: /\.parquet$|^deletion_vector_[^/]*\.bin$/,
  marksRestores: false,
  promotes: () => false,
  draft: (table) => new Draft(newTable(table)),
  revive: (plain) => new DeltaDefinition(plain as PlainDelta),
  asNewField: withoutColumnId,
  pathOf: deletionVectorPath,
  readVectors,
  inlineVector: inlineDeletionVector,
  newVectorFile: (id) => new DeletionVectorFile(id),
  withRowIds: withRowTrackingDefaults,
};

export class DeltaDefinition implements Definition {
  readonly format: TableFormat = delta;
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly id: string;
  readonly fields: readonly Field[];
  readonly partitionColumns: readonly string[];
  readonly derivedPartitions: undefined;
  readonly properties: Metadata['configuration'];

  constructor({ protocol, metadata }: Omit<PlainDelta, 'format'>) {
    this.protocol = protocol;
    this.metadata = metadata;
    this.id = metadata.id;
    this.fields = fieldsByMetadata.get(metadata) ?? parseSchema(metadata.schemaString);
    fieldsByMetadata.set(metadata, this.fields);
    this.partitionColumns = metadata.partitionColumns;
    this.properties = metadata.configuration;
  }

  get protocolText(): string {
    const { minReaderVersion, minWriterVersion, writerFeatures = [] } = this.protocol;
    const features = writerFeatures.length > 0 ? ` (${writerFeatures.join(', ')})` : '';
    return `reader ${minReaderVersion}, writer ${minWriterVersion}${features}`;
  }

  get partitionBy(): readonly string[] {
    return this.partitionColumns;
  }

  get partitionSources(): FieldPath[] {
    return this.partitionColumns.map((name) => [name]);
  }

  get lookup(): FieldLookup {
    return fieldLookup(this.metadata);
  }

  get layout(): FileLayout {
    return fileLayout(this.metadata);
  }

  get matching(): FieldMatching {
    return MATCHING[columnMappingMode(this.metadata)];
  }

  storedName(field: Field): string {
    return physicalName(this.metadata, field);
  }

  get statsPaths(): string[][] | undefined {
    return statsColumnPaths(this.metadata);
  }

  get highestColumnId(): number {
    return highestColumnId(this.metadata);
  }

  get hasVoidColumns(): boolean {
    return /"type"\s*:\s*"void"/.test(this.metadata.schemaString);
  }

  get rowRules(): RowRule[] {
    return rowRules(this);
  }

  get isAppendOnly(): boolean {
    return booleanProperty(this.metadata, delta.propertyNames.appendOnly!) === true;
  }

  get hasChangeFeed(): boolean {
    return booleanProperty(this.metadata, delta.propertyNames.changeFeed!) === true;
  }

  get usesDeletionVectors(): boolean {
    const isEnabled = booleanProperty(this.metadata, 'delta.enableDeletionVectors') === true;
    return isEnabled && featuresOf(this.protocol).includes('deletionVectors');
  }

  get assignsRowIds(): boolean {
    return featuresOf(this.protocol).includes('rowTracking');
  }

  get keepsRowIds(): boolean {
    return booleanProperty(this.metadata, delta.propertyNames.rowIds!) === true;
  }

  get rowIdFields(): Field[] {
    return rowTrackingFields(this.metadata);
  }

  get fileRetentionMs(): number {
    return deletedFileRetentionMs(this.metadata);
  }

  get statedFileRetentionMs(): number | undefined {
    return durationPropertyMs(this.metadata, delta.propertyNames.fileRetention);
  }

  get logRetentionMs(): number {
    return durationPropertyMs(this.metadata, 'delta.logRetentionDuration') ?? 30 * DAY_MS;
  }

  assertWritable(): void {
    assertWritable(this);
  }

  equals(other: Definition): boolean {
    return (
      other instanceof DeltaDefinition &&
      isSame(this.metadata, other.metadata) &&
      isSame(this.protocol, other.protocol)
    );
  }

  toJSON(): PlainDelta {
    return { format: delta.name, protocol: this.protocol, metadata: this.metadata };
  }

  withFields(fields: readonly Field[]): Definition {
    return this.with(withFields(this, fields));
  }

  withSchema(schema: NewSchema): Definition {
    return this.with(withSchema(this, schema));
  }

  withProperties(changes: Readonly<Record<string, string | undefined>>): Definition {
    return this.with(withProperties(this, changes));
  }

  rewoundTo(then: DeltaDefinition): Definition {
    return this.with({ metadata: rewoundMetadata(this.metadata, then.metadata) });
  }

  private with({ protocol = this.protocol, metadata }: Redefinition): Definition {
    return new DeltaDefinition({ protocol, metadata });
  }
}

class Draft extends DeltaDefinition implements Snapshot {
  readonly version: number = DRAFT_VERSION;
  readonly txns: Ledger = new Map();
  readonly foreignRestoreVersion: undefined;

  async *liveFiles(): AsyncIterable<never> {}

  async *retainedFiles(): AsyncIterable<never> {}
}

/** Equal as JSON, where a field that is undefined is absent. */
export function isSame(a: object, b: object): boolean {
  return a === b || isDeepStrictEqual(JSON.parse(JSON.stringify(a)), JSON.parse(JSON.stringify(b)));
}
