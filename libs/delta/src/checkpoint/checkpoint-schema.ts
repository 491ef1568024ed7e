/** The columns of the checkpoints that Weir writes. */
import {
  type ColumnType,
  type Field,
  parseColumnType,
  parsePartitionValue,
  parseValue,
  type Value,
} from '@weir/columns';
import { type FileStats, parseStats } from '@weir/table';
import type { Action, AddFile, Metadata } from '../actions.ts';
import { booleanProperty } from '../properties.ts';
import { fileLayout } from '../schema/column-mapping.ts';

const TEXT_MAP = 'map<string, string>';
const VECTOR_AND_ROW_IDS = `
  deletionVector: struct<storageType: string, pathOrInlineDv: string, offset: int, sizeInBytes: int, cardinality: long>,
  baseRowId: long, defaultRowCommitVersion: long`;

const ACTION_TYPES = {
  txn: 'appId: string, version: long, lastUpdated: long',
  add: `path: string, partitionValues: ${TEXT_MAP}, size: long, modificationTime: long, dataChange: boolean,
    stats: string, tags: ${TEXT_MAP}, ${VECTOR_AND_ROW_IDS}, clusteringProvider: string`,
  remove: `path: string, deletionTimestamp: long, dataChange: boolean, extendedFileMetadata: boolean,
    partitionValues: ${TEXT_MAP}, size: long, ${VECTOR_AND_ROW_IDS}`,
  metaData: `id: string, name: string, description: string, format: struct<provider: string, options: ${TEXT_MAP}>,
    schemaString: string, partitionColumns: array<string>, createdTime: long, configuration: ${TEXT_MAP}`,
  protocol:
    'minReaderVersion: int, minWriterVersion: int, readerFeatures: array<string>, writerFeatures: array<string>',
  domainMetadata: 'domain: string, configuration: string, removed: boolean',
} satisfies Partial<Record<keyof Action, string>>;

export function checkpointFields(moreAddFields: readonly Field[]): Field[] {
  return Object.entries(ACTION_TYPES).map(([name, members]) => {
    const type = parseColumnType(`struct<${members}>`);
    if (name !== 'add' || type.kind !== 'struct') return { name, type, nullable: true };
    return { name, type: { ...type, fields: [...type.fields, ...moreAddFields] }, nullable: true };
  });
}

/** An action, or a part of one, as a column's value. An array stands for a struct that is a value already. */
export function columnValue(type: ColumnType, json: unknown): Value {
  if (json === undefined || json === null) return null;
  if (type.kind === 'long') return BigInt(json as number | bigint);
  if (type.kind === 'map') return Object.entries(json) as Value;
  if (type.kind !== 'struct' || Array.isArray(json)) return json as Value;
  return type.fields.map((field) => columnValue(field.type, (json as Record<string, unknown>)[field.name]));
}

// The typed copies of statistics and partition values that some tables want in their checkpoints.

/** How a table's checkpoints hold an add. */
export interface AddLayout {
  readonly moreFields: readonly Field[];
  rowOf(add: AddFile): object;
}

const UNBOUNDED_KINDS = new Set(['array', 'map', 'binary', 'boolean']);
const LONG = { kind: 'long' } as const;

export function addLayout(metadata: Metadata): AddLayout {
  const keepsJson = booleanProperty(metadata, 'delta.checkpoint.writeStatsAsJson') ?? true;
  if (keepsJson && !booleanProperty(metadata, 'delta.checkpoint.writeStatsAsStruct')) {
    return { moreFields: [], rowOf: (add: AddFile): object => add };
  }
  const { fields, partitionColumns, statsColumns } = fileLayout(metadata);
  const indexed = new Set(statsColumns.map((path) => JSON.stringify(path)));
  const partitions = partitionColumns.map((name) =>
    optional(name, fields.find((field) => field.name === name)!.type),
  );
  const bounded = mapLeaves(fields, [], (path, type) =>
    indexed.has(JSON.stringify(path)) && !UNBOUNDED_KINDS.has(type.kind) ? type : undefined,
  );
  const counted = mapLeaves(fields, [], (path) => (indexed.has(JSON.stringify(path)) ? LONG : undefined));

  const statsFields = [
    optional('numRecords', LONG),
    ...structOf('minValues', bounded),
    ...structOf('maxValues', bounded),
    ...structOf('nullCount', counted),
    optional('tightBounds', { kind: 'boolean' }),
  ];
  return {
    moreFields: [...structOf('partitionValues_parsed', partitions), ...structOf('stats_parsed', statsFields)],
    rowOf: (add: AddFile): object => {
      const stats = parseStats(add);
      return {
        ...add,
        stats: keepsJson ? add.stats : undefined,
        stats_parsed: stats && statsValue(stats, statsFields, []),
        partitionValues_parsed: partitions.map(({ name, type }) =>
          parsePartitionValue(type, add.partitionValues[name] || null),
        ),
      };
    },
  };
}

function statsValue(stats: FileStats, fields: readonly Field[], parent: readonly string[]): Value[] {
  return fields.map(({ name, type }) => {
    const path = [...parent, name];
    if (type.kind === 'struct') return statsValue(stats, type.fields, path);
    const { min, max, nullCount } = stats.column(path.slice(1));
    const { numRecords, tightBounds } = stats;
    const text = { numRecords, minValues: min, maxValues: max, nullCount, tightBounds }[path[0]!];
    return text === undefined ? null : (parseValue(type, String(text)) ?? null);
  });
}

/** The fields with each leaf given a new type or dropped, and without the structs that this leaves empty. */
function mapLeaves(
  fields: readonly Field[],
  parent: readonly string[],
  typeOf: (path: readonly string[], type: Field['type']) => Field['type'] | undefined,
): Field[] {
  return fields.flatMap(({ name, type }) => {
    if (type.kind === 'struct') return structOf(name, mapLeaves(type.fields, [...parent, name], typeOf));
    const leafType = typeOf([...parent, name], type);
    return leafType ? [optional(name, leafType)] : [];
  });
}

function structOf(name: string, fields: readonly Field[]): Field[] {
  return fields.length === 0 ? [] : [optional(name, { kind: 'struct', fields })];
}

function optional(name: string, type: Field['type']): Field {
  return { name, type, nullable: true };
}
