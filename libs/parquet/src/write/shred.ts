/** Takes a column apart into its leaves, each with the levels by which a reader puts it together again. */
import {
  type BitColumn,
  type BytesColumn,
  bitAt,
  type Column,
  type ColumnType,
  type Field,
  type FixedColumn,
  type ListColumn,
  type MapColumn,
  type Scratch,
} from '@weir/columns';
import { INNER_NAMES, physicalTypeOf } from './schema.ts';

/** Stands for the greatest definition level, which is not known until a leaf is reached. */
export const PRESENT = -1;

/** A leaf has an entry for each of its values, and for each null or empty list that stands in the place of some. */
export interface Entries {
  readonly count: number;
  /** Undefined if all are `PRESENT`. */
  readonly definitions: Int32Array | undefined;
  readonly maxDefinition: number;
  /** Undefined outside lists and maps. */
  readonly repetitions: Int32Array | undefined;
  readonly maxRepetition: number;
  /** For each entry that is present, its row in the column. They ascend. */
  readonly rows: Int32Array;
}

export type LeafColumn = FixedColumn | BytesColumn | BitColumn;

export interface Leaf {
  readonly path: readonly string[];
  readonly type: ColumnType;
  readonly column: LeafColumn;
  readonly entries: Entries;
}

/** Visits the leaves of these rows in schema order. A leaf's lists are valid during its visit. */
export function shred(
  field: Field,
  column: Column,
  rows: Int32Array,
  scratch: Scratch,
  visit: (leaf: Leaf) => void,
): void {
  const descend = (own: Field, data: Column, parent: readonly string[], outer: Entries): void =>
    scratch.during(() => {
      const { type } = own;
      const path = [...parent, own.name];
      const entries = withoutNulls(outer, data, own.nullable, scratch);
      if (!own.nullable && entries.rows.length < outer.rows.length) {
        throw new Error(`${path.join('.')} holds a null, but is declared not null`);
      }
      if (type.kind === 'struct' && data.layout === 'struct') {
        for (const [i, child] of type.fields.entries()) descend(child, data.children[i]!, path, entries);
      } else if (type.kind === 'array' && data.layout === 'list') {
        const element = { name: INNER_NAMES.element, type: type.element, nullable: type.containsNull };
        descend(element, data.elements, [...path, INNER_NAMES.list], ofElements(entries, data, scratch));
      } else if (type.kind === 'map' && data.layout === 'map') {
        const [group, pairs] = [[...path, INNER_NAMES.map], ofElements(entries, data, scratch)];
        const value = { name: INNER_NAMES.value, type: type.value, nullable: type.valueContainsNull };
        descend({ name: INNER_NAMES.key, type: type.key, nullable: false }, data.keys, group, pairs);
        descend(value, data.values, group, pairs);
      } else if (isLeafOf(type, data) && (entries.rows.at(-1) ?? -1) < data.length) {
        visit({ path, type, column: data, entries });
      } else {
        throw new Error(`The column for ${path.join('.')} does not have the shape of that field`);
      }
    });
  const levels = { definitions: undefined, maxDefinition: 0, repetitions: undefined, maxRepetition: 0 };
  descend(field, column, [], { count: rows.length, ...levels, rows });
}

function isLeafOf(type: ColumnType, column: Column): column is LeafColumn {
  const isLeaf = column.layout === 'fixed' || column.layout === 'bytes' || column.layout === 'bits';
  return isLeaf && physicalTypeOf(column.type) === physicalTypeOf(type);
}

function withoutNulls(outer: Entries, { validity }: Column, nullable: boolean, scratch: Scratch): Entries {
  const { count, definitions: before, maxDefinition: nullLevel, rows: candidates } = outer;
  const maxDefinition = nullable ? nullLevel + 1 : nullLevel;
  if (validity === undefined) return { ...outer, maxDefinition };
  const definitions = scratch.take(count);
  const rows = scratch.take(candidates.length);
  let kept = 0;
  for (let entry = 0, next = 0; entry < count; entry++) {
    const level = before === undefined ? PRESENT : before[entry]!;
    if (level !== PRESENT) {
      definitions[entry] = level;
      continue;
    }
    // No branch on whether it is null, which the processor cannot predict. `PRESENT` has every bit set.
    const row = candidates[next++]!;
    const isPresent = +bitAt(validity, row);
    definitions[entry] = nullLevel | -isPresent;
    rows[kept] = row;
    kept += isPresent;
  }
  return { ...outer, definitions, maxDefinition, rows: rows.subarray(0, kept) };
}

/** Each list that is present becomes an entry for each of its elements, or one that says it is empty. */
function ofElements(outer: Entries, { offsets }: ListColumn | MapColumn, scratch: Scratch): Entries {
  const maxRepetition = outer.maxRepetition + 1;
  let room = outer.count;
  for (const row of outer.rows) room += offsets[row + 1]! - offsets[row]!;
  const [definitions, repetitions, rows] = [scratch.take(room), scratch.take(room), scratch.take(room)];
  let count = 0;
  let elementCount = 0;
  for (let entry = 0, next = 0; entry < outer.count; entry++) {
    const level = outer.definitions?.[entry] ?? PRESENT;
    let repetition = outer.repetitions?.[entry] ?? 0;
    const row = level === PRESENT ? outer.rows[next++]! : undefined;
    if (row === undefined || offsets[row] === offsets[row + 1]) {
      definitions[count] = row === undefined ? level : outer.maxDefinition;
      repetitions[count++] = repetition;
      continue;
    }
    for (let element = offsets[row]!; element < offsets[row + 1]!; element++) {
      definitions[count] = PRESENT;
      repetitions[count++] = repetition;
      rows[elementCount++] = element;
      repetition = maxRepetition;
    }
  }
  return {
    count,
    definitions: definitions.subarray(0, count),
    maxDefinition: outer.maxDefinition + 1,
    repetitions: repetitions.subarray(0, count),
    maxRepetition,
    rows: rows.subarray(0, elementCount),
  };
}
