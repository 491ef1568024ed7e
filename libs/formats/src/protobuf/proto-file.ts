import { createRequire } from 'node:module';
import type { Enum, Field, MapField, Namespace, Type } from 'protobufjs';
import { bytesOf } from '../binary/leaves.ts';
import { addMember, type Leaf, memberOf, optional, type RecordWire, type Wire } from '../binary/wire.ts';
import { binarySchema, type MessageSchema, type SchemaText } from '../schemas/message-schema.ts';
import { IMPLIED_FILES, protoTextOf } from './proto-text.ts';
import { type FieldLayout, MessageLayout } from './reorder.ts';
import { enumScalar, type MessageCodec, SCALARS, type Scalar, wellKnownCodec } from './scalars.ts';

/** Holds the bytes of fields that the schema lacks. No column can have this name, so they are rescued. */
export const UNKNOWN_FIELDS = '(unknown fields)';

let library: typeof import('protobufjs') | undefined;

/** Loaded on first use, so that other formats start without it. */
function protobuf(): typeof import('protobufjs') {
  library ??= createRequire(import.meta.url)('protobufjs');
  return library!;
}

/** The files that a .proto file imports. */
export function protoImports(text: string): string[] {
  const { imports = [], weakImports = [] } = protobuf().parse(text);
  return [...imports, ...weakImports];
}

function messagesIn(namespace: Namespace | null): Type[] {
  return (namespace?.nestedArray ?? []).filter((nested) => nested instanceof protobuf().Type);
}

function withNested(type: Type): Type[] {
  return [type, ...messagesIn(type).flatMap(withNested)];
}

/** The name that a compiler gives to the entries of a map field. */
function mapEntryName(field: string): string {
  return `${field.replace(/(?:^_*|_+)(.?)/g, (_, first: string) => first.toUpperCase())}Entry`;
}

/**
 * By each message's path of names: its nested messages as a compiler lists them, with an unnamed entry type for
 * each map field. protobufjs keeps fields apart from nested types, so their order is taken from the text.
 */
function compiledOrder(text: string): Map<string, string[]> {
  const tokens = protobuf().tokenize(text, false);
  const order = new Map<string, string[]>();
  const open: string[][] = [[]];
  let declared: string | undefined;
  for (let token = tokens.next(), before = ''; token !== null; before = token, token = tokens.next()) {
    const path = open.at(-1)!;
    const isMessage =
      (before === 'message' && tokens.peek() === '{') || (before === 'group' && tokens.peek() === '=');
    if (isMessage) declared = token;
    if (isMessage || (before === 'map' && token === '<'))
      order.set(path.join('.'), [...(order.get(path.join('.')) ?? []), isMessage ? token : '']);
    // A string comes as three tokens: its content, between its quotes.
    if ((token === '"' || token === "'") && tokens.next() !== null) tokens.next();
    if (token === '}' && open.length > 1) open.pop();
    if (token !== '{') continue;
    open.push(declared === undefined ? path : [...path, declared]);
    declared = undefined;
  }
  return order;
}

/** The messages of a .proto file, with its imports resolved. */
export class ProtoFile {
  /** In the order written, which message indexes count by. */
  private readonly messages: readonly Type[];
  private readonly compiledOrder: ReadonlyMap<string, readonly string[]>;
  private readonly label: string;
  private sorted: readonly (Type | undefined)[] | undefined;
  private readonly codecs = new Map<Type, MessageCodec>();
  private readonly schemas = new Map<Type, MessageSchema>();

  constructor({ text: stated, references, label }: SchemaText) {
    const text = protoTextOf(stated);
    const { Root, parse, common } = protobuf();
    const root = new Root();
    const { package: name, imports = [] } = parse(text, root, { keepCase: true });
    this.messages = messagesIn(name ? (root.lookup(`.${name}`) as Namespace) : root);
    this.compiledOrder = compiledOrder(text);
    this.label = label;
    const given = new Map(references.map((reference) => [reference.name, reference.text]));
    const files = new Set([...imports, ...given.keys()]);
    for (const file of files) {
      const builtIn = common.get(file);
      const source = given.get(file) ?? IMPLIED_FILES.get(file);
      if (builtIn) root.addJSON(builtIn.nested ?? {});
      else if (source !== undefined)
        for (const next of parse(protoTextOf(source), root, { keepCase: true }).imports ?? [])
          files.add(next);
    }
    // Extensions of types that are absent declare custom options, which say nothing about the bytes.
    root.deferred.length = 0;
    root.resolveAll();
  }

  /**
   * By its place among the file's messages, and then among each one's nested messages. Most serializers count a
   * map field as one, and Java's does not if the text has none, so there may be two. The likelier comes first.
   */
  atIndexes(indexes: readonly number[]): MessageSchema[] {
    if (indexes.length === 1)
      return this.messages[indexes[0]!] ? [this.schemaOf(this.messages[indexes[0]!]!)] : [];
    const follow = (countsMaps: boolean): Type | undefined => {
      let type: Type | undefined;
      const path: string[] = [];
      for (const index of indexes) {
        const nested: readonly Type[] = type ? messagesIn(type) : this.messages;
        const name = countsMaps ? this.compiledOrder.get(path.join('.'))?.[index] : nested[index]?.name;
        type = nested.find((each) => each.name === name);
        if (!type) break;
        path.push(type.name);
      }
      return type;
    };
    return [...new Set([follow(true), follow(false)])].flatMap((type) => (type ? this.schemaOf(type) : []));
  }

  /** By its place among all the file's messages, sorted by full name, as Glue counts. Each map field adds one. */
  atSortedIndex(index: number): MessageSchema | undefined {
    this.sorted ??= this.messages
      .flatMap(withNested)
      .flatMap((type): [string, Type | undefined][] => [
        [type.fullName, type],
        ...type.fieldsArray
          .filter(({ map }) => map)
          .map(({ name }): [string, undefined] => [`${type.fullName}.${mapEntryName(name)}`, undefined]),
      ])
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, type]) => type);
    const type = this.sorted[index];
    return type && this.schemaOf(type);
  }

  /** A name may leave out the package, and a file with one message needs none. */
  named(name: string | undefined): MessageSchema {
    const all = this.messages.flatMap(withNested);
    const exact = all.filter(({ fullName }) => fullName === `.${name}`);
    const partial =
      name === undefined ? this.messages : all.filter(({ fullName }) => fullName.endsWith(`.${name}`));
    const found = exact.length > 0 ? exact : partial;
    if (found.length === 1) return this.schemaOf(found[0]!);
    throw new Error(`set messageName to one of: ${all.map(({ fullName }) => fullName.slice(1)).join(', ')}`);
  }

  private schemaOf(type: Type): MessageSchema {
    let schema = this.schemas.get(type);
    if (!schema) {
      const { wire, copy } = this.codecOf(type);
      schema = binarySchema(`${this.label} (${type.name})`, {
        root: wire,
        reorder: (source, output) => copy(source, output, 0),
      });
      this.schemas.set(type, schema);
    }
    return schema;
  }

  private codecOf(type: Type): MessageCodec {
    const known = this.codecs.get(type);
    if (known) return known;
    const layout = new MessageLayout();
    const record: RecordWire = { kind: 'record', members: [] };
    const wellKnown = wellKnownCodec(type.fullName, layout);
    this.codecs.set(type, wellKnown ?? { wire: record, copy: layout.copy });
    for (const field of type.fieldsArray) {
      const { wire, value, rule } = this.fieldOf(field, !wellKnown && hasPresence(field));
      const rivals = (field.partOf?.fieldsArray ?? []).filter((other) => other !== field).map(({ id }) => id);
      layout.add({ number: field.id, value, rule, rivals });
      // An extension is named by its full path.
      addMember(record, field.name.split('.').at(-1)!, wire);
    }
    record.members.push(memberOf(UNKNOWN_FIELDS, optional(bytesOf()), true));
    return this.codecs.get(type)!;
  }

  private fieldOf(field: Field, isOptional: boolean): Pick<FieldLayout, 'value' | 'rule'> & { wire: Wire } {
    if (field.map) return this.mapOf((field as Field & MapField).keyType, field);
    // A registry may spell a map as what it is short for.
    const entry = field.resolvedType?.options?.map_entry
      ? (field.resolvedType as Type).fieldsById
      : undefined;
    if (entry?.[1] && entry[2]) return this.mapOf(entry[1].type, entry[2]);
    const { wire, value } = this.valueOf(field);
    if (field.repeated) return { wire: { kind: 'array', items: wire }, value, rule: 'repeated' };
    return isOptional ? { wire: optional(wire), value, rule: 'optional' } : { wire, value, rule: 'implicit' };
  }

  private mapOf(keyType: string, values: Field): ReturnType<ProtoFile['fieldOf']> {
    const key = SCALARS.get(keyType);
    if (!key) throw new Error(`a map cannot have keys of type ${keyType}`);
    const { wire, value } = this.valueOf(values);
    const entry = new MessageLayout();
    entry.add({ number: 1, value: key, rule: 'implicit', rivals: [] });
    entry.add({ number: 2, value, rule: 'implicit', rivals: [] });
    return {
      wire: { kind: 'map', key: key.wire as Leaf, values: wire },
      value: entry.copyFixed,
      rule: 'repeated',
    };
  }

  private valueOf({ type, resolvedType }: Field): Pick<FieldLayout, 'value'> & { wire: Wire } {
    if (resolvedType instanceof protobuf().Type) {
      const { wire, copy } = this.codecOf(resolvedType);
      return { wire, value: copy };
    }
    const scalar: Scalar = resolvedType ? enumScalar((resolvedType as Enum).valuesById) : SCALARS.get(type)!;
    return { wire: scalar.wire, value: scalar };
  }
}

function hasPresence(field: Field): boolean {
  return Boolean(field.hasPresence) || field.resolvedType instanceof protobuf().Type;
}
