/** Rearranges a binary schema for the columns that its earlier versions have made. The bytes are read as before. */
import { type Field, isNumeric } from '@weir/columns';
import { claimedFields, foldCase } from '../field-matching.ts';
import { type Binding, boundNames, inferredKind, insideField, insideItems } from '../schemas/binding.ts';
import { bytesOf, FLOAT_AS_DOUBLE, STRING } from './leaves.ts';
import {
  distinctName,
  type Leaf,
  named,
  type RecordWire,
  tagged,
  type UnionWire,
  type Wire,
} from './wire.ts';

const NUMBER_TAGS = ['int', 'long', 'float', 'double'];

/** The name of the type, without its namespace. */
export function branchName(wire: Wire): string {
  return wire.kind === 'leaf' || wire.kind === 'record' ? (wire.name ?? '') : wire.kind;
}

/** The same object if nothing changes. `outer` lists what encloses it: where a type recurs, it is only text. */
export function bindWire(wire: Wire, binding: Binding, outer: readonly Wire[] = []): Wire {
  if (wire.kind === 'null' || binding.claims.length === 0 || outer.includes(wire)) return wire;
  if ('isFreeForm' in wire && wire.isFreeForm) return wire;
  if (wire.kind === 'union' && wire.isTagged) return bindTagged(wire, binding, [...outer, wire]);
  const tag = wire.kind === 'union' ? undefined : tagOfLoneBranch(wire, binding);
  if (tag !== undefined) return tagged(tag, bindWire(wire, insideField(binding, tag), outer));
  return bindUntagged(wire, binding, outer);
}

function bindUntagged(wire: Wire, binding: Binding, outer: readonly Wire[]): Wire {
  const inner = (child: Wire, within: Binding): Wire => bindWire(child, within, [...outer, wire]);
  switch (wire.kind) {
    case 'leaf':
      return bindLeaf(wire, binding);
    case 'record': {
      const names = boundNames(
        wire.members.map(({ written }) => written),
        binding,
      );
      const members = wire.members.map((member, index) => {
        const name = names[index]!;
        const own = inner(member.wire, insideField(binding, name));
        return own === member.wire && name === member.name ? member : named({ ...member, wire: own }, name);
      });
      return members.every((member, index) => member === wire.members[index])
        ? wire
        : { ...wire, members, original: wire };
    }
    case 'union': {
      const branches = wire.branches.map((branch) => inner(branch, binding));
      return branches.every((branch, index) => branch === wire.branches[index])
        ? wire
        : { ...wire, branches, original: wire };
    }
    case 'array': {
      const items = inner(wire.items, insideItems(binding));
      return items === wire.items ? wire : { ...wire, items, original: wire };
    }
    case 'map': {
      const values = inner(wire.values, insideItems(binding));
      return values === wire.values ? wire : { ...wire, values, original: wire };
    }
    default:
      return wire;
  }
}

function bindLeaf(leaf: Leaf, binding: Binding): Leaf {
  const kind = inferredKind(binding);
  if (leaf.type.kind === 'float' && (kind === 'double' || kind === 'decimal')) return FLOAT_AS_DOUBLE;
  // Avro and Protobuf let a string become bytes.
  if (leaf.skip === STRING.skip && kind === 'binary') return bytesOf();
  return (binding.column?.type.kind === 'binary' && leaf.asBytes) || leaf;
}

/** The field that holds a branch of this name. A number may have been promoted since. */
function fieldOfBranch(
  name: string,
  fields: readonly Field[],
  otherBranches: readonly string[],
): Field | undefined {
  const own = fields.find((field) => foldCase(field.name) === foldCase(name));
  if (own || !NUMBER_TAGS.includes(name)) return own;
  return fields.find((field) => NUMBER_TAGS.includes(field.name) && !otherBranches.includes(field.name));
}

/** The names that a record had before, but for those that other branches have now. */
function formerNames(wire: Wire, branches: readonly Wire[] = []): string[] {
  const aliases = wire.kind === 'record' ? (wire.aliases ?? []) : [];
  return aliases.filter((alias) => !branches.some((branch) => branchName(branch) === alias));
}

function fieldOfFormerName(
  wire: Wire,
  fields: readonly Field[],
  branches?: readonly Wire[],
): Field | undefined {
  const names = formerNames(wire, branches);
  return fields.find(({ name, type }) => type.kind === 'struct' && names.includes(name));
}

function countShared({ members }: RecordWire, fields: readonly Field[]): number {
  const names = new Set(fields.map(({ name }) => foldCase(name)));
  return members.filter(({ written }) => names.has(foldCase(written))).length;
}

/** For a type that is alone here, but is one branch among several in the column. */
function tagOfLoneBranch(wire: Wire, { column }: Binding): string | undefined {
  if (column?.type.kind !== 'struct') return undefined;
  const { fields } = column.type;
  if (wire.kind === 'record') {
    const held = column.field.decoding?.recordName;
    if (held === undefined ? countShared(wire, fields) > 0 : [wire.name, ...formerNames(wire)].includes(held))
      return undefined;
  }
  const field = fieldOfBranch(branchName(wire), fields, []) ?? fieldOfFormerName(wire, fields);
  return wire.kind !== 'record' || field?.type.kind === 'struct' ? field?.name : undefined;
}

/** The record that the column held by itself before it had a choice, if it did. Older tables do not name it. */
function untaggedRecord(branches: readonly Wire[], binding: Binding): RecordWire | undefined {
  const records = branches.filter((branch) => branch.kind === 'record');
  const held = binding.column?.field.decoding?.recordName;
  if (held !== undefined)
    return records.find((record) => [record.name, ...formerNames(record, branches)].includes(held));
  const tags = new Set(branches.map((branch) => foldCase(branchName(branch))));
  const others = claimedFields(binding.claims).filter(({ name }) => !tags.has(foldCase(name)));
  const fields = claimedFields(binding.claims);
  const [best] = records
    .filter((record) => !fieldOfBranch(branchName(record), fields, []) && countShared(record, others) > 0)
    .sort((a, b) => countShared(b, others) - countShared(a, others));
  return best;
}

/** A union that has gained branches keeps its earlier one where it was. */
function bindTagged(union: UnionWire, binding: Binding, outer: readonly Wire[]): Wire {
  const bare = union.branches.map((branch) => (branch.kind === 'record' ? branch.members[0]!.wire : branch));
  const type = binding.column?.type;
  const isOneValue = bare.some((branch) =>
    branch.kind === 'leaf'
      ? type?.kind === 'string' ||
        type?.kind === branch.type.kind ||
        (type && isNumeric(type) && isNumeric(branch.type))
      : branch.kind === type?.kind,
  );
  if (type && type.kind !== 'struct' && isOneValue) {
    const branches = bare.map((branch) => bindUntagged(branch, binding, outer));
    return { kind: 'union', branches, original: union };
  }
  const fields = claimedFields(binding.claims);
  const untagged = untaggedRecord(bare, binding);
  const taken: { name: string }[] = [...(untagged?.members ?? [])];
  const branches = union.branches.map((branch, index) => {
    const own = bare[index]!;
    if (branch.kind !== 'record') return branch;
    if (own === untagged) return outer.includes(own) ? own : bindUntagged(own, binding, outer);
    const tag = branch.members[0]!.name;
    const field = fieldOfBranch(tag, fields, bare.map(branchName)) ?? fieldOfFormerName(own, fields, bare);
    const name = distinctName(field?.name ?? tag, taken);
    taken.push({ name });
    const bound = bindWire(own, insideField(binding, name), outer);
    return bound === own && name === tag ? branch : tagged(name, bound);
  });
  return branches.every((branch, index) => branch === union.branches[index])
    ? union
    : { ...union, branches, original: union };
}
