/** An Iceberg table's schema, spec and properties as a `Definition`, and Iceberg as a `TableFormat`. */
import {
  type Column,
  columnFromValues,
  createBuilder,
  type Field,
  type FieldPath,
  isNullAt,
  isSameName,
  type StructColumn,
  valueAt,
} from '@weir/columns';
import { formatPartitionTerm } from '@weir/config';
import type { Ledger } from '@weir/ledger';
import { FIELD_ID, type FieldLookup, type FileLayout } from '@weir/parquet';
import { mapLimited } from '@weir/runtime';
import {
  type DataFile,
  type Definition,
  DRAFT_VERSION,
  type NewSchema,
  type RowRule,
  type Snapshot,
  type TableFormat,
  type TablePartition,
} from '@weir/table';
import type { Properties } from './catalog/catalog.ts';
import { inlineVector, readVector, STORAGE } from './format/delete-files.ts';
import type { ManifestFile } from './format/manifests.ts';
import type { IcebergField } from './format/metadata.ts';
import { bindTerm, type PartitionTerm } from './format/partitions.ts';
import {
  caseTwins,
  childrenOf,
  columnsAlong,
  describeFields,
  fieldsOf,
  idOf,
  type Leaf,
  leavesOf,
  unsupported,
} from './format/schema.ts';
import {
  badProperty,
  copiesOnWrite,
  integerProperty,
  MAX_SNAPSHOT_AGE,
  METRICS_OF_COLUMN,
  metricsMode,
  STORED,
} from './properties.ts';
import {
  FORMAT_NAME,
  newShape,
  notesOf,
  promotes,
  rewound,
  type Shape,
  withFields,
  withoutIds,
  withProperties,
  withSchema,
} from './redefine.ts';

const NAME_MAPPING = 'schema.name-mapping.default';
const DEFAULT_RETENTION_MS = 5 * 86_400_000;
const VECTORS_AT_ONCE = 8;

/** Format version 3 keeps these through a rewrite. */
const ROW_LINEAGE: readonly Field[] = [
  { name: '_row_id', type: { kind: 'long' }, nullable: true, metadata: { [FIELD_ID]: 2147483540 } },
  {
    name: '_last_updated_sequence_number',
    type: { kind: 'long' },
    nullable: true,
    metadata: { [FIELD_ID]: 2147483539 },
  },
];

/** A file that was listed from a snapshot. */
export interface ListedFile extends DataFile {
  /** Exactly as its manifest spells it, which a delete must repeat. */
  readonly uri: string;
  readonly manifest: ManifestFile;
  readonly sequenceNumber: number;
  readonly firstRowId: number | undefined;
}

export const iceberg: TableFormat = {
  name: FORMAT_NAME,
  propertyNames: { fileRetention: MAX_SNAPSHOT_AGE },
  logFolder: 'metadata',
  fileNames: /\.(parquet|avro|puffin)$/,
  marksRestores: true,
  promotes,
  draft: (table) => new Draft(newShape(table)),
  revive: (plain) => new IcebergDefinition(plain as Shape),
  asNewField: withoutIds,
  pathOf: ({ storageType, pathOrInlineDv }) => (storageType === STORAGE.inline ? undefined : pathOrInlineDv),
  readVectors: (reader, files) =>
    mapLimited(files, VECTORS_AT_ONCE, (file) => readVector(reader, file.deletionVector!)),
  inlineVector,
  withRowIds,
};

export class IcebergDefinition implements Definition {
  readonly format: TableFormat = iceberg;
  readonly id: string;
  readonly fields: readonly Field[];
  readonly properties: Properties;
  readonly matching = 'id';
  readonly statsPaths: undefined;
  readonly hasVoidColumns = false;
  readonly rowRules: readonly RowRule[] = [];
  readonly isAppendOnly = false;
  readonly hasChangeFeed = false;
  /** An update may give a row a new id. */
  readonly keepsRowIds = false;
  private knownLayout: (FileLayout & { readonly derivedPartitions: readonly TablePartition[] }) | undefined;
  private knownIdentity: string | undefined;

  constructor(readonly shape: Shape) {
    const { [STORED.columns]: _, ...properties } = shape.properties;
    this.id = shape.id;
    this.fields = fieldsOf(shape.columns, notesOf(shape.properties));
    this.properties = properties;
  }

  get partitionColumns(): string[] {
    const { terms, columns, unevenIds } = this.shape;
    const even = terms.filter(({ sourceId }) => !unevenIds.includes(sourceId));
    return even
      .map((term) => bindTerm(term, columns))
      .flatMap(({ isColumn, name }) => (isColumn ? name : []));
  }

  get partitionBy(): string[] {
    return this.shape.terms.map(({ sourceId, transform }) =>
      formatPartitionTerm({ column: this.pathOf(sourceId)?.join('.') ?? `${sourceId}`, transform }),
    );
  }

  get derivedPartitions(): readonly TablePartition[] {
    return this.layout.derivedPartitions;
  }

  get partitionSources(): FieldPath[] {
    const { terms, specFields } = this.shape;
    return [...terms, ...specFields]
      .map(({ sourceId }) => this.pathOf(sourceId))
      .filter((path) => path !== undefined);
  }

  get protocol(): object {
    return { formatVersion: this.shape.formatVersion };
  }

  get protocolText(): string {
    return `Iceberg format version ${this.shape.formatVersion}`;
  }

  get layout(): NonNullable<IcebergDefinition['knownLayout']> {
    if (this.knownLayout) return this.knownLayout;
    const derivedPartitions = this.shape.terms.map((term) => partitionOf(term, this.shape.columns));
    const bounded = leavesOf(this.fields).filter((leaf, position) =>
      /^(truncate|full)/.test(this.metricsMode(leaf, position)),
    );
    this.knownLayout = {
      fields: this.fields,
      partitionColumns: derivedPartitions.map(({ name }) => name),
      derivedPartitions,
      statsColumns: bounded.map(({ path }) => path),
      hasExactStats: true,
    };
    return this.knownLayout;
  }

  metricsMode({ path }: Leaf, position: number = 0): string {
    return metricsMode(this.properties, path.join('.'), position);
  }

  /** A file without ids goes by the table's name mapping, if it has one. */
  get lookup(): FieldLookup {
    const mapped = this.mappedNames();
    return (field) => ({ id: idOf(field), names: mapped ? (mapped.get(idOf(field)) ?? []) : [field.name] });
  }

  storedName({ name }: Field): string {
    return name;
  }

  get highestColumnId(): number {
    return this.shape.lastColumnId;
  }

  get usesDeletionVectors(): boolean {
    return !copiesOnWrite(this.properties);
  }

  get assignsRowIds(): boolean {
    return this.shape.formatVersion >= 3;
  }

  get rowIdFields(): readonly Field[] {
    return this.assignsRowIds ? ROW_LINEAGE : [];
  }

  get statedFileRetentionMs(): number | undefined {
    return integerProperty(this.properties, MAX_SNAPSHOT_AGE, 0);
  }

  get fileRetentionMs(): number {
    return this.statedFileRetentionMs ?? DEFAULT_RETENTION_MS;
  }

  get logRetentionMs(): number {
    return this.fileRetentionMs;
  }

  assertWritable(): void {
    if (this.properties['weir.read-only'] === 'true')
      throw unsupported('a Delta table behind it', 'Write to the Delta table.');
    if (this.properties['encryption.key-id'] !== undefined) throw unsupported('encryption');
    const reserved = this.fields.find(({ name }) =>
      this.rowIdFields.some((hidden) => isSameName(hidden.name, name)),
    );
    if (reserved)
      throw unsupported(
        `format version 3 and a column called ${reserved.name}`,
        'Give that field a column of another name, with a `from`.',
      );
    const twins = caseTwins(this.shape.columns);
    if (twins) throw unsupported(`columns that differ only in letter case (${twins.join(' and ')})`);
    for (const term of this.shape.terms) bindTerm(term, this.shape.columns);
  }

  equals(other: Definition): boolean {
    return other instanceof IcebergDefinition && (other === this || other.identity === this.identity);
  }

  toJSON(): Shape {
    return this.shape;
  }

  withFields(fields: readonly Field[]): Definition {
    return new IcebergDefinition(withFields(this.shape, fields));
  }

  withSchema(schema: NewSchema): Definition {
    const after = withSchema(this.shape, schema);
    return new IcebergDefinition({ ...after, properties: this.followingColumns(after) });
  }

  withProperties(changes: Readonly<Record<string, string | undefined>>): Definition {
    return new IcebergDefinition(withProperties(this.shape, changes));
  }

  rewoundTo(then: IcebergDefinition): Definition {
    return new IcebergDefinition(rewound(this.shape, then.shape));
  }

  private get identity(): string {
    const { formatVersion, columns, lastColumnId, terms, unevenIds, properties } = this.shape;
    const sorted = Object.entries(properties).sort(([a], [b]) => (a < b ? -1 : 1));
    this.knownIdentity ??= JSON.stringify([
      formatVersion,
      describeFields(columns),
      lastColumnId,
      terms,
      unevenIds,
      sorted,
    ]);
    return this.knownIdentity;
  }

  private pathOf(id: number): string[] | undefined {
    return columnsAlong(this.shape.columns, id)?.map(({ name }) => name);
  }

  /** Other engines refuse a table whose metrics settings name a column that it lacks. */
  private followingColumns({ columns, properties }: Shape): Properties {
    const followed = Object.entries(properties).flatMap(([name, mode]) => {
      const leaf =
        name.startsWith(METRICS_OF_COLUMN) &&
        leavesOf(this.fields).find(({ path }) => METRICS_OF_COLUMN + path.join('.') === name);
      if (!leaf) return [[name, mode]];
      const now = leavesOf(fieldsOf(columns, {}));
      const same =
        now.find(({ id }) => id === leaf.id) ??
        now.find(({ path }) => path.join('.') === leaf.path.join('.'));
      return same ? [[METRICS_OF_COLUMN + same.path.join('.'), mode]] : [];
    });
    return Object.fromEntries(followed);
  }

  private mappedNames(): Map<number | undefined, readonly string[]> | undefined {
    interface Mapped {
      readonly 'field-id'?: number;
      readonly names: readonly string[];
      readonly fields?: readonly Mapped[];
    }
    const flat = (list: readonly Mapped[]): Mapped[] =>
      list.flatMap((each) => [each, ...flat(each.fields ?? [])]);
    const text = this.properties[NAME_MAPPING];
    try {
      return text === undefined
        ? text
        : new Map(flat(JSON.parse(text)).map((each) => [each['field-id'], each.names]));
    } catch {
      throw badProperty(this.properties, NAME_MAPPING, 'a JSON list of field ids and names');
    }
  }
}

class Draft extends IcebergDefinition implements Snapshot {
  readonly version: number = DRAFT_VERSION;
  readonly txns: Ledger = new Map();
  readonly foreignRestoreVersion: undefined;

  async *liveFiles(): AsyncIterable<never> {}

  async *retainedFiles(): AsyncIterable<never> {}
}

function partitionOf(term: PartitionTerm, columns: readonly IcebergField[]): TablePartition {
  const { name, source, type, unit, apply, format } = bindTerm(term, columns);
  const [top, ...inner] = source.map((column, depth) =>
    (depth === 0 ? columns : childrenOf(source[depth - 1]!.type)).indexOf(column),
  );
  return {
    name,
    id: `${term.transform} ${term.sourceId}`,
    source: fieldsOf(source.slice(-1), {})[0]!,
    unit,
    textOf: (value) => (value === null ? null : format(value)),
    valuesOf: (all) => {
      const column = inner.reduce((outer, index) => (outer as StructColumn).children[index]!, all[top!]!);
      if (term.transform === 'identity') return column;
      const builder = createBuilder(type);
      for (let row = 0; row < column.length; row++)
        builder.appendValue(isNullAt(column, row) ? null : apply(valueAt(column, row)));
      return builder.finish();
    },
  };
}

/** A file that no version 3 snapshot has listed yet has no ids, and its rows get theirs with their new file. */
function withRowIds(stored: Column, index: number, file: DataFile, position: number): Column {
  const { firstRowId, sequenceNumber } = file as Partial<ListedFile>;
  if (stored.nullCount === 0 || firstRowId === undefined) return stored;
  const inherited = (row: number): bigint =>
    BigInt(index === 0 ? firstRowId + position + row : sequenceNumber!);
  return columnFromValues(
    stored.type,
    Array.from({ length: stored.length }, (_, row) => valueAt(stored, row) ?? inherited(row)),
  );
}
