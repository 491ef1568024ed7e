/** A wrong bound makes readers skip rows that match, so every bound encloses the data or is left out. */
import type { Column, Rows, StructColumn } from '../column.ts';
import type { ColumnType, Field } from '../column-type.ts';
import { MAX_EPOCH_DAY, MIN_EPOCH_DAY } from '../text/date-time-text.ts';
import { formatDate, formatDateTime, formatDecimal } from '../text/format-value.ts';
import { decodeUtf8, valueAt } from '../values.ts';
import { findExtremes } from './extremes.ts';
import type { FileLayout } from './file-layout.ts';
import { type ExactBounds, MAX_FOOTER_BOUND_BYTES, type StringBounds } from './string-bounds.ts';

const STRING_BOUND_CHARACTERS = 32;
/** Enough UTF-8 to tell whether a string is longer than its bound may be. */
const STRING_PREFIX_BYTES = 4 * (STRING_BOUND_CHARACTERS + 2);
const MICROS_PER_DAY = 86_400_000_000n;
const UNBOUNDED_KINDS: readonly ColumnType['kind'][] = ['boolean', 'binary', 'array', 'map'];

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

/** Gathers one file's Delta statistics from its rows, a run at a time. */
export class StatisticsCollector {
  numRecords = 0;
  private readonly leaves: readonly Leaf[];

  /** `fields` are those of the rows to come. Paths that name no leaf among them are passed over. */
  constructor(fields: readonly Field[], statsColumns: FileLayout['statsColumns']) {
    this.leaves = statsColumns.flatMap((path) => findLeaf(fields, path) ?? []);
  }

  /** Returns those bounds of these rows that a Parquet footer can take as they are. */
  add(rows: Pick<Rows, 'columns' | 'length'>): StringBounds {
    const strings = new Map<string, ExactBounds>();
    this.numRecords += rows.length;
    for (const leaf of this.leaves) {
      let column = rows.columns[leaf.indexes[0]!]!;
      for (const index of leaf.indexes.slice(1)) column = (column as StructColumn).children[index]!;
      leaf.nullCount += column.nullCount;
      if (!leaf.hasBounds || column.nullCount === column.length) continue;
      if (column.layout !== 'fixed' && column.layout !== 'bytes') continue;
      const { minRow, maxRow } = findExtremes(column);
      const min = boundAt(column, minRow);
      const max = boundAt(column, maxRow);
      widen(leaf, min);
      widen(leaf, max);
      if (leaf.path.length === 1 && isShortString(min) && isShortString(max)) {
        strings.set(leaf.path[0]!, { min, max, nullCount: column.nullCount });
      }
    }
    return strings;
  }

  /** The JSON text for an add action's `stats`. */
  finish(): string {
    const minValues = nest(this.leaves, 0, (leaf) => boundText(leaf, 'min')) ?? '{}';
    const maxValues = nest(this.leaves, 0, (leaf) => boundText(leaf, 'max')) ?? '{}';
    const nullCount = nest(this.leaves, 0, (leaf) => String(leaf.nullCount)) ?? '{}';
    return `{"numRecords":${this.numRecords},"minValues":${minValues},"maxValues":${maxValues},"nullCount":${nullCount}}`;
  }
}

function findLeaf(fields: readonly Field[], path: readonly string[]): Leaf | undefined {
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
  return { path, indexes, type, nullCount: 0, hasBounds: !UNBOUNDED_KINDS.includes(type.kind) };
}

function widen(leaf: Leaf, value: Bound): void {
  if (typeof value === 'number' && !Number.isFinite(value)) leaf.hasBounds = false;
  if (leaf.min === undefined || isBefore(value, leaf.min)) leaf.min = value;
  if (leaf.max === undefined || isBefore(leaf.max, value)) leaf.max = value;
}

function isShortString(bound: Bound): bound is Uint8Array {
  return bound instanceof Uint8Array && bound.length <= MAX_FOOTER_BOUND_BYTES;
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
  for (const leaf of leaves) groups.set(leaf.path[depth]!, [...(groups.get(leaf.path[depth]!) ?? []), leaf]);
  const members = [...groups].flatMap(([name, group]) => {
    const text = group[0]!.path.length === depth + 1 ? textOf(group[0]!) : nest(group, depth + 1, textOf);
    return text === undefined ? [] : `${JSON.stringify(name)}:${text}`;
  });
  return members.length > 0 ? `{${members.join(',')}}` : undefined;
}

function boundText(leaf: Leaf, side: 'min' | 'max'): string | undefined {
  const { type, [side]: value } = leaf;
  if (!leaf.hasBounds || value === undefined) return undefined;
  switch (type.kind) {
    case 'string':
      return stringBound(value as Uint8Array, side);
    case 'decimal':
      return formatDecimal(value as bigint, type.scale);
    case 'date':
      return isWritableDay(value as number) ? `"${formatDate(value as number)}"` : undefined;
    case 'timestamp':
      return timeBound(value as bigint, side, 'Z');
    case 'timestamp_ntz':
      return timeBound(value as bigint, side, '');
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

/** Readers keep milliseconds, and not all of them widen the maximum, so it is rounded up here. */
function timeBound(micros: bigint, side: 'min' | 'max', suffix: string): string | undefined {
  const bound = side === 'max' ? micros + 999n : micros;
  if (bound < BigInt(MIN_EPOCH_DAY) * MICROS_PER_DAY) return undefined;
  if (bound >= BigInt(MAX_EPOCH_DAY + 1) * MICROS_PER_DAY) return undefined;
  return `"${formatDateTime(bound).slice(0, -3)}${suffix}"`;
}

function stringBound(prefix: Uint8Array, side: 'min' | 'max'): string | undefined {
  const characters = [...decodeUtf8(prefix, 0, prefix.length)];
  const kept = characters.slice(0, STRING_BOUND_CHARACTERS);
  if (side === 'min' || kept.length === characters.length) return JSON.stringify(kept.join(''));
  // A cut maximum must still come after the whole string: raise the last character that can be raised.
  const last = kept.findLastIndex((character) => character !== '\u{10FFFF}');
  if (last < 0) return undefined;
  const raised = kept[last]!.codePointAt(0)! + 1;
  return JSON.stringify(
    kept.slice(0, last).join('') + String.fromCodePoint(raised === 0xd800 ? 0xe000 : raised),
  );
}
