/** How a value lies in a binary message. The layouts are Avro's; Protobuf is put in this order first. */
import {
  type ColumnBuilder,
  type ColumnType,
  type Field,
  isNumeric,
  widerNumber,
  withRecordName,
  withSourceNames,
} from '@weir/columns';
import { foldCase } from '../field-matching.ts';
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
} from '../json/characters.ts';
import { type BinarySource, checkDepth, type Output } from './bytes.ts';

export type Read = (source: BinarySource) => void;

export interface Leaf {
  readonly kind: 'leaf';
  readonly type: ColumnType;
  /** Checks the value and moves past it. */
  readonly skip: Read;
  writeJson(source: BinarySource, output: Output): void;
  /** A reader that fills this builder with no text in between, if there is one. */
  into(builder: ColumnBuilder): Read | undefined;
  /** Its name as a branch of an Avro union. */
  readonly name?: string | undefined;
  /** The same bytes with no meaning, for a column that has always held them so. */
  readonly asBytes?: Leaf | undefined;
}

export interface Member {
  /** As the schema has it, and the names that it had before. */
  readonly written: string;
  readonly aliases: readonly string[];
  /** Differs from `written` if another member's differs from that only by case. */
  readonly name: string;
  readonly wire: Wire;
  /** The name in quotes, and a colon. */
  readonly jsonKey: Uint8Array;
  /** Set if the member gets no column, and is as good as absent while it is null. */
  readonly isIncidental: boolean;
}

interface Composite {
  /** Set on a copy that was bound to a table's columns. */
  readonly original?: Wire | undefined;
}

export interface RecordWire extends Composite {
  readonly kind: 'record';
  readonly name?: string | undefined;
  /** The names that it had before. */
  readonly aliases?: readonly string[] | undefined;
  /** Set if Weir made it, only to give its one member a name. */
  readonly isTag?: boolean;
  /** Filled after the record is made, since a member may be of the record's own type. */
  readonly members: Member[];
}

export interface UnionWire extends Composite {
  readonly kind: 'union';
  readonly branches: readonly Wire[];
  readonly isFreeForm?: boolean;
  /** Set if each branch but null has been put in a record of one member, named after its type. */
  readonly isTagged?: boolean;
}

export type Wire =
  | Leaf
  | RecordWire
  | UnionWire
  | { readonly kind: 'null' }
  | (Composite & { readonly kind: 'array'; readonly items: Wire; readonly isFreeForm?: boolean })
  | (Composite & {
      readonly kind: 'map';
      readonly key: Leaf;
      readonly values: Wire;
      readonly isFreeForm?: boolean;
    });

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
  return named({ written: name, aliases: [], wire, isIncidental }, name);
}

export function named(member: Omit<Member, 'name' | 'jsonKey'>, name: string): Member {
  return { ...member, name, jsonKey: Buffer.from(`${JSON.stringify(name)}:`) };
}

export function addMember(
  { members }: RecordWire,
  name: string,
  wire: Wire,
  aliases: readonly string[] = [],
): void {
  members.push(named({ ...memberOf(name, wire), aliases }, distinctName(name, members)));
}

export function tagged(name: string, wire: Wire): RecordWire {
  return { kind: 'record', isTag: true, members: [memberOf(name, wire)] };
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

/** The type that holds every value of the wire type. Undefined if it has only nulls. A struct may be empty. */
export function columnTypeOf(root: Wire): ColumnType | undefined {
  let nodes = 0;
  const typeOf = (wire: Wire, outer: readonly Wire[]): ColumnType | undefined => {
    if (wire.kind === 'null') return undefined;
    // A timestamp_ntz column needs a table feature that some readers lack, so only a declaration makes one.
    if (wire.kind === 'leaf') return wire.type.kind === 'timestamp_ntz' ? { kind: 'timestamp' } : wire.type;
    const original = wire.original ?? wire;
    if (outer.includes(original) || outer.length > MAX_TYPE_DEPTH || ++nodes > MAX_TYPE_NODES) return STRING;
    const inner = (child: Wire): ColumnType | undefined => typeOf(child, [...outer, original]);
    if (wire.kind === 'record') {
      const fields = wire.members.flatMap((member) => {
        const type = member.isIncidental ? undefined : inner(member.wire);
        return type ? [fieldOf(member, type)] : [];
      });
      return { kind: 'struct', fields };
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

function fieldOf({ name, aliases, wire }: Member, type: ColumnType): Field {
  const field = withSourceNames({ name, type, nullable: true }, [name, ...aliases]);
  const recordName = recordNameIn(wire);
  return recordName === undefined ? field : withRecordName(field, recordName);
}

function recordNameIn(wire: Wire): string | undefined {
  if (wire.kind === 'record') return wire.name;
  if (wire.kind === 'leaf' || wire.kind === 'null' || wire.isFreeForm) return undefined;
  if (wire.kind !== 'union') return recordNameIn(wire.kind === 'array' ? wire.items : wire.values);
  const [only, ...others] = wire.branches.filter((branch) => branch.kind !== 'null');
  return only && others.length === 0 ? recordNameIn(only) : undefined;
}

/** Several branches are records whose members differ, or else values that share one column. */
function unionType(types: readonly ColumnType[]): ColumnType | undefined {
  if (types.length <= 1) return types[0];
  if (types.every(({ kind }) => kind === 'struct'))
    return { kind: 'struct', fields: types.flatMap((type) => (type.kind === 'struct' ? type.fields : [])) };
  return types.reduce((a, b) => (isNumeric(a) && isNumeric(b) ? widerNumber(a, b) : STRING));
}

// Walks that need no column: a value as the JSON that means the same, or only checked.

/** `depth` counts the records, arrays and maps around the value. */
export function writeJson(wire: Wire, source: BinarySource, output: Output, depth: number): void {
  if (wire.kind === 'leaf') wire.writeJson(source, output);
  else if (wire.kind === 'null') output.ascii('null');
  else if (wire.kind === 'union') writeJson(source.choice(wire.branches), source, output, depth);
  else {
    checkDepth(depth + 1);
    output.byte(wire.kind === 'array' ? OPEN_BRACKET : OPEN_BRACE);
    const start = output.length;
    if (wire.kind === 'record') {
      for (const member of wire.members) {
        if (skipsAbsent(member, source)) continue;
        if (output.length > start) output.byte(COMMA);
        output.copy(member.jsonKey);
        writeJson(member.wire, source, output, depth + 1);
      }
    } else {
      for (let left = source.block(); left > 0; left = left - 1 || source.block()) {
        if (output.length > start) output.byte(COMMA);
        if (wire.kind === 'map') writeKey(wire.key, source, output);
        writeJson(wire.kind === 'map' ? wire.values : wire.items, source, output, depth + 1);
      }
    }
    output.byte(wire.kind === 'array' ? CLOSE_BRACKET : CLOSE_BRACE);
  }
}

function writeKey(key: Leaf, source: BinarySource, output: Output): void {
  const isBare = key.type.kind !== 'string';
  if (isBare) output.byte(QUOTE);
  key.writeJson(source, output);
  if (isBare) output.byte(QUOTE);
  output.byte(COLON);
}

export function skipValue(wire: Wire, source: BinarySource, depth: number): void {
  if (wire.kind === 'leaf') wire.skip(source);
  else if (wire.kind === 'union') skipValue(source.choice(wire.branches), source, depth);
  else if (wire.kind === 'record') {
    checkDepth(depth + 1);
    for (const member of wire.members) skipValue(member.wire, source, depth + 1);
  } else if (wire.kind !== 'null') {
    checkDepth(depth + 1);
    for (let left = source.block(); left > 0; left = left - 1 || source.block()) {
      if (wire.kind === 'map') wire.key.skip(source);
      skipValue(wire.kind === 'map' ? wire.values : wire.items, source, depth + 1);
    }
  }
}
