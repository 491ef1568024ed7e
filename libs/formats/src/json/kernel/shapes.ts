/** Whether the kernel can read a plan's inputs, and as what tree. */
import type { ColumnBuilder, ColumnType } from '@weir/columns';
import { foldCase } from '../../claims.ts';
import type { Target } from '../reader-tree.ts';
import {
  BOOLEAN,
  DOUBLE,
  FLOAT,
  INTEGER,
  LIST,
  LONG,
  MAX_DEPTH,
  MAX_NAME_BYTES,
  MAX_NODES,
  PATH,
  STRING,
  STRUCT,
  TIMESTAMP,
} from './contract.ts';

export interface Shape {
  /** Folded. Undefined for the message, and for a list's elements. */
  readonly name: string | undefined;
  readonly kind: number;
  readonly nullable: boolean;
  /** Undefined for a path. */
  readonly type: ColumnType | undefined;
  /** Set where an input ends. */
  readonly builder?: ColumnBuilder;
  readonly children: readonly Shape[];
}

const UNREADABLE = -1;
const KINDS: Partial<Record<ColumnType['kind'], number>> = {
  string: STRING,
  integer: INTEGER,
  long: LONG,
  float: FLOAT,
  double: DOUBLE,
  boolean: BOOLEAN,
  timestamp: TIMESTAMP,
  timestamp_ntz: TIMESTAMP,
  array: LIST,
  struct: STRUCT,
};

/** Undefined for types that the kernel lacks, for inputs that overlap, and for a tree beyond its limits. */
export function shapeOfMessage(targets: readonly Target[]): Shape | undefined {
  const root = shapeOfPlace(undefined, targets, 0);
  return root.kind === PATH && isReadable(root, 0) && nodeCountOf(root) <= MAX_NODES ? root : undefined;
}

export function nodeCountOf({ children }: Shape): number {
  return children.reduce((sum, child) => sum + nodeCountOf(child), 1);
}

function shapeOfPlace(name: string | undefined, targets: readonly Target[], depth: number): Shape {
  const ending = targets.find(({ input }) => input.path.length === depth);
  if (ending) {
    const shape = { ...shapeOfType(name, ending.input.type, ending.input.nullable), builder: ending.builder };
    return targets.length === 1 ? shape : { ...shape, kind: UNREADABLE };
  }
  const groups = new Map<string, Target[]>();
  for (const target of targets) {
    const step = foldCase(target.input.path[depth]!);
    groups.set(step, [...(groups.get(step) ?? []), target]);
  }
  const children = Array.from(groups, ([step, group]) => shapeOfPlace(step, group, depth + 1));
  return { name, kind: PATH, nullable: true, type: undefined, children };
}

function shapeOfType(name: string | undefined, type: ColumnType, nullable: boolean): Shape {
  let children: Shape[] = [];
  if (type.kind === 'array') children = [shapeOfType(undefined, type.element, type.containsNull)];
  if (type.kind === 'struct') {
    children = type.fields.map((field) => shapeOfType(foldCase(field.name), field.type, field.nullable));
  }
  return { name, kind: KINDS[type.kind] ?? UNREADABLE, nullable, type, children };
}

function isReadable({ name, kind, children }: Shape, depth: number): boolean {
  const nameFits = name === undefined || (name !== '' && Buffer.byteLength(name) <= MAX_NAME_BYTES);
  const namesDiffer = new Set(children.map((child) => child.name)).size === children.length;
  if (kind === UNREADABLE || depth > MAX_DEPTH || !nameFits || !namesDiffer) return false;
  return children.every((child) => isReadable(child, depth + 1));
}
