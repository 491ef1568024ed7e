/** Takes a Debezium change event apart, into a row that any JSON decoder reads and what happened to it. */
import { decodeUtf8, type RowFault } from '@weir/columns';
import { foldCase } from '../field-matching.ts';
import { OPEN_BRACE, OPEN_BRACKET, QUOTE } from '../json/characters.ts';
import { JsonSource } from '../json/source.ts';
import {
  elementsAt,
  type JsonMember,
  type JsonSpan,
  loadDocument,
  membersAt,
  withValues,
} from '../json/walk.ts';
import type { MessageSchema } from '../schemas/message-schema.ts';
import { jsonOfMessage } from '../schemas/schema-decoder.ts';
import { type Position, positionOf, stampOf } from './stamp.ts';

/** A snapshot's read, an insert, an update, a delete and a truncate. */
const OPERATIONS = ['r', 'c', 'u', 'd', 't'] as const;

const SNAPSHOT_EDGES = new Map<unknown, ChangeEvent['snapshotEdge']>([
  ['first', 'first'],
  ['first_in_data_collection', 'first'],
  ['last', 'last'],
  ['last_in_data_collection', 'last'],
]);

export interface ChangeEvent {
  readonly op: (typeof OPERATIONS)[number];
  readonly position: Position;
  readonly stamp: string;
  /** The source table's name, after its database's and its schema's. */
  readonly source: string;
  /** Set for the row that begins or ends a snapshot of its table. An incremental one has neither. */
  readonly snapshotEdge: 'first' | 'last' | undefined;
  /** Postgres's id of the transaction, which all rows of one snapshot share. */
  readonly transaction: string | undefined;
  /** A JSON object: the row after the change, or before a delete. Undefined if the event has none. */
  readonly row: Uint8Array | undefined;
  /** For an update: the row before it, if the database logs that. */
  readonly before?: Uint8Array | undefined;
  /** The row's own. */
  readonly schema: MessageSchema | undefined;
  /** The fields, in lower case, that held a placeholder. */
  readonly unavailable: readonly string[];
}

const source = new JsonSource();
const rowSchemas = new WeakMap<MessageSchema, MessageSchema>();

function notAnEvent(problem: string): RowFault {
  return { code: 'invalid_envelope', message: `The message is not a Debezium change event: ${problem}` };
}

function rowSchemaOf(envelope: MessageSchema): MessageSchema {
  if (!rowSchemas.has(envelope)) {
    const { label, isUnchecked } = envelope;
    const type = envelope.fields.find(({ name }) => name === 'after')?.type;
    rowSchemas.set(envelope, { label, isUnchecked, fields: type?.kind === 'struct' ? type.fields : [] });
  }
  return rowSchemas.get(envelope)!;
}

function textOf(members: readonly JsonMember[], wanted: string): string | undefined {
  const member = members.findLast(({ name }) => name === wanted);
  if (!member || source.isNull(member.valueStart)) return undefined;
  const { valueStart, valueEnd } = member;
  return source.bytes[valueStart] === QUOTE
    ? source.stringAt(valueStart)
    : decodeUtf8(source.bytes, valueStart, valueEnd);
}

function objectIn(members: readonly JsonMember[], wanted: string): JsonMember | undefined {
  const member = members.findLast(({ name }) => name === wanted);
  return member && source.bytes[member.valueStart] === OPEN_BRACE ? member : undefined;
}

/** Placeholders are looked for only if `blanked` is given, and those in its fields become null. */
export function readChangeEvent(
  message: Uint8Array,
  schema: MessageSchema | undefined,
  blanked: ReadonlySet<string> | undefined,
): ChangeEvent | RowFault {
  const json = schema ? jsonOfMessage(schema, message, 0, message.length) : message;
  const start = json instanceof Uint8Array ? loadDocument(source, json) : json;
  if (typeof start !== 'number') return start;
  if (source.bytes[start] !== OPEN_BRACE) return notAnEvent('it is no object');
  const members = membersAt(source, start);
  const opText = textOf(members, 'op');
  const op = OPERATIONS.find((each) => each === opText);
  if (!op) return notAnEvent(`it has no "op" that is one of ${OPERATIONS.join(', ')}`);
  const image = op === 't' ? undefined : objectIn(members, op === 'd' ? 'before' : 'after');
  if (!image && op !== 'd' && op !== 't') return notAnEvent('it has no row in "after"');

  const origin = objectIn(members, 'source');
  const originMembers = origin ? membersAt(source, origin.valueStart) : [];
  const field = (name: string): string | undefined => textOf(originMembers, name);
  const position = positionOf(field, op === 'r');
  const table = ['db', 'schema', 'table'].flatMap((name) => field(name) ?? []).join('.');

  const row = image && withNullPlaceholders(image, op === 'd' ? undefined : blanked);
  const before = op === 'u' ? objectIn(members, 'before') : undefined;
  return {
    op,
    before: before && source.bytes.slice(before.valueStart, before.valueEnd),
    position,
    stamp: stampOf(position, field, op === 'r', table),
    source: table,
    transaction: op === 'r' ? field('txId') : undefined,
    snapshotEdge: op === 'r' ? SNAPSHOT_EDGES.get(field('snapshot')) : undefined,
    row: row?.row,
    schema: schema && rowSchemaOf(schema),
    unavailable: row?.unavailable ?? [],
  };
}

interface RowWithGaps {
  readonly row: Uint8Array;
  readonly unavailable: readonly string[];
}

function withNullPlaceholders(image: JsonSpan, blanked: ReadonlySet<string> | undefined): RowWithGaps {
  const placeholders = blanked ? membersAt(source, image.valueStart).filter(isPlaceholder) : [];
  const nulls = placeholders.filter(({ name }) => blanked!.has(foldCase(name)));
  return {
    row: withValues(source, image, new Map(nulls.map((field) => [field, 'null']))),
    unavailable: placeholders.map(({ name }) => foldCase(name)),
  };
}

// What Debezium sends for a large value that an update left alone, in each type's spelling.

const TEXT = '__debezium_unavailable_value';
/** What Java's `UUID.nameUUIDFromBytes` makes of the text. */
const UUID = 'b68a35a7-17ad-35b3-af2a-ae46edb4545a';
const BYTES = Buffer.from(TEXT);
const AS_MAP = { [TEXT]: TEXT };
const SCALARS = [TEXT, BYTES.toString('base64'), BYTES.toString('base64url'), BYTES.toString('hex')];
const SPELLINGS = new Set(
  [...SCALARS, ...SCALARS.map((each) => [each]), [UUID], AS_MAP, JSON.stringify(AS_MAP)].map((each) =>
    JSON.stringify(each),
  ),
);
/** A message that holds none of these has no placeholder of text, bytes, UUIDs or, in JSON, whole numbers. */
export const PLACEHOLDER_TRACES: readonly Buffer[] = [
  TEXT.slice(TEXT.indexOf('z')),
  BYTES.toString('base64').slice(0, -4),
  BYTES.toString('hex'),
  UUID,
  BYTES.join(','),
].map((text) => Buffer.from(text));
const MAX_BYTES = 2048;
const MAX_SPELLING_BYTES = 128;

function isPlaceholder({ valueStart, valueEnd }: JsonMember): boolean {
  const length = valueEnd - valueStart;
  if (length < TEXT.length || length > MAX_BYTES) return false;
  const textAt = (start: number, end: number): string => decodeUtf8(source.bytes, start, end);
  if (length <= MAX_SPELLING_BYTES) {
    const text = textAt(valueStart, valueEnd);
    if (SPELLINGS.has(text.startsWith('"') ? text : text.replace(/\s*([[\]{}:])\s*/g, '$1'))) return true;
  }
  if (source.bytes[valueStart] !== OPEN_BRACKET) return false;
  // An array of numbers or times has an element for each letter. In any encoding, they repeat as the letters do.
  const starts = elementsAt(source, valueStart);
  if (starts.length !== TEXT.length) return false;
  const elements = starts.map((start) => textAt(start, source.skipValue(start, 0)));
  return elements.every((element, i) => elements.indexOf(element) === TEXT.indexOf(TEXT[i]!));
}

// Changes to a database's row, as a JSON object.

/** The row, which must be valid, with other names for its members, and without those whose new name is null. */
export function withMemberNames(row: Uint8Array, names: ReadonlyMap<string, string | null>): Uint8Array {
  source.load(row);
  const parts = membersAt(source, 0)
    .filter(({ name }) => names.get(name) !== null)
    .flatMap(({ name, valueStart, valueEnd }, index) => [
      Buffer.from(`${index > 0 ? ',' : ''}${JSON.stringify(names.get(name) ?? name)}:`),
      row.subarray(valueStart, valueEnd),
    ]);
  return Buffer.concat([Buffer.from('{'), ...parts, Buffer.from('}')]);
}

/** For a row that has no envelope, as `readChangeEvent` for one that has. Undefined if it holds no placeholder. */
export function withoutPlaceholders(json: Uint8Array, blanked: ReadonlySet<string>): RowWithGaps | undefined {
  const valueStart = loadDocument(source, json);
  if (typeof valueStart !== 'number' || source.bytes[valueStart] !== OPEN_BRACE) return undefined;
  const found = withNullPlaceholders({ valueStart, valueEnd: json.length }, blanked);
  return found.unavailable.length > 0 ? found : undefined;
}
