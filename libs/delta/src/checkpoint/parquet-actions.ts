/** Reads actions from one Parquet file of a checkpoint, whichever engine laid it out. */

import { formatDecimal } from '@weir/columns';
import type { ObjectInfo } from '@weir/store';
import {
  type AsyncBuffer,
  type FileMetaData,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type RowGroup,
  type SchemaElement,
  type SchemaTree,
} from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { type Action, parseAction } from '../actions.ts';
import type { LogReader } from '../log/log-reader.ts';
import { DAY_MS } from '../properties.ts';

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

const BLOCK_BYTES = 2 ** 20;
const MAX_BLOCKS = 48;

/** Serves a Parquet reader's many small reads from a few large requests. */
function blockFile(reader: LogReader, file: Pick<ObjectInfo, 'key' | 'sizeBytes'>): AsyncBuffer {
  const blocks = new Map<number, Promise<Uint8Array>>();

  const blockAt = (start: number): Promise<Uint8Array> => {
    const block =
      blocks.get(start) ?? reader.bytes(file, { start, end: Math.min(start + BLOCK_BYTES, file.sizeBytes) });
    blocks.delete(start);
    blocks.set(start, block);
    if (blocks.size > MAX_BLOCKS) blocks.delete(blocks.keys().next().value!);
    return block;
  };

  const slice = async (start: number, end: number = file.sizeBytes): Promise<ArrayBuffer> => {
    if (!(start >= 0 && start <= end && end <= file.sizeBytes))
      throw new Error('an offset lies outside the file');
    const bytes = new Uint8Array(end - start);
    for (let at = start; at < end; ) {
      const blockStart = at - (at % BLOCK_BYTES);
      const part = (await blockAt(blockStart)).subarray(at - blockStart, end - blockStart);
      bytes.set(part, at - start);
      at += part.length;
    }
    return bytes.buffer;
  };

  return { byteLength: file.sizeBytes, slice };
}

// Rebuilds a file's JSON statistics from the typed `stats_parsed` column of a checkpoint.

const UNITS_PER_MS = { MILLIS: 1n, MICROS: 1000n, NANOS: 1_000_000n };

/** `value` is as stored, with no conversion applied. A bound that cannot be put exactly is left out. */
function structStatsToJson(value: unknown, column: SchemaTree): string | undefined {
  if (value === null || value === undefined) return undefined;
  if (column.children.length === 0) return leafJson(value, column.element, column.path[2] === 'maxValues');
  const members = column.children.flatMap((child) => {
    const json = structStatsToJson((value as Record<string, unknown>)[child.element.name], child);
    return json === undefined ? [] : [`${JSON.stringify(child.element.name)}:${json}`];
  });
  return `{${members.join(',')}}`;
}

function leafJson(value: unknown, element: SchemaElement, isMax: boolean): string | undefined {
  const { logical_type: logical } = element;
  const annotation = element.converted_type ?? logical?.type ?? '';
  if (annotation === 'DECIMAL') {
    return decimalJson(value, logical?.type === 'DECIMAL' ? logical.scale : (element.scale ?? 0));
  }
  if (annotation === 'DATE') return timeJson(Number(value) * DAY_MS, 'YYYY-MM-DD'.length);
  // INT96, which the reader has already cut to milliseconds.
  if (value instanceof Date) return timeJson(value.getTime() + Number(isMax));
  if (annotation.startsWith('TIMESTAMP') && typeof value === 'bigint') {
    const unit =
      logical?.type === 'TIMESTAMP' ? logical.unit : annotation.endsWith('MILLIS') ? 'MILLIS' : 'MICROS';
    const rest = value % UNITS_PER_MS[unit];
    const outwards = isMax ? Number(rest > 0n) : -Number(rest < 0n);
    const hasZone = logical?.type !== 'TIMESTAMP' || logical.isAdjustedToUTC;
    return timeJson(Number(value / UNITS_PER_MS[unit]) + outwards, hasZone ? undefined : -1);
  }
  if (typeof value === 'string')
    return /^(UTF8|STRING)$/.test(annotation) ? JSON.stringify(value) : undefined;
  if (typeof value === 'number') return Number.isFinite(value) ? String(value) : undefined;
  return typeof value === 'bigint' || typeof value === 'boolean' ? String(value) : undefined;
}

function timeJson(epochMs: number, end?: number): string | undefined {
  const time = new Date(epochMs);
  const year = time.getUTCFullYear();
  return year >= 1 && year <= 9999 ? `"${time.toISOString().slice(0, end)}"` : undefined;
}

function decimalJson(value: unknown, scale: number): string | undefined {
  let unscaled: bigint;
  if (typeof value === 'number' || typeof value === 'bigint') unscaled = BigInt(value);
  else if (!(value instanceof Uint8Array)) return undefined;
  else unscaled = BigInt.asIntN(value.length * 8, BigInt(`0x0${Buffer.from(value).toString('hex')}`));
  return formatDecimal(unscaled, scale);
}
