/** Which of a message's fields the inputs take, and under which spellings. */
import {
  type ColumnType,
  type Decoding,
  type Field,
  type FieldPath,
  innermostType,
  recordNameOf,
  sourceNames,
  takesAnyText,
  withInnermostType,
} from '@weir/columns';
import type { DecodeInput } from './record-decoder.ts';

/** The types as which the inputs read one place in a message. A field with no claims is unknown. */
export type Claims = readonly ColumnType[];

/** What wants a field of an object. */
export type Named = Pick<Field, 'name' | 'decoding'>;

export function foldCase(name: string): string {
  return name.toLowerCase();
}

export function namesOf({ name, decoding }: Named): readonly string[] {
  return decoding?.names ?? [name];
}

export function stepOf({ path, decoding, via }: DecodeInput, depth: number): Named {
  return { name: path[depth]!, decoding: depth === path.length - 1 ? decoding : via?.[depth] };
}

/** Equal for those that always take the same field. */
export function identityOf(named: Named): string {
  return JSON.stringify([namesOf(named), Boolean(named.decoding?.isSpelledExactly)]);
}

export interface Match<T> {
  readonly named: T;
  /** Of several keys in one object the lowest rank wins, and then the first. The others are unknown to it. */
  readonly rank: number;
}

export class NameIndex<T extends Named> {
  private readonly byFoldedName = new Map<string, T[]>();

  constructor(all: readonly T[]) {
    for (const named of all) {
      for (const folded of new Set(namesOf(named).map(foldCase)))
        this.byFoldedName.set(folded, [...(this.byFoldedName.get(folded) ?? []), named]);
    }
  }

  matches(key: string): Match<T>[] {
    return (this.byFoldedName.get(foldCase(key)) ?? []).flatMap((named) => {
      const names = namesOf(named);
      if (names.includes(key)) return { named, rank: names.indexOf(key) };
      return named.decoding?.isSpelledExactly ? [] : { named, rank: names.length };
    });
  }

  /** The key that each takes, of those in one object. */
  choose(keys: Iterable<string>): Map<T, string> {
    const ranks = new Map<T, number>();
    const chosen = new Map<T, string>();
    for (const key of keys) {
      for (const { named, rank } of this.matches(key)) {
        if (rank >= (ranks.get(named) ?? Infinity)) continue;
        ranks.set(named, rank);
        chosen.set(named, key);
      }
    }
    return chosen;
  }
}

/** An input at `a.b` claims the message as `struct<a: struct<b: ...>>`. */
export function claimsOfMessage(inputs: readonly DecodeInput[]): Claims {
  return inputs.map((input) =>
    input.path.reduceRight<ColumnType>(
      (type, _, depth) => ({ kind: 'struct', fields: [{ ...stepOf(input, depth), type, nullable: true }] }),
      input.type,
    ),
  );
}

/** Whether some input takes the value whole, as a string column takes an object's text. */
export function isTakenWhole(claims: Claims): boolean {
  return claims.some(isWhole);
}

function isWhole(type: ColumnType): boolean {
  return type.kind !== 'struct' && type.kind !== 'array' && type.kind !== 'map';
}

export function claimedFields(claims: Claims): Field[] {
  return claims.flatMap((type) => (type.kind === 'struct' ? type.fields : []));
}

const indexes = new WeakMap<object, NameIndex<Field>>();

export function indexOfClaims(claims: Claims): NameIndex<Field> {
  // Lists of claims are made afresh on each walk, but a lone type is the same object.
  const key = claims.length === 1 ? claims[0]! : claims;
  if (!indexes.has(key)) indexes.set(key, new NameIndex(claimedFields(claims)));
  return indexes.get(key)!;
}

export function claimsOfField(claims: Claims, key: string): Claims {
  const matches = indexOfClaims(claims).matches(key);
  return [...claimsOfAnyField(claims), ...matches.map(({ named }) => named.type)];
}

/** The claims that hold whatever a field is called. */
export function claimsOfAnyField(claims: Claims): Claims {
  return claims.flatMap((type) => (type.kind === 'map' ? type.value : isWhole(type) ? type : []));
}

export function claimsOfElement(claims: Claims): Claims {
  return claims.flatMap((type) => (type.kind === 'array' ? type.element : isWhole(type) ? type : []));
}

// A field's metadata says under which names, and how strictly, messages fill its column.

/** What more there is to say of the last of `along`, which lists a field after its parents. */
export type DecodingOf = (along: readonly Field[], path: FieldPath) => Decoding;

/** The fields of one struct, each with a `decoding` at every depth. */
export function withDecodings(
  fields: readonly Field[],
  more: DecodingOf,
  parents: readonly Field[] = [],
): Field[] {
  const firstNames = new Set(fields.map((field) => sourceNames(field)[0]));
  // A field that has come to have a column of its own is no longer another name for this one.
  const lists = fields.map((field) =>
    sourceNames(field).filter((name, i) => i === 0 || !firstNames.has(name)),
  );
  const owners = new Map<string, number>();
  for (const folded of lists.flatMap((names) => [...new Set(names.map(foldCase))]))
    owners.set(folded, (owners.get(folded) ?? 0) + 1);
  return fields.map((field, index) => {
    const along = [...parents, field];
    const names = lists[index]!;
    const column = along.map(({ name }) => name);
    const isSpelledExactly = names.some((name) => owners.get(foldCase(name))! > 1);
    const decoding = {
      names,
      isSpelledExactly,
      takesAnyText: takesAnyText(field),
      recordName: recordNameOf(field),
      column,
      ...more(along, column),
    };
    const inner = innermostType(field.type);
    if (inner.kind !== 'struct') return { ...field, decoding };
    const type = withInnermostType(field.type, {
      ...inner,
      fields: withDecodings(inner.fields, more, along),
    });
    return { ...field, type, decoding };
  });
}
