/** A file's statistics for the log. A wrong bound makes readers skip rows that match, so every bound encloses the data or is left out. */
import {
  type Column,
  type ColumnType,
  decodeUtf8,
  type Field,
  formatDate,
  formatDateTime,
  formatDecimal,
  MAX_EPOCH_DAY,
  MIN_EPOCH_DAY,
  nullsAmong,
  type Rows,
  rowNumbers,
  type StructColumn,
  valueAt,
} from '@weir/columns';
import type { ParquetWriter } from '../write/parquet-writer.ts';
import type { ExtremeRows } from '../write/values.ts';
import type { FileLayout } from './file-encoder.ts';

const MICROS_PER_DAY = 86_400_000_000n;
const UNBOUNDED_KINDS: readonly ColumnType['kind'][] = ['binary', 'array', 'map'];

type Bound = number | bigint | Uint8Array;

interface Leaf {
  readonly path: readonly string[];
  /** The index of the column, then of each struct child on the way down. */
  readonly indexes: readonly number[];
  readonly type: ColumnType;
  nullCount: number;
  /** Cleared by NaN or infinity, which readers rank in different ways. */
  hasBounds: boolean;
  min?: Bound;
  max?: Bound;
}

/** Gathers one file's statistics from its rows, a run at a time. */
export class StatisticsCollector {
  numRecords = 0;
  private readonly leaves: readonly Leaf[];

  private readonly isExact: boolean;

  /** `fields` are those of the rows to come. Paths that name no leaf among them are passed over. */
  constructor(
    fields: readonly Field[],
    { statsColumns, hasExactStats = false }: Pick<FileLayout, 'statsColumns' | 'hasExactStats'>,
  ) {
    this.isExact = hasExactStats;
    this.leaves = statsColumns.flatMap((path) => findLeaf(fields, path, hasExactStats) ?? []);
  }

  /** `extremes` are those that the Parquet writer has found in the same rows. */
  add(
    rows: Pick<Rows, 'columns' | 'length'>,
    extremes: ReadonlyMap<Column, ExtremeRows>,
    chosen: Int32Array = rowNumbers(rows.length),
  ): void {
    this.numRecords += chosen.length;
    for (const leaf of this.leaves) {
      let column = rows.columns[leaf.indexes[0]!]!;
      for (const index of leaf.indexes.slice(1)) column = (column as StructColumn).children[index]!;
      const nullCount = chosen.length === column.length ? column.nullCount : nullsAmong(column, chosen);
      leaf.nullCount += nullCount;
      if (!leaf.hasBounds || nullCount === chosen.length) continue;
      const { minRow, maxRow } = extremes.get(column)!;
      widen(leaf, boundAt(column, minRow));
      widen(leaf, boundAt(column, maxRow));
    }
  }

  /** The JSON text for a data file's `stats`. `writer` has written the same rows. */
  finish(writer: Pick<ParquetWriter, 'countsByFieldId'>): string {
    const minValues = nest(this.leaves, 0, (leaf) => boundText(leaf, 'min', this.isExact)) ?? '{}';
    const maxValues = nest(this.leaves, 0, (leaf) => boundText(leaf, 'max', this.isExact)) ?? '{}';
    const nullCount = nest(this.leaves, 0, (leaf) => String(leaf.nullCount)) ?? '{}';
    const counts = this.isExact ? `,"counts":${JSON.stringify(writer.countsByFieldId())}` : '';
    return `{"numRecords":${this.numRecords},"minValues":${minValues},"maxValues":${maxValues},"nullCount":${nullCount}${counts}}`;
  }
}

function findLeaf(fields: readonly Field[], path: readonly string[], isExact: boolean): Leaf | undefined {
  let type: ColumnType = { kind: 'struct', fields };
  const indexes: number[] = [];
  for (const name of path) {
    if (type.kind !== 'struct') return undefined;
    const index: number = type.fields.findIndex((field) => field.name === name);
    if (index < 0) return undefined;
    indexes.push(index);
    type = type.fields[index]!.type;
  }
  if (type.kind === 'struct') return undefined;
  const hasBounds = type.kind === 'boolean' ? isExact : !UNBOUNDED_KINDS.includes(type.kind);
  return { path, indexes, type, nullCount: 0, hasBounds };
}

function widen(leaf: Leaf, value: Bound): void {
  if (typeof value === 'number' && !Number.isFinite(value)) leaf.hasBounds = false;
  if (leaf.min === undefined || isBefore(value, leaf.min)) leaf.min = value;
  if (leaf.max === undefined || isBefore(leaf.max, value)) leaf.max = value;
}

function boundAt(column: Column, row: number): Bound {
  if (column.layout !== 'bytes') return valueAt(column, row) as number | bigint;
  const start = column.offsets[row]!;
  const end = Math.min(column.offsets[row + 1]!, start + STRING_PREFIX_BYTES);
  return new Uint8Array(column.bytes.subarray(start, end));
}

function isBefore(a: Bound, b: Bound): boolean {
  return a instanceof Uint8Array ? Buffer.compare(a, b as Uint8Array) < 0 : a < (b as number | bigint);
}

/** Written as text, since longs and decimals are bare JSON numbers with more digits than a double has. */
function nest(
  leaves: readonly Leaf[],
  depth: number,
  textOf: (leaf: Leaf) => string | undefined,
): string | undefined {
  const groups = new Map<string, Leaf[]>();
  for (const leaf of leaves) {
    const group = groups.get(leaf.path[depth]!);
    if (group) group.push(leaf);
    else groups.set(leaf.path[depth]!, [leaf]);
  }
  const members = [...groups].flatMap(([name, group]) => {
    const text = group[0]!.path.length === depth + 1 ? textOf(group[0]!) : nest(group, depth + 1, textOf);
    return text === undefined ? [] : `${JSON.stringify(name)}:${text}`;
  });
  return members.length > 0 ? `{${members.join(',')}}` : undefined;
}

function boundText(leaf: Leaf, side: 'min' | 'max', isExact: boolean): string | undefined {
  const { type, [side]: value } = leaf;
  if (!leaf.hasBounds || value === undefined) return undefined;
  switch (type.kind) {
    case 'string': {
      const bound = stringBound(value as Uint8Array, side);
      return bound === undefined ? undefined : JSON.stringify(bound);
    }
    case 'decimal':
      return formatDecimal(value as bigint, type.scale);
    case 'date':
      return isWritableDay(value as number) ? `"${formatDate(value as number)}"` : undefined;
    case 'timestamp':
      return timeBound(value as bigint, side, 'Z', isExact);
    case 'timestamp_ntz':
      return timeBound(value as bigint, side, '', isExact);
    case 'float':
    case 'double':
      // Some readers put -0 before 0.
      return value === 0 && side === 'min' ? '-0.0' : String(value).replace(/^-?\d+$/, '$&.0');
    default:
      return String(value);
  }
}

function isWritableDay(day: number): boolean {
  return day >= MIN_EPOCH_DAY && day <= MAX_EPOCH_DAY;
}

/** Delta's readers keep milliseconds, and not all of them widen the maximum, so it is rounded up here. */
function timeBound(
  micros: bigint,
  side: 'min' | 'max',
  suffix: string,
  isExact: boolean,
): string | undefined {
  const bound = side === 'max' && !isExact ? micros + 999n : micros;
  if (bound < BigInt(MIN_EPOCH_DAY) * MICROS_PER_DAY) return undefined;
  if (bound >= BigInt(MAX_EPOCH_DAY + 1) * MICROS_PER_DAY) return undefined;
  return `"${formatDateTime(bound).slice(0, isExact ? undefined : -3)}${suffix}"`;
}

const STRING_BOUND_CHARACTERS = 32;
/** Enough UTF-8 to tell whether a string is longer than its bound may be. */
const STRING_PREFIX_BYTES: number = 4 * (STRING_BOUND_CHARACTERS + 2);

/** A short string that is no greater than this one (`min`) or no less (`max`), if there is such a one. */
export function stringBound(utf8: Uint8Array, side: 'min' | 'max'): string | undefined {
  const characters = [...decodeUtf8(utf8, 0, Math.min(utf8.length, STRING_PREFIX_BYTES))];
  const kept = characters.slice(0, STRING_BOUND_CHARACTERS);
  if (side === 'min' || kept.length === characters.length) return kept.join('');
  // A cut maximum must still come after the whole string: raise the last character that can be raised.
  const last = kept.findLastIndex((character) => character !== '\u{10FFFF}');
  if (last < 0) return undefined;
  const raised = kept[last]!.codePointAt(0)! + 1;
  return kept.slice(0, last).join('') + String.fromCodePoint(raised === 0xd800 ? 0xe000 : raised);
}
