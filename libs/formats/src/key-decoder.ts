/** Reads a Kafka key in place of a message, for the records that have nothing else to say which row they mean. */
import type { RowFault } from '@weir/columns';
import { Malformed, Output } from './binary/bytes.ts';
import { foldCase } from './field-matching.ts';
import { OPEN_BRACE, QUOTE } from './json/characters.ts';
import { JsonSource } from './json/source.ts';
import { type JsonMember, type JsonSpan, loadDocument, membersAt } from './json/walk.ts';
import type { DecodedColumns, DecodeInput, DecodePlan, RecordDecoder } from './record-decoder.ts';
import type { MessageSchema } from './schemas/message-schema.ts';
import { jsonOfMessage } from './schemas/schema-decoder.ts';

const source = new JsonSource();
const message = new Output();

const OTHER_FIELDS: RowFault = {
  code: 'key_mismatch',
  message: "The key has a field that is no part of the table's key",
};

/** A key's fields, or the place in `source` of its one value. Neither if it is text that is not JSON. */
interface OpenKey {
  readonly members?: readonly JsonMember[];
  readonly value?: JsonSpan;
}

function openKey(bytes: Uint8Array, start: number, end: number, schema?: MessageSchema): OpenKey | RowFault {
  const json = schema ? jsonOfMessage(schema, bytes, start, end) : bytes.subarray(start, end);
  if (!(json instanceof Uint8Array)) return json;
  const valueStart = loadDocument(source, json);
  if (typeof valueStart !== 'number') return valueStart.code === 'record_too_large' ? valueStart : {};
  if (source.bytes[valueStart] === QUOTE)
    return { value: { valueStart, valueEnd: source.skipString(valueStart) } };
  if (source.bytes[valueStart] !== OPEN_BRACE) return {};
  const members = membersAt(source, valueStart);
  return schema?.isLoneValue ? { value: members[0]! } : { members };
}

/** The names of a key's fields: none for a plain key, and undefined for one that cannot be read. */
export function keyFieldNames(key: Uint8Array, schema?: MessageSchema): string[] | undefined {
  const opened = openKey(key, 0, key.length, schema);
  return 'code' in opened ? undefined : (opened.members ?? []).map(({ name }) => name);
}

function memberAt(
  members: readonly JsonMember[],
  [name, ...rest]: readonly string[],
): JsonMember | undefined {
  const member =
    members.findLast((each) => each.name === name) ??
    members.findLast((each) => foldCase(each.name) === foldCase(name ?? ''));
  if (!member || rest.length === 0) return member;
  const isObject = source.bytes[member.valueStart] === OPEN_BRACE;
  return isObject ? memberAt(membersAt(source, member.valueStart), rest) : undefined;
}

/**
 * An input is the key's field at the same path, or else the one with the path's last name. A key with no fields
 * is the value of the only input. Under `reject`, every field of the key must be wanted.
 */
export class KeyDecoder implements RecordDecoder {
  private readonly inner: RecordDecoder;
  private readonly paths: ReadonlyMap<Uint8Array, readonly (readonly string[])[]>;
  private readonly roots: ReadonlySet<string> | undefined;

  /** `createJsonDecoder` makes the decoder for the values, once they have been picked out. */
  constructor(plan: DecodePlan, createJsonDecoder: (plan: DecodePlan) => RecordDecoder) {
    const flat = (path: readonly string[]): string => foldCase(path.join('.'));
    const inputs = plan.inputs.map((input) => ({
      ...input,
      path: [flat(input.path)],
      decoding: input.decoding && { ...input.decoding, names: undefined, isSpelledExactly: false },
    }));
    this.inner = createJsonDecoder({ ...plan, inputs, unknownFields: 'ignore' });
    // A column may hold a field of another name, and one that was renamed has several.
    const placesOf = ({ path, decoding }: DecodeInput): (readonly string[])[] =>
      decoding?.names?.map((name) => [...path.slice(0, -1), name]) ?? [path];
    const distinct = new Map(plan.inputs.map((input) => [flat(input.path), placesOf(input)]));
    this.paths = new Map(
      [...distinct].map(([name, places]) => [
        Buffer.from(`${JSON.stringify(name)}:`),
        [...places, ...places.map((path) => path.slice(-1))],
      ]),
    );
    this.roots =
      plan.unknownFields === 'reject' ? new Set([...distinct.values()].flat().map(flat)) : undefined;
  }

  decode(bytes: Uint8Array, start: number, end: number, schema?: MessageSchema): RowFault | undefined {
    const key = openKey(bytes, start, end, schema);
    if ('code' in key) return key;
    const { roots } = this;
    if (roots && key.members?.some(({ name }) => !roots.has(foldCase(name)))) return OTHER_FIELDS;
    try {
      this.writeMessage(key);
    } catch (error) {
      if (error instanceof Malformed) return error.fault;
      throw error;
    }
    return this.inner.decode(message.bytes, 0, message.length, schema);
  }

  finish(): DecodedColumns {
    return this.inner.finish();
  }

  private writeMessage({ members, value }: OpenKey): void {
    message.length = 0;
    message.ascii('{');
    for (const [jsonKey, paths] of members || this.paths.size === 1 ? this.paths : []) {
      if (message.length > 1) message.ascii(',');
      message.copy(jsonKey);
      const found = members
        ? paths.reduce<JsonMember | undefined>((first, path) => first ?? memberAt(members, path), undefined)
        : value;
      if (found) message.copy(source.bytes, found.valueStart, found.valueEnd);
      else if (members) message.ascii('null');
      else message.jsonString(source.bytes, 0, source.end);
    }
    message.ascii('}');
  }
}
