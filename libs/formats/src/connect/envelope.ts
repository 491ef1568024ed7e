/** Kafka Connect's own schemas, whose logical types give a plain JSON value another meaning. */
import {
  ByteKeyMap,
  type ColumnType,
  decodeUtf8,
  type Field,
  formatDate,
  formatDateTime,
  type RowFault,
} from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { Malformed, type Output } from '../binary/bytes.ts';
import { microsOf, type TimeUnit } from '../binary/leaves.ts';
import { CLOSE_BRACE, CLOSE_BRACKET, COMMA, OPEN_BRACE, OPEN_BRACKET, QUOTE } from '../json/characters.ts';
import { JsonSource } from '../json/source.ts';
import { elementsAt, isNumberAt, loadDocument, membersAt } from '../json/walk.ts';
import { type Binding, boundNames, inferredKind, insideField, insideItems } from '../schemas/binding.ts';
import type { Framing } from '../schemas/framing.ts';
import { isJsonObject, type JsonObject, type MessageSchema } from '../schemas/message-schema.ts';
import {
  boundFor,
  CONNECT_DECIMAL,
  CONNECT_TIMES,
  checkedScale,
  decimalText,
  decimalTypeOf,
  isDebeziumTime,
  TIMES_OF_DAY,
  timeOfDayText,
  VARIABLE_DECIMAL,
  variableDecimalAt,
  ZONED_TIMESTAMP,
} from './logical-types.ts';

/** Writes the value at `at` as it is meant. Returns false, with nothing written, if it has another shape. */
type Rewrite = (at: number, output: Output) => boolean;

interface Meaning {
  readonly type: ColumnType;
  /** Absent if the JSON already means what it says. */
  readonly rewrite?: Rewrite | undefined;
}

const STRING: ColumnType = { kind: 'string' };
const PRIMITIVES = new Map<unknown, ColumnType>([
  ['int8', { kind: 'byte' }],
  ['int16', { kind: 'short' }],
  ['int32', { kind: 'integer' }],
  ['int64', { kind: 'long' }],
  ['float', { kind: 'float' }],
  ['double', { kind: 'double' }],
  ['boolean', { kind: 'boolean' }],
  ['string', STRING],
  ['bytes', { kind: 'binary' }],
]);

const source = new JsonSource();

/** The payloads given to it must be valid JSON. Throws `Malformed` if the schema is not one of Connect's. */
function connectSchema(node: unknown, binding: Binding = { claims: [] }): MessageSchema {
  const isLoneValue = !isJsonObject(node) || node.type !== 'struct';
  const { type, rewrite } = meaningOf(node, isLoneValue ? insideField(binding, 'value') : binding);
  const fields = type.kind === 'struct' ? type.fields : [];
  const rewriteJson = (payload: Uint8Array, output: Output): void => {
    source.load(payload);
    if (isLoneValue) output.ascii('{"value":');
    write(rewrite, 0, output);
    if (isLoneValue) output.byte(CLOSE_BRACE);
  };
  const label = "the schema in a message's envelope";
  const bind = (other: Binding): MessageSchema => connectSchema(node, other);
  if (isLoneValue)
    return { label, fields: [{ name: 'value', type, nullable: true }], rewriteJson, isLoneValue, bind };
  return rewrite ? { label, fields, rewriteJson, bind } : { label, fields, bind };
}

function write(rewrite: Rewrite | undefined, at: number, output: Output): void {
  if (!rewrite?.(at, output)) output.copy(source.bytes, at, source.skipValue(at, 0));
}

function writeAll<T>(
  items: readonly T[],
  [open, close]: readonly [number, number],
  output: Output,
  each: (item: T) => void,
): true {
  output.byte(open);
  for (const [i, item] of items.entries()) {
    if (i > 0) output.byte(COMMA);
    each(item);
  }
  output.byte(close);
  return true;
}

function members(
  rewriteOf: (name: string) => Rewrite | undefined,
  nameOf = (name: string): string => name,
): Rewrite {
  return (at, output) =>
    source.bytes[at] === OPEN_BRACE &&
    writeAll(membersAt(source, at), [OPEN_BRACE, CLOSE_BRACE], output, ({ name, valueStart }) => {
      output.copy(Buffer.from(`${JSON.stringify(nameOf(name))}:`));
      write(rewriteOf(name), valueStart, output);
    });
}

function elements(item: Rewrite): Rewrite {
  return (at, output) =>
    source.bytes[at] === OPEN_BRACKET &&
    writeAll(elementsAt(source, at), [OPEN_BRACKET, CLOSE_BRACKET], output, (start) =>
      write(item, start, output),
    );
}

function fromInteger(format: (value: bigint) => string): Rewrite {
  return (at, output) => {
    const text = decodeUtf8(source.bytes, at, source.skipValue(at, 0));
    if (!/^-?\d{1,19}$/.test(text)) return false;
    output.quoted(format(BigInt(text)));
    return true;
  };
}

function rewriteVariableDecimal(at: number, output: Output): boolean {
  const text = variableDecimalAt(source, at);
  if (text !== undefined) output.ascii(text);
  return text !== undefined;
}

function rewriteInfinity(at: number, output: Output): boolean {
  const bound = source.bytes[at] === QUOTE ? boundFor('timestamp', source.stringAt(at)) : undefined;
  if (bound) output.quoted(bound);
  return bound !== undefined;
}

/** The very double that the float is, as its stored values became when their column was widened. */
function floatAsDouble(at: number, output: Output): boolean {
  const value = Math.fround(Number(source.textAt(at)));
  if (isNumberAt(source, at) && Number.isFinite(value)) output.ascii(value.toExponential());
  return isNumberAt(source, at) && Number.isFinite(value);
}

function textAsBytes(at: number, output: Output): boolean {
  if (source.bytes[at] === QUOTE) output.quoted(Buffer.from(source.stringAt(at)).toString('base64'));
  return source.bytes[at] === QUOTE;
}

function meaningOf(node: unknown, binding: Binding): Meaning {
  if (!isJsonObject(node)) throw new Malformed('has a schema in its envelope that lacks a type');
  if (node.name === CONNECT_DECIMAL)
    return decimalMeaning(isJsonObject(node.parameters) ? node.parameters : {});
  if (node.name === ZONED_TIMESTAMP) return { type: { kind: 'timestamp' }, rewrite: rewriteInfinity };
  if (node.name === VARIABLE_DECIMAL) return { type: STRING, rewrite: rewriteVariableDecimal };
  const clockUnit = TIMES_OF_DAY.get(node.name);
  if (clockUnit) return { type: STRING, rewrite: fromInteger((value) => timeOfDayText(value, clockUnit)) };
  const time = CONNECT_TIMES.get(node.name);
  const bound = isDebeziumTime(node.name) ? boundFor : undefined;
  if (time === 'date')
    return {
      type: { kind: 'date' },
      rewrite: fromInteger((days) => bound?.('date', days) ?? formatDate(Number(BigInt.asIntN(53, days)))),
    };
  if (time) {
    const unit = time.split('-')[1] as TimeUnit;
    return {
      type: { kind: 'timestamp' },
      rewrite: fromInteger(
        (value) => bound?.('timestamp', value) ?? `${formatDateTime(microsOf(value, unit))}Z`,
      ),
    };
  }
  if (node.type === 'struct' && Array.isArray(node.fields)) return structMeaning(node.fields, binding);
  if (node.type === 'map') return mapMeaning(node, insideItems(binding));
  if (node.type === 'array') {
    const { type, rewrite } = meaningOf(node.items, insideItems(binding));
    return {
      type: { kind: 'array', element: type, containsNull: true },
      rewrite: rewrite && elements(rewrite),
    };
  }
  const type = PRIMITIVES.get(node.type);
  if (!type) throw new Malformed('has a schema in its envelope with a type that Kafka Connect lacks');
  const kind = inferredKind(binding);
  if (type.kind === 'string' && kind === 'binary') return { type: { kind }, rewrite: textAsBytes };
  return type.kind === 'float' && (kind === 'double' || kind === 'decimal')
    ? { type, rewrite: floatAsDouble }
    : { type };
}

function structMeaning(nodes: readonly unknown[], binding: Binding): Meaning {
  const fields: Field[] = [];
  const byName = new Map<string, Meaning & { name: string }>();
  const writtenNames = nodes.map((node) => (isJsonObject(node) ? String(node.field) : ''));
  for (const [index, name] of boundNames(writtenNames, binding).entries()) {
    const meaning = meaningOf(nodes[index], insideField(binding, name));
    const written = writtenNames[index]!;
    fields.push({ name, type: meaning.type, nullable: true });
    if (meaning.rewrite || name !== written) byName.set(written, { ...meaning, name });
  }
  const rewrite = members(
    (name) => byName.get(name)?.rewrite,
    (name) => byName.get(name)?.name ?? name,
  );
  return {
    type: { kind: 'struct', fields },
    rewrite: byName.size > 0 ? rewrite : undefined,
  };
}

/** A map whose keys are not strings is written as a list of pairs, and becomes a list of structs. */
function mapMeaning({ keys, values }: JsonObject, items: Binding): Meaning {
  const key = meaningOf(keys, insideField(items, 'key'));
  const value = meaningOf(values, key.type.kind === 'string' ? items : insideField(items, 'value'));
  if (key.type.kind === 'string') {
    const type: ColumnType = { kind: 'map', key: STRING, value: value.type, valueContainsNull: true };
    return { type, rewrite: value.rewrite && members(() => value.rewrite) };
  }
  const fields = Object.entries({ key, value }).map(([name, { type }]) => ({ name, type, nullable: true }));
  const pair: Rewrite = (at, output) => {
    const starts = source.bytes[at] === OPEN_BRACKET ? elementsAt(source, at) : [];
    if (starts.length !== 2) return false;
    output.ascii('{"key":');
    write(key.rewrite, starts[0]!, output);
    output.ascii(',"value":');
    write(value.rewrite, starts[1]!, output);
    output.byte(CLOSE_BRACE);
    return true;
  };
  return {
    type: { kind: 'array', element: { kind: 'struct', fields }, containsNull: true },
    rewrite: elements(pair),
  };
}

/** Written as base64 of the unscaled value, or as a number. */
function decimalMeaning(parameters: JsonObject): Meaning {
  const scale = checkedScale(Number(parameters.scale));
  const rewrite: Rewrite = (at, output) => {
    if (source.bytes[at] !== QUOTE) return false;
    output.ascii(decimalText(source.stringAt(at), scale));
    return true;
  };
  return { type: decimalTypeOf(parameters['connect.decimal.precision'], scale), rewrite };
}

const NO_ENVELOPE: RowFault = {
  code: 'invalid_encoding',
  message: 'The message is not a Kafka Connect envelope, an object of "schema" and "payload" alone',
};
const MAX_REMEMBERED_BYTES = 4 << 20;

const envelope = new JsonSource();
/** Every message repeats its schema, so each spelling is parsed once. */
let schemas = new ByteKeyMap<MessageSchema>();
let rememberedBytes = 0;

function schemaAt(start: number, end: number): MessageSchema {
  let schema = schemas.get(envelope.bytes, start, end);
  if (schema) return schema;
  // Each two bytes may become an object.
  needMemory(((end - start) / 2) * OBJECT_BYTES);
  schema = connectSchema(JSON.parse(decodeUtf8(envelope.bytes, start, end)));
  rememberedBytes += end - start;
  if (rememberedBytes > MAX_REMEMBERED_BYTES) {
    schemas = new ByteKeyMap();
    rememberedBytes = end - start;
  }
  schemas.add(envelope.bytes, start, end, schema);
  return schema;
}

/** What Kafka Connect's JsonConverter writes with `schemas.enable`. */
export class ConnectFraming implements Framing {
  bodyStart = 0;
  bodyEnd = 0;

  open(bytes: Uint8Array, start: number, end: number): MessageSchema | RowFault | undefined {
    this.bodyStart = start;
    this.bodyEnd = end;
    const at = loadDocument(envelope, bytes.subarray(start, end));
    if (typeof at !== 'number') return at;
    if (envelope.bytes[at] !== OPEN_BRACE) return NO_ENVELOPE;
    const members = membersAt(envelope, at);
    const [schema, payload] = ['schema', 'payload'].map((wanted) =>
      members.find(({ name }) => name === wanted),
    );
    if (!schema || !payload || members.length > 2) return NO_ENVELOPE;
    this.bodyStart = start + payload.valueStart;
    this.bodyEnd = start + payload.valueEnd;
    try {
      return envelope.isNull(schema.valueStart) ? undefined : schemaAt(schema.valueStart, schema.valueEnd);
    } catch (error) {
      if (error instanceof Malformed) return error.fault;
      throw error;
    }
  }
}
