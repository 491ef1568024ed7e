/** Whether the kernel can read a plan's inputs, and as what tree. */
import type { ColumnBuilder, ColumnType, Decoding } from '@weir/columns';
import { foldCase, type Named, namesOf } from '../../field-matching.ts';
import { groupByStep, type Target } from '../reader-tree.ts';
import {
  BINARY,
  BOOLEAN,
  CONVERTED,
  DATE,
  DECIMAL,
  DOUBLE,
  EXACT,
  FLOAT,
  INTEGER,
  LIST,
  LOCAL_TIME,
  LONG,
  MAP,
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
  /** Undefined for the message, and for what a list or a map holds. */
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
const KINDS: Record<ColumnType['kind'], number> = {
  string: STRING,
  binary: BINARY,
  byte: INTEGER,
  short: INTEGER,
  integer: INTEGER,
  decimal: DECIMAL,
  date: DATE,
  map: MAP,
  long: LONG,
  float: FLOAT,
  double: DOUBLE,
  boolean: BOOLEAN,
  timestamp: TIMESTAMP,
  timestamp_ntz: LOCAL_TIME,
  array: LIST,
  struct: STRUCT,
};

/** Undefined for inputs that overlap, for maps whose keys are not text, and for a tree beyond its limits. */
export function shapeOfMessage(targets: readonly Target[]): Shape | undefined {
  const root = shapeOfPlace(undefined, targets, 0);
  return root.kind === PATH && isReadable(root, 0) && nodeCountOf(root) <= MAX_NODES ? root : undefined;
}

/** A decimal takes the room of two. */
export function nodeCountOf({ kind, children }: Shape): number {
  return children.reduce((sum, child) => sum + nodeCountOf(child), kind === DECIMAL ? 2 : 1);
}

/** The kernel knows a field by one name, in any letter case. The empty name makes a shape unreadable. */
function nameOf(named: Named): string {
  const [name, ...others] = namesOf(named);
  return others.length > 0 || named.decoding?.isSpelledExactly ? '' : name!;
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
  if (type.kind === 'map') {
    const keys = shapeOfType(undefined, type.key, false);
    children = [keys, shapeOfType(undefined, type.value, type.valueContainsNull, decoding)];
  }
  if (type.kind === 'struct') {
    children = type.fields.map((field) =>
      shapeOfType(nameOf(field), field.type, field.nullable, field.decoding),
    );
  }
  const isExact = decoding.isExact && !(type.kind === 'string' && decoding.takesAnyText);
  const fit = isExact ? (decoding.isTyped ? TYPED : EXACT) : CONVERTED;
  // No JSON is ever inferred as a float, so only the general decoder knows which values one keeps.
  const isUnusual = type.kind === 'map' ? type.key.kind !== 'string' : fit === EXACT && type.kind === 'float';
  return { name, kind: isUnusual ? UNREADABLE : KINDS[type.kind], nullable, fit, type, children };
}

function isReadable({ name, kind, children }: Shape, depth: number): boolean {
  const nameFits = name === undefined || [name, foldCase(name)].every(isStorable);
  const names = children.flatMap((child) => (child.name === undefined ? [] : foldCase(child.name)));
  if (kind === UNREADABLE || depth > MAX_DEPTH || !nameFits || new Set(names).size < names.length)
    return false;
  return children.every((child) => isReadable(child, depth + 1));
}

/** Half of a surrogate pair would be written as another character. */
function isStorable(name: string): boolean {
  return name !== '' && Buffer.byteLength(name) <= MAX_NAME_BYTES && !/\p{Cs}/u.test(name);
}
