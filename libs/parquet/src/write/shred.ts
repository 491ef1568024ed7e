/** Takes columns apart into their leaves, each with the levels by which a reader puts it together again. */
import { bitmapBytes, type Column, type ColumnType, type Field } from '@weir/columns';
import { INDEX_BYTES, NUMBER_BYTES } from './kernel/contract.ts';
import type { Address, Kernel } from './kernel/kernel.ts';
import { INNER_NAMES, physicalTypeOf } from './schema.ts';
import { type LeafColumn, Values } from './values.ts';

/** A field, or what a list or a map holds. */
export class SchemaNode {
  readonly path: readonly string[];
  /** The names of the path, as UTF-8. */
  readonly names: readonly Uint8Array[];
  readonly type: ColumnType;
  readonly nullable: boolean;
  /** The levels of a value that is present. */
  readonly maxDefinition: number;
  readonly maxRepetition: number;
  readonly children: readonly SchemaNode[];

  constructor(
    { name, type, nullable }: Field,
    parent: readonly string[] = [],
    definition = 0,
    repetition = 0,
  ) {
    this.path = [...parent, name];
    this.names = this.path.map((step) => Buffer.from(step));
    this.type = type;
    this.nullable = nullable;
    this.maxDefinition = definition + Number(nullable);
    this.maxRepetition = repetition;
    const repeated = (group: string, fields: readonly Field[]): SchemaNode[] =>
      fields.map(
        (field) => new SchemaNode(field, [...this.path, group], this.maxDefinition + 1, repetition + 1),
      );
    if (type.kind === 'array') {
      const element = { name: INNER_NAMES.element, type: type.element, nullable: type.containsNull };
      this.children = repeated(INNER_NAMES.list, [element]);
    } else if (type.kind === 'map') {
      this.children = repeated(INNER_NAMES.map, [
        { name: INNER_NAMES.key, type: type.key, nullable: false },
        { name: INNER_NAMES.value, type: type.value, nullable: type.valueContainsNull },
      ]);
    } else {
      const fields = type.kind === 'struct' ? type.fields : [];
      this.children = fields.map((field) => new SchemaNode(field, this.path, this.maxDefinition, repetition));
    }
  }
}

/** A leaf has an entry for each of its values, and for each null or empty list that stands in the place of some. */
export interface Entries {
  readonly count: number;
  /** None if all are present. */
  readonly definitions: Address;
  /** None outside lists and maps. */
  readonly repetitions: Address;
  /** For each entry that is present, its row in the column and its place among the entries. Both ascend. */
  readonly rows: Address;
  readonly places: Address;
  readonly valueCount: number;
}

/** Gets the entries of each selection of rows, which are valid during the call. */
export type LeafVisitor = (leaf: SchemaNode, values: Values, entries: readonly Entries[]) => void;

/** Visits the leaves in schema order. Each is copied to the kernel once, for all the selections of ascending rows. */
export function shred(
  kernel: Kernel,
  nodes: readonly SchemaNode[],
  columns: readonly Column[],
  selections: readonly Int32Array[],
  visit: LeafVisitor,
): void {
  const longest = selections.reduce((most, { length }) => Math.max(most, length), 0);
  const places = kernel.take(INDEX_BYTES * longest);
  kernel.loops.count(places, longest);
  const entries = selections.map((chosen): Entries => {
    const count = chosen.length;
    const rows = kernel.copyWords(chosen, count);
    return { count, definitions: 0, repetitions: 0, rows, places, valueCount: count };
  });
  for (const [i, node] of nodes.entries()) descend(kernel, node, columns[i], entries, visit);
}

function descend(
  kernel: Kernel,
  node: SchemaNode,
  column: Column | undefined,
  outer: readonly Entries[],
  visit: LeafVisitor,
): void {
  if (!column || !hasLayoutOf(node.type, column) || !holdsRows(kernel, column, outer))
    throw new Error(`The column for ${node.path.join('.')} does not have the shape of that field`);
  const { used } = kernel;
  const validity = column.validity && kernel.copyBytes(column.validity, bitmapBytes(column.length));
  const entries = validity ? outer.map((each) => withoutNulls(kernel, node, validity, each)) : outer;
  if (column.layout === 'struct') {
    for (const [i, child] of node.children.entries())
      descend(kernel, child, column.children[i], entries, visit);
  } else if (column.layout === 'list' || column.layout === 'map') {
    const offsets = kernel.copyWords(column.offsets, column.length + 1);
    const elements = entries.map((each) => ofElements(kernel, node, offsets, each));
    const parts = column.layout === 'list' ? [column.elements] : [column.keys, column.values];
    for (const [i, child] of node.children.entries()) descend(kernel, child, parts[i], elements, visit);
  } else visit(node, new Values(kernel, column, node.type), entries);
  kernel.used = used;
}

const NESTED_LAYOUTS: Partial<Record<ColumnType['kind'], Column['layout']>> = {
  struct: 'struct',
  array: 'list',
  map: 'map',
};

function hasLayoutOf(type: ColumnType, column: Column): boolean {
  const layout = NESTED_LAYOUTS[type.kind];
  if (layout) return column.layout === layout;
  return isLeaf(column) && physicalTypeOf(column.type) === physicalTypeOf(type);
}

function isLeaf(column: Column): column is LeafColumn {
  return column.layout === 'fixed' || column.layout === 'bytes' || column.layout === 'bits';
}

/** The kernel checks no bounds. */
function holdsRows(kernel: Kernel, { length }: Column, entries: readonly Entries[]): boolean {
  return entries.every(
    ({ rows, valueCount }) => valueCount === 0 || kernel.wordAt(rows, valueCount - 1) < length,
  );
}

function withoutNulls(kernel: Kernel, node: SchemaNode, validity: Address, outer: Entries): Entries {
  const { loops, used } = kernel;
  const { count, repetitions } = outer;
  const rows = kernel.take(INDEX_BYTES * outer.valueCount);
  const places = kernel.take(INDEX_BYTES * outer.valueCount);
  const valueCount = loops.keepValid(validity, outer.rows, outer.places, outer.valueCount, rows, places);
  if (valueCount === outer.valueCount) {
    kernel.used = used;
    return outer;
  }
  if (!node.nullable) throw new Error(`${node.path.join('.')} holds a null, but is declared not null`);
  const definitions = kernel.take(NUMBER_BYTES * count);
  const level = node.maxDefinition - 1;
  loops.markNulls(
    definitions,
    outer.definitions,
    count,
    outer.places,
    outer.valueCount,
    places,
    valueCount,
    level,
  );
  return { count, definitions, repetitions, rows, places, valueCount };
}

function ofElements(kernel: Kernel, list: SchemaNode, offsets: Address, outer: Entries): Entries {
  const valueCount = kernel.loops.spanOf(offsets, outer.rows, outer.valueCount);
  const definitions = kernel.take(NUMBER_BYTES * (outer.count + valueCount));
  const repetitions = kernel.take(NUMBER_BYTES * (outer.count + valueCount));
  const rows = kernel.take(INDEX_BYTES * valueCount);
  const places = kernel.take(INDEX_BYTES * valueCount);
  const count = kernel.loops.expandLists(
    offsets,
    outer.rows,
    outer.definitions,
    outer.repetitions,
    outer.count,
    list.maxDefinition,
    list.maxRepetition + 1,
    definitions,
    repetitions,
    rows,
    places,
  );
  return { count, definitions, repetitions, rows, places, valueCount };
}
