/** A record without its dropped fields. All that is stored is made from this copy, so nothing can let them through. */
import { isUtf8 } from 'node:buffer';
import type { RowFault } from '@weir/columns';
import {
  type DropPaths,
  dropsInSchema,
  dropsInside,
  jsonOfMessage,
  jsonWithout,
  type MessageSchema,
  textWithout,
} from '@weir/formats';
import { cursorOf, type RecordCursor } from '@weir/kafka';
import type { RecordChunk } from '../records/record-chunk.ts';
import type { Body, Item } from './item.ts';
import type { Drops } from './reshaping.ts';

export const NO_BYTES: Uint8Array = new Uint8Array(0);

export interface Redacted extends Pick<Item, 'key' | 'unsearched'> {
  readonly cursor: RecordCursor;
  readonly value: Body;
  readonly hasOtherKey: boolean;
}

export function isFault(schema: Body['schema']): schema is RowFault {
  return schema !== undefined && 'code' in schema;
}

/** `schema` is the one for what is left. */
export function bodyWithout(body: Body, paths: DropPaths, schema: Body['schema']): Body {
  const json = isFault(body.schema) ? body.schema : jsonWithout(body.bytes, paths);
  return json instanceof Uint8Array ? { bytes: json, schema } : { bytes: NO_BYTES, schema: json };
}

/** `value` has lost its fields already. A raw one has none, and so cannot be shown to be free of them. */
export function redact(
  chunk: RecordChunk,
  record: number,
  value: Body,
  drops: Drops,
  isRaw: boolean,
): Redacted {
  const { keys } = chunk;
  const given = keys.isAbsent(record)
    ? null
    : chunk.bytes[record]!.subarray(keys.starts[record], keys.ends[record]);
  const key = given ? keyWithout(chunk, record, drops.key) : { isSearched: true };
  const headers = chunk.headersAt(record).flatMap((header) => {
    const inside = dropsInside(drops.headers, header.key);
    return inside
      ? { ...header, value: header.value && textWithout(header.value, [...drops.headers, ...inside]) }
      : [];
  });
  const cursor = cursorOf({
    offset: chunk.offsetAt(record),
    timestampMs: chunk.timestampsMs[record]!,
    key: key.left === undefined ? given : key.left,
    value: chunk.values.isAbsent(record) ? null : value.bytes,
    headers,
  });
  return {
    cursor,
    value,
    key: key.left ? { bytes: key.left, schema: key.schema } : undefined,
    hasOtherKey: key.left !== undefined,
    unsearched: { key: !key.isSearched, value: isRaw || isFault(value.schema) },
  };
}

interface RedactedKey {
  /** Undefined if the key stays as it is. */
  readonly left?: Uint8Array | null | undefined;
  readonly schema?: MessageSchema | undefined;
  readonly isSearched: boolean;
}

function keyWithout(chunk: RecordChunk, record: number, paths: DropPaths): RedactedKey {
  const { key, schema } = chunk.keyAt(record);
  if (isFault(schema)) return { isSearched: false };
  const json = schema ? jsonOfMessage(schema, key, 0, key.length) : key;
  if (!(json instanceof Uint8Array)) return { isSearched: false };
  const left = textWithout(json, schema ? dropsInSchema(schema, paths) : paths);
  if (left !== json) return { left, schema: schema && { label: schema.label, fields: [] }, isSearched: true };
  // Bytes that are not text may be a record in a format that the config does not name.
  return { isSearched: schema !== undefined || (isUtf8(key) && !key.some((byte) => byte < 9)) };
}
