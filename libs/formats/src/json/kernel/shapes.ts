/** Whether the kernel can read a plan's inputs, and as what tree. */
import type { ColumnBuilder, ColumnType, Decoding } from '@weir/columns';
import { foldCase, type Named, namesOf } from '../../field-matching.ts';
import { groupByStep, type Target } from '../reader-tree.ts';
import {
  BOOLEAN,
  CONVERTED,
  DOUBLE,
  EXACT,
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
  TYPED,
} from './contract.ts';

export interface Shape {
  /** Folded. Undefined for the message, and for a list's elements. */
  readonly name: string | undefined;
  readonly kind: number;
  readonly nullable: boolean;
  readonly fit: number;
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

/** The kernel knows a field by one name, in any letter case. The empty name makes a shape unreadable. */
function nameOf(named: Named): string {
  const [name, ...others] = namesOf(named);
  return others.length > 0 || named.decoding?.isSpelledExactly ? '' : foldCase(name!);
}

function shapeOfPlace(name: string | undefined, targets: readonly Target[], depth: number): Shape {
  const ending = targets.find(({ input }) => input.path.length === depth);
  if (ending) {
    const { type, nullable, decoding } = ending.input;
    const shape = { ...shapeOfType(name, type, nullable, decoding), builder: ending.builder };
    return targets.length === 1 ? shape : { ...shape, kind: UNREADABLE };
  }
  const children = groupByStep(targets, depth).map(({ step, group }) =>
    shapeOfPlace(nameOf(step), group, depth + 1),
  );
  return { name, kind: PATH, nullable: true, fit: CONVERTED, type: undefined, children };
}

function shapeOfType(
  name: string | undefined,
  type: ColumnType,
  nullable: boolean,
  decoding: Decoding = {},
): Shape {
  let children: Shape[] = [];
  if (type.kind === 'array') children = [shapeOfType(undefined, type.element, type.containsNull, decoding)];
  if (type.kind === 'struct') {
    children = type.fields.map((field) =>
      shapeOfType(nameOf(field), field.type, field.nullable, field.decoding),
    );
  }
  const fit = decoding.isExact ? (decoding.isTyped ? TYPED : EXACT) : CONVERTED;
  // No JSON is ever inferred as one of these, so only the general decoder knows which values they keep.
  const isUnusual = fit === EXACT && (type.kind === 'float' || type.kind === 'timestamp_ntz');
  return {
    name,
    kind: isUnusual ? UNREADABLE : (KINDS[type.kind] ?? UNREADABLE),
    nullable,
    fit,
    type,
    children,
  };
}

function isReadable({ name, kind, children }: Shape, depth: number): boolean {
  const nameFits = name === undefined || (name !== '' && Buffer.byteLength(name) <= MAX_NAME_BYTES);
  const namesDiffer = new Set(children.map((child) => child.name)).size === children.length;
  if (kind === UNREADABLE || depth > MAX_DEPTH || !nameFits || !namesDiffer) return false;
  return children.every((child) => isReadable(child, depth + 1));
}
