/** Column types from a JSON Schema. What it leaves open gets no type here, and is inferred from the data. */
import { type ColumnType, type Field, innermostType, markAnyText } from '@weir/columns';
import { isJsonObject, type JsonObject, type MessageSchema, type SchemaText } from './message-schema.ts';

const STRING: ColumnType = { kind: 'string' };
/** For what has no one type: it is kept as its JSON text. */
const ANY_TEXT: ColumnType = { kind: 'string' };
const SCALARS = new Map<unknown, ColumnType>([
  ['boolean', { kind: 'boolean' }],
  ['integer', { kind: 'long' }],
  ['number', { kind: 'double' }],
  ['string', STRING],
]);
const FORMATS = new Map<unknown, ColumnType>([
  ['date-time', { kind: 'timestamp' }],
  ['date', { kind: 'date' }],
]);
const MAX_NODES = 20_000;
const MAX_DEPTH = 64;

export function jsonSchema({ text, references, label }: SchemaText): MessageSchema {
  const documents = new Map(
    references.map((reference): [string, unknown] => [reference.name, JSON.parse(reference.text)]),
  );
  const root: unknown = JSON.parse(text);
  const type = new TypeFinder(documents).typeOf(root, root, []);
  return { label, fields: type?.kind === 'struct' ? type.fields : [], isUnchecked: true };
}

/** The type that holds the values of both. */
function either(a: ColumnType, b: ColumnType): ColumnType {
  if (a.kind === 'struct' && b.kind === 'struct') return structOf([...a.fields, ...b.fields]);
  if (a.kind === 'array' && b.kind === 'array') return { ...a, element: either(a.element, b.element) };
  if (a.kind === 'map' && b.kind === 'map') return { ...a, value: either(a.value, b.value) };
  if (a.kind === b.kind) return b === ANY_TEXT ? b : a;
  return [a, b].every(({ kind }) => kind === 'long' || kind === 'double') ? { kind: 'double' } : ANY_TEXT;
}

function structOf(fields: readonly Field[]): ColumnType {
  const byName = new Map<string, Field>();
  for (const field of fields) {
    const earlier = byName.get(field.name);
    byName.set(field.name, earlier ? { ...earlier, type: either(earlier.type, field.type) } : field);
  }
  const marked = (field: Field): Field =>
    innermostType(field.type) === ANY_TEXT ? markAnyText(field) : field;
  return { kind: 'struct', fields: [...byName.values()].map(marked) };
}

class TypeFinder {
  private nodes = 0;

  constructor(private readonly documents: ReadonlyMap<string, unknown>) {}

  typeOf(node: unknown, document: unknown, outer: readonly unknown[]): ColumnType | undefined {
    if (!isJsonObject(node)) return undefined;
    if (outer.includes(node) || outer.length > MAX_DEPTH || ++this.nodes > MAX_NODES) return ANY_TEXT;
    const path = [...outer, node];
    const inner = (child: unknown): ColumnType | undefined => this.typeOf(child, document, path);
    const types = [
      typeof node.$ref === 'string' ? this.referredType(node.$ref, document, path) : undefined,
      ...[node.type ?? (node.properties ? 'object' : [])].flat().map((name) => namedType(name, node, inner)),
      ...[node.allOf, node.oneOf, node.anyOf].flat().map(inner),
    ].filter((type) => type !== undefined);
    return types.length > 0 ? types.reduce(either) : undefined;
  }

  private referredType(reference: string, own: unknown, outer: readonly unknown[]): ColumnType | undefined {
    const [name = '', pointer = ''] = reference.split('#');
    const document = name === '' ? own : this.documents.get(name);
    let node = document;
    if (pointer !== '' && !pointer.startsWith('/')) return undefined;
    for (const step of pointer.split('/').slice(1)) {
      node = isJsonObject(node) ? node[step.replaceAll('~1', '/').replaceAll('~0', '~')] : undefined;
    }
    return this.typeOf(node, document, outer);
  }
}

function namedType(
  name: unknown,
  node: JsonObject,
  inner: (child: unknown) => ColumnType | undefined,
): ColumnType | undefined {
  if (name === 'array') {
    const element = inner(node.items);
    return element && { kind: 'array', element, containsNull: true };
  }
  if (name !== 'object') return (name === 'string' && FORMATS.get(node.format)) || SCALARS.get(name);
  if (!isJsonObject(node.properties)) {
    const value = inner(node.additionalProperties);
    return value && { kind: 'map', key: STRING, value, valueContainsNull: true };
  }
  const fields = Object.entries(node.properties).flatMap(([field, child]): Field[] => {
    const type = inner(child);
    return type ? [{ name: field, type, nullable: true }] : [];
  });
  return fields.length > 0 ? structOf(fields) : undefined;
}
