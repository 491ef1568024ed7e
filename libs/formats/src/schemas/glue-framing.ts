/** AWS Glue Schema Registry's wire format: a version byte, a compression byte, a schema version's UUID, the body. */
import { inflateSync } from 'node:zlib';
import { needMemory } from '@weir/runtime';
import { Malformed } from '../binary/bytes.ts';
import { MAX_RECORD_BYTES } from '../record-decoder.ts';

export const GLUE_HEADER_BYTES = 18;
const MAGIC = 3;
const PLAIN = 0;
const ZLIB = 5;

/** Undefined for a message in another format. */
export function glueSchemaId(bytes: Uint8Array, start: number, end: number): string | undefined {
  const isGlue =
    end - start >= GLUE_HEADER_BYTES &&
    bytes[start] === MAGIC &&
    (bytes[start + 1] === PLAIN || bytes[start + 1] === ZLIB);
  return isGlue ? uuidAt(bytes, start + 2) : undefined;
}

/** Undefined if the message is not compressed. Throws `Malformed`. */
export function inflatedBody(bytes: Uint8Array, start: number, end: number): Uint8Array | undefined {
  if (bytes[start + 1] !== ZLIB) return undefined;
  let inflated: Buffer;
  try {
    inflated = inflateSync(bytes.subarray(start + GLUE_HEADER_BYTES, end), {
      maxOutputLength: MAX_RECORD_BYTES,
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE')
      throw new Malformed('is not valid zlib data');
    throw new Malformed(`inflates to more than ${MAX_RECORD_BYTES} bytes`, 'record_too_large');
  }
  // A short result is the start of a buffer of 16 KiB, which must not stay for as long as it does.
  needMemory(inflated.buffer.byteLength + inflated.length);
  return Buffer.from(inflated);
}

export function uuidAt(bytes: Uint8Array, at: number): string {
  const hex = Buffer.from(bytes.buffer, bytes.byteOffset + at, 16).toString('hex');
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}
