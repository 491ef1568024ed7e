/** What a table already has at one place in a message. A schema is read so that its values land where earlier ones did. */
import type { ColumnType, Field } from '@weir/columns';
import { type Claims, claimedFields, foldCase, indexOfClaims, namesOf } from '../field-matching.ts';

export interface Binding {
  readonly claims: Claims;
  /** The column or nested field that holds the place, and its type here. */
  readonly column?: { readonly field: Field; readonly type: ColumnType } | undefined;
}

function isColumn({ decoding }: Field): boolean {
  return decoding?.column !== undefined;
}

export function insideField({ claims }: Binding, key: string): Binding {
  const fields = indexOfClaims(claims)
    .matches(key)
    .map(({ named }) => named);
  const field = fields.find(isColumn);
  return { claims: fields.map(({ type }) => type), column: field && { field, type: field.type } };
}

/** For the elements of an array, or the values of a map. */
export function insideItems({ claims, column }: Binding): Binding {
  const itemsOf = (type: ColumnType): ColumnType[] =>
    type.kind === 'array' ? [type.element] : type.kind === 'map' ? [type.value] : [];
  const [type] = column ? itemsOf(column.type) : [];
  return { claims: claims.flatMap(itemsOf), column: column && type && { ...column, type } };
}

/** The kind of an inferred column here. It may have followed another schema, and this one's values must follow it. */
export function inferredKind({ column }: Binding): ColumnType['kind'] | undefined {
  return column?.field.decoding?.isExact ? column.type.kind : undefined;
}

/**
 * A name for each of a record's fields. Of two that would share a column, such as `id` and `ID`, the one that has
 * it keeps its name, and the other is `ID_2`, whichever comes first in this version of the schema.
 */
export function boundNames(written: readonly string[], { claims }: Binding): string[] {
  const fields = claimedFields(claims);
  const chosen = indexOfClaims(claims).choose(written);
  const spellings = new Map<string, Set<string>>();
  for (const name of [...written, ...fields.filter(isColumn).map(({ name }) => name)])
    spellings.set(foldCase(name), (spellings.get(foldCase(name)) ?? new Set<string>()).add(name));
  const exactTakers = (name: string): Field[] =>
    indexOfClaims(claims)
      .matches(name)
      .flatMap(({ named }) => (namesOf(named).includes(name) ? named : []));
  const hasLost = (name: string): boolean =>
    exactTakers(name).some(isColumn) && !exactTakers(name).some((field) => chosen.get(field) === name);

  const names = written.map((name) => {
    if (exactTakers(name).some(isColumn) && !hasLost(name)) return name;
    const hasRival = spellings.get(foldCase(name))!.size > 1 || hasLost(name);
    const isItsOwn = (field: Field): boolean =>
      /^(.*)_\d+$/s.exec(field.name)?.[1] === name && !written.includes(field.name);
    return (
      (hasRival ? fields.find(isItsOwn)?.name : undefined) ??
      (exactTakers(name).length > 0 && !hasLost(name) ? name : undefined)
    );
  });
  const taken = new Set(names.flatMap((name) => (name === undefined ? [] : foldCase(name))));
  const reserved = new Set(
    [...written, ...fields.flatMap(({ name, decoding }) => (decoding?.isExact ? name : []))].map(foldCase),
  );
  return written.map((name, index) => {
    let bound = names[index];
    if (bound === undefined && !taken.has(foldCase(name)) && !hasLost(name)) bound = name;
    for (let count = 2; bound === undefined; count++) {
      const folded = foldCase(`${name}_${count}`);
      if (!taken.has(folded) && !reserved.has(folded)) bound = `${name}_${count}`;
    }
    taken.add(foldCase(bound));
    return bound;
  });
}
