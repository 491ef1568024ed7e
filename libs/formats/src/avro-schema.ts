/** Reads an Avro schema for what decoding needs. Defaults and docs say nothing about the bytes. */

import { type ColumnType, decodeUtf8 } from '@weir/columns';
import { branchName } from './binary/bind-wire.ts';
import type { BinarySource, Output } from './binary/bytes.ts';
import {
  BOOLEAN,
  bytesOf,
  DATE,
  DOUBLE,
  decimalOf,
  enumOf,
  FLOAT,
  INT,
  LONG,
  STRING,
  type TimeUnit,
  timestampOf,
  unscaledOf,
} from './binary/leaves.ts';
import {
  addMember,
  distinctName,
  type Leaf,
  NULL,
  type RecordWire,
  tagged,
  type Wire,
} from './binary/wire.ts';
import {
  boundFor,
  CONNECT_DECIMAL,
  CONNECT_TIMES,
  decimalTypeOf,
  isDebeziumTime,
  isScale,
  scaledText,
  TIMES_OF_DAY,
  timeOfDayText,
  VARIABLE_DECIMAL,
  ZONED_TIMESTAMP,
} from './connect/logical-types.ts';
import {
  binarySchema,
  isJsonObject,
  type JsonObject,
  type MessageSchema,
  type SchemaText,
} from './schemas/message-schema.ts';

const LEAVES = {
  boolean: BOOLEAN,
  int: INT,
  long: LONG,
  float: FLOAT,
  double: DOUBLE,
  string: STRING,
  bytes: bytesOf(),
};
const PRIMITIVES: ReadonlyMap<unknown, Wire> = new Map<unknown, Wire>([
  ['null', NULL],
  ...Object.entries(LEAVES).map(([name, leaf]): [string, Wire] => [name, { ...leaf, name }]),
]);

export function avroSchema({ text, references, label }: SchemaText, isConfluent: boolean): MessageSchema {
  const parser = new AvroParser();
  for (const reference of references) parser.parse(JSON.parse(reference.text), '');
  const root = parser.parse(JSON.parse(text), '');
  const isBareBytes = isConfluent && root === PRIMITIVES.get('bytes');
  return binarySchema(label, { root, reorder: isBareBytes ? prefixLength : undefined });
}

/** Confluent's serializers write a message of type `bytes` with no length. */
function prefixLength(source: BinarySource, output: Output): void {
  output.long(source.end - source.at);
  output.copy(source.bytes, source.at, source.end);
}

function listIn(node: JsonObject, key: string): unknown[] {
  const list = node[key];
  if (!Array.isArray(list)) throw new Error(`${String(node.name)} has no list of ${key}`);
  return list;
}

/** Without their namespaces. */
function aliasesIn({ aliases }: JsonObject): string[] {
  return Array.isArray(aliases) ? aliases.map((alias) => String(alias).split('.').at(-1)!) : [];
}

function nameIn(node: unknown): string {
  if (!isJsonObject(node) || typeof node.name !== 'string') throw new Error('a type or field has no name');
  return node.name;
}

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** As Avro prescribes, a logical type that is unknown leaves its base type. */
function logicalType(node: JsonObject, size?: number): Leaf | undefined {
  const { type } = node;
  const logical = String(node.logicalType ?? CONNECT_TIMES.get(node['connect.name']));
  if (type === 'bytes' || type === 'fixed') return decimalLeaf(node, size);
  if (logical === 'date' && type === 'int') return DATE;
  const time = type === 'long' && /^(local-)?timestamp-(millis|micros|nanos)$/.exec(logical);
  return time ? timestampOf(time[2] as TimeUnit, time[1] ? 'timestamp_ntz' : 'timestamp') : undefined;
}

class AvroParser {
  private readonly named = new Map<string, Wire>();

  parse(node: unknown, namespace: string): Wire {
    if (typeof node === 'string') return this.lookUp(node, namespace);
    if (Array.isArray(node)) return this.union(node, namespace);
    if (!isJsonObject(node)) throw new Error('a type is missing');
    switch (node.type) {
      case 'record':
      case 'error':
        return this.record(node, namespace);
      case 'enum':
        return this.define(node, namespace, enumOf(listIn(node, 'symbols').map(String)));
      case 'fixed': {
        const size = Number(node.size);
        if (!isCount(size)) throw new Error(`${nameIn(node)} has no size`);
        return this.define(node, namespace, logicalType(node, size) ?? bytesOf(size));
      }
      case 'array':
        return { kind: 'array', items: this.parse(node.items, namespace) };
      case 'map':
        return { kind: 'map', key: STRING, values: this.parse(node.values, namespace) };
      default: {
        const leaf = connectLeaf(node) ?? logicalType(node);
        return leaf
          ? { ...withInfinity(leaf, node), name: String(node.type) }
          : this.parse(node.type, namespace);
      }
    }
  }

  private lookUp(name: string, namespace: string): Wire {
    const wire = PRIMITIVES.get(name) ?? this.named.get(`${namespace}.${name}`) ?? this.named.get(name);
    if (!wire) throw new Error(`the type ${name} is not defined`);
    return wire;
  }

  private define<T extends Leaf | RecordWire>(node: JsonObject, outer: string, unnamed: T): T {
    const wire = { ...unnamed, name: nameIn(node).split('.').at(-1) };
    this.named.set(fullName(node, outer), wire);
    return wire;
  }

  private record(node: JsonObject, outer: string): Wire {
    if (fullName(node, outer) === VARIABLE_DECIMAL) return this.define(node, outer, VARIABLE_DECIMAL_LEAF);
    const record = this.define<RecordWire>(node, outer, {
      kind: 'record',
      aliases: aliasesIn(node),
      members: [],
    });
    const namespace = fullName(node, outer).split('.').slice(0, -1).join('.');
    for (const field of listIn(node, 'fields')) {
      const name = nameIn(field);
      addMember(
        record,
        name,
        this.parse((field as JsonObject).type, namespace),
        aliasesIn(field as JsonObject),
      );
    }
    return record;
  }

  /** A choice between types becomes a record with a member for each, so that no value loses its type. */
  private union(nodes: readonly unknown[], namespace: string): Wire {
    const branches = nodes.map((node) => this.parse(node, namespace));
    const present = branches.filter((branch) => branch !== NULL);
    const areAll = (...names: string[]): boolean =>
      present.every((branch) => names.some((name) => branch === PRIMITIVES.get(name)));
    if (present.length <= 1 || areAll('int', 'long') || areAll('float', 'double'))
      return { kind: 'union', branches };
    const tags: { name: string }[] = [];
    const withTag = (branch: Wire): Wire => {
      tags.push({ name: distinctName(branchName(branch), tags) });
      return tagged(tags.at(-1)!.name, branch);
    };
    return {
      kind: 'union',
      isTagged: true,
      branches: branches.map((each) => (each === NULL ? each : withTag(each))),
    };
  }
}

function fullName(node: JsonObject, outer: string): string {
  const name = nameIn(node);
  const namespace = typeof node.namespace === 'string' ? node.namespace : outer;
  return name.includes('.') || namespace === '' ? name : `${namespace}.${name}`;
}

// Types that Kafka Connect's Avro converter marks only with a name of its own.

/** A value that reaches its column only by way of JSON. */
function asJson(type: ColumnType, read: (source: BinarySource) => string): Leaf {
  return {
    kind: 'leaf',
    type,
    skip: read,
    writeJson: (source, output) => output.ascii(read(source)),
    into: () => undefined,
  };
}

const VARIABLE_DECIMAL_LEAF: Leaf = asJson(STRING.type, (source) => {
  const scale = source.int();
  const start = source.take(source.long());
  return scaledText(unscaledOf(source.bytes, start, source.at), scale);
});

function connectLeaf({ type, 'connect.name': name }: JsonObject): Leaf | undefined {
  if (name === ZONED_TIMESTAMP && type === 'string') return { ...STRING, type: { kind: 'timestamp' } };
  const unit = TIMES_OF_DAY.get(name);
  if (!unit || (type !== 'int' && type !== 'long')) return undefined;
  return asJson(STRING.type, (source) => `"${timeOfDayText(source.exactLong(), unit)}"`);
}

/** The leaf, reading Debezium's infinite times as bounds. Its direct readers leave such values to `writeJson`. */
function withInfinity(leaf: Leaf, { type, 'connect.name': name }: JsonObject): Leaf {
  const { kind } = leaf.type;
  if (!isDebeziumTime(name) || (kind !== 'date' && kind !== 'timestamp')) return leaf;
  const writeJson: Leaf['writeJson'] = (source, output) => {
    const start = source.at;
    const value = type === 'string' ? decodeUtf8(source.bytes, source.text(), source.at) : source.exactLong();
    const bound = boundFor(kind, value);
    if (bound) return output.quoted(bound);
    source.at = start;
    return leaf.writeJson(source, output);
  };
  return { ...leaf, writeJson };
}

/** Databases have scales that Avro forbids, such as Oracle's 127 and -2, and converters write them all the same. */
function decimalLeaf(node: JsonObject, size: number | undefined): Leaf | undefined {
  const isMarked = node['connect.name'] === CONNECT_DECIMAL;
  if (!isMarked && node.logicalType !== 'decimal') return undefined;
  const parameters = isJsonObject(node['connect.parameters']) ? node['connect.parameters'] : {};
  const scale = Number(node.scale ?? parameters.scale ?? (node.logicalType === 'decimal' ? 0 : undefined));
  if (!isScale(scale)) return undefined;
  const type = decimalTypeOf(node.precision ?? parameters['connect.decimal.precision'], scale);
  const text = (source: BinarySource): string =>
    scaledText(unscaledOf(source.bytes, source.take(size ?? source.long()), source.at), scale);
  const leaf =
    type.kind === 'decimal' && scale >= 0 ? decimalOf(type.precision, scale, size) : asJson(type, text);
  return { ...leaf, asBytes: bytesOf(size) };
}
