/** How a value lies in a binary message. The layouts are Avro's; Protobuf is put in this order first. */
import type { ColumnBuilder, ColumnType, Field } from '@weir/columns';
import { foldCase } from '../claims.ts';
import type { Output } from './output.ts';
import type { BinarySource } from './source.ts';

export type Read = (source: BinarySource) => void;

export interface Leaf {
  readonly kind: 'leaf';
  readonly type: ColumnType;
  /** Checks the value and moves past it. */
  readonly skip: Read;
  writeJson(source: BinarySource, output: Output): void;
  /** A reader that fills this builder with no text in between, if there is one. */
  into(builder: ColumnBuilder): Read | undefined;
}

export interface Member {
  readonly name: string;
  readonly wire: Wire;
  /** The name in quotes, and a colon. */
  readonly jsonKey: Uint8Array;
  /** Set if the member gets no column, and is as good as absent while it is null. */
  readonly isIncidental: boolean;
}

export interface RecordWire {
  readonly kind: 'record';
  /** Filled after the record is made, since a member may be of the record's own type. */
  readonly members: Member[];
}

export type Wire =
  | Leaf
  | RecordWire
  | { readonly kind: 'null' }
  | { readonly kind: 'array'; readonly items: Wire; readonly isFreeForm?: boolean }
  | { readonly kind: 'map'; readonly key: Leaf; readonly values: Wire; readonly isFreeForm?: boolean }
  | { readonly kind: 'union'; readonly branches: readonly Wire[]; readonly isFreeForm?: boolean };

export const NULL: Wire = { kind: 'null' };

export function optional(wire: Wire): Wire {
  return { kind: 'union', branches: [NULL, wire] };
}

/** Columns ignore letter case, so of `id` and `ID` the second becomes `ID_2`. */
export function distinctName(wanted: string, taken: readonly { readonly name: string }[]): string {
  const isTaken = (name: string): boolean => taken.some((other) => foldCase(other.name) === foldCase(name));
  let name = wanted;
  for (let count = 2; isTaken(name); count++) name = `${wanted}_${count}`;
  return name;
}

export function memberOf(name: string, wire: Wire, isIncidental: boolean = wire.kind === 'null'): Member {
  return { name, wire, jsonKey: Buffer.from(`${JSON.stringify(name)}:`), isIncidental };
}

/** Whether an incidental member is null here. If so, moves past it. */
export function skipsAbsent({ wire, isIncidental }: Member, source: BinarySource): boolean {
  if (!isIncidental) return false;
  const start = source.at;
  if (wire.kind === 'null' || source.long() === 0) return true;
  source.at = start;
  return false;
}

const STRING: ColumnType = { kind: 'string' };
/** Types that use one another can spell out to any size. What lies beyond is kept as JSON text. */
const MAX_TYPE_NODES = 20_000;
const MAX_TYPE_DEPTH = 32;

/** The column type that holds every value of the wire type. Undefined if it has only nulls. */
export function columnTypeOf(root: Wire): ColumnType | undefined {
  let nodes = 0;
  const typeOf = (wire: Wire, outer: readonly Wire[]): ColumnType | undefined => {
    if (wire.kind === 'null') return undefined;
    // A timestamp_ntz column needs a table feature that some readers lack, so only a declaration makes one.
    if (wire.kind === 'leaf') return wire.type.kind === 'timestamp_ntz' ? { kind: 'timestamp' } : wire.type;
    if (outer.includes(wire) || outer.length > MAX_TYPE_DEPTH || ++nodes > MAX_TYPE_NODES) return STRING;
    const inner = (child: Wire): ColumnType | undefined => typeOf(child, [...outer, wire]);
    if (wire.kind === 'record') {
      const fields = wire.members.flatMap(({ name, wire: own, isIncidental }): Field[] => {
        const type = isIncidental ? undefined : inner(own);
        return type ? [{ name, type, nullable: true }] : [];
      });
      return fields.length > 0 ? { kind: 'struct', fields } : STRING;
    }
    if (wire.isFreeForm) return STRING;
    if (wire.kind === 'union') return unionType(wire.branches.flatMap((branch) => inner(branch) ?? []));
    const item = inner(wire.kind === 'array' ? wire.items : wire.values);
    if (!item) return undefined;
    if (wire.kind === 'array') return { kind: 'array', element: item, containsNull: true };
    return { kind: 'map', key: wire.key.type, value: item, valueContainsNull: true };
  };
  return typeOf(root, []);
}

/** Several branches are records of one member each, or else numbers of two widths. */
function unionType(types: readonly ColumnType[]): ColumnType | undefined {
  if (types.length <= 1) return types[0];
  if (types.some(({ kind }) => kind === 'string')) return STRING;
  const fields = types.flatMap((type) => (type.kind === 'struct' ? type.fields : []));
  return fields.length > 0
    ? { kind: 'struct', fields }
    : types.find(({ kind }) => kind === 'long' || kind === 'double');
}
