import type { ColumnType, Field } from '@weir/columns';
import type { DecodeInput } from './record-decoder.ts';

/** The types as which the inputs read one place in a message. A field with no claims is unknown. */
export type Claims = readonly ColumnType[];

export function foldCase(name: string): string {
  return name.toLowerCase();
}

/** An input at `a.b` claims the message as `struct<a: struct<b: ...>>`. */
export function claimsOfMessage(inputs: readonly DecodeInput[]): Claims {
  return inputs.map((input) =>
    input.path.reduceRight<ColumnType>(
      (type, name) => ({ kind: 'struct', fields: [{ name, type, nullable: true }] }),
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

export function claimsOfField(claims: Claims, name: string): Claims {
  const folded = foldCase(name);
  const found = [...claimsOfAnyField(claims)];
  for (const type of claims) {
    const field = type.kind === 'struct' ? fieldsByName(type.fields).get(folded) : undefined;
    if (field) found.push(field.type);
  }
  return found;
}

/** The claims that hold whatever a field is called. */
export function claimsOfAnyField(claims: Claims): Claims {
  return claims.flatMap((type) => (type.kind === 'map' ? type.value : isWhole(type) ? type : []));
}

export function claimsOfElement(claims: Claims): Claims {
  return claims.flatMap((type) => (type.kind === 'array' ? type.element : isWhole(type) ? type : []));
}

const fieldIndexes = new WeakMap<readonly Field[], Map<string, Field>>();

function fieldsByName(fields: readonly Field[]): Map<string, Field> {
  let index = fieldIndexes.get(fields);
  if (!index) {
    index = new Map(fields.map((field) => [foldCase(field.name), field]));
    fieldIndexes.set(fields, index);
  }
  return index;
}
