/** Reads actions from one Parquet file of a checkpoint, whichever engine laid it out. */
import type { ObjectInfo } from '@weir/store';
import {
  type FileMetaData,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type RowGroup,
  type SchemaTree,
} from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import type { Action } from '../actions.ts';
import { parseAction } from '../log/action-schema.ts';
import type { LogReader } from '../log/log-reader.ts';
import { blockFile } from './block-file.ts';
import { structStatsToJson } from './struct-stats.ts';

export type ActionName = keyof Action;
type Row = Record<string, unknown>;

const ROWS_PER_CHUNK = 10_000;
/** For each action, a field that none lacks: where it is all null, a row group has no such action. */
const KEY_FIELDS = new Set([
  'add.path',
  'remove.path',
  'sidecar.path',
  'txn.appId',
  'metaData.id',
  'protocol.minReaderVersion',
  'domainMetadata.domain',
]);

export async function* readParquetActions(
  reader: LogReader,
  object: Pick<ObjectInfo, 'key' | 'sizeBytes'>,
  names: readonly ActionName[],
  skippedGroups?: ReadonlySet<number>,
): AsyncIterable<Action[]> {
  const file = blockFile(reader, object);
  const footer = await parquetMetadataAsync(file, { geoparquet: false });
  const schema = parquetSchema(footer).children.filter(({ element }) =>
    names.includes(element.name as ActionName),
  );
  const metadata = withoutConversions(footer);
  let rowsSincePause = 0;
  for (const [index, group] of footer.row_groups.entries()) {
    const present = schema.filter(({ element }) => mayHold(group, element.name));
    if (present.length === 0 || skippedGroups?.has(index)) continue;
    const columns = present.map(({ element }) => element.name);
    const options = {
      file,
      compressors,
      columns,
      metadata: { ...metadata, row_groups: [group], num_rows: group.num_rows },
    };
    const rowCount = Number(group.num_rows);
    // Without page offsets a column can only be decoded whole, so chunks would each repeat that work.
    const step = group.columns.every((chunk) => chunk.offset_index_offset) ? ROWS_PER_CHUNK : rowCount;
    for (let rowStart = 0; rowStart < rowCount; rowStart += step) {
      const rowEnd = Math.min(rowStart + step, rowCount);
      const rows = await parquetReadObjects({ ...options, rowStart, rowEnd, useOffsetIndex: true });
      for (let start = 0; start < rows.length; start += ROWS_PER_CHUNK) {
        const chunk = rows.slice(start, start + ROWS_PER_CHUNK);
        rowsSincePause += chunk.length;
        if (rowsSincePause >= ROWS_PER_CHUNK) {
          await reader.pause();
          rowsSincePause = 0;
        }
        yield present.flatMap((column) => actionsOf(chunk, column));
      }
    }
  }
}

function mayHold(group: RowGroup, name: string): boolean {
  return !group.columns.some(({ meta_data: column }) => {
    if (column?.path_in_schema[0] !== name || !KEY_FIELDS.has(column.path_in_schema.join('.'))) return false;
    return column.statistics?.null_count === group.num_rows;
  });
}

/** The reader would round decimals and timestamps, and lose a map key named `__proto__`. */
function withoutConversions(footer: FileMetaData): FileMetaData {
  const schema = footer.schema.map((element) => {
    const annotation = element.converted_type ?? element.logical_type?.type ?? '';
    if (!/^(MAP|DECIMAL|DATE|TIMESTAMP)/.test(annotation)) return element;
    return { ...element, converted_type: undefined, logical_type: undefined };
  });
  return { ...footer, schema };
}

function actionsOf(rows: readonly Row[], column: SchemaTree): Action[] {
  const { name } = column.element;
  const statsColumn = column.children.find(({ element }) => element.name === 'stats_parsed');
  const maps = mapColumnsOf(column);
  const actions: Action[] = [];
  for (const row of rows) {
    const value = row[name] as Row | null;
    if (value === null) continue;
    for (const map of maps) convertMap(value, map);
    if (statsColumn && value.stats_parsed) value.stats ??= structStatsToJson(value.stats_parsed, statsColumn);
    actions.push(parseAction({ [name]: value }));
  }
  return actions;
}

function mapColumnsOf(struct: SchemaTree): SchemaTree[] {
  return struct.children.flatMap((child) => {
    const { name, converted_type, logical_type } = child.element;
    if ((converted_type ?? logical_type?.type)?.startsWith('MAP')) return [child];
    return name === 'format' ? mapColumnsOf(child) : [];
  });
}

/** Turns the list of pairs that a map was read as into an object, in place. */
function convertMap(action: Row, { path, children }: SchemaTree): void {
  const owner = (path.length > 2 ? action[path[1]!] : action) as Row | null;
  const map = owner?.[path.at(-1)!] as Record<string, Row[]> | null | undefined;
  if (!owner || !map) return;
  const pairs = map[children[0]!.element.name]!;
  owner[path.at(-1)!] = Object.fromEntries(pairs.map((pair) => Object.values(pair)));
}
