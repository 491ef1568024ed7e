/** The typed copies of statistics and partition values that some tables want in their checkpoints. */
import { type Field, parsePartitionValue, parseValue, type Value } from '@weir/columns';
import { type FileStats, parseStats } from '@weir/table';
import type { AddFile, Metadata } from '../actions.ts';
import { booleanProperty } from '../properties.ts';
import { fileLayout } from '../schema/file-layout.ts';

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
          parsePartitionValue(type, add.partitionValues[name]),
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
