/** Avro container files. avsc encodes the records; its streams would compile the schema again for every file. */
import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type Avro from 'avsc';

/** A number while that is exact, so each value has one form and `===` compares them. */
export type Long = number | bigint;

const MAGIC = Buffer.from('Obj\x01', 'latin1');
const MAX_COMPILED_SCHEMAS = 64;

export function longOf(value: bigint): Long {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

const SYNC = { type: 'fixed', name: 'sync', size: 16 } as const;
const HEADER = JSON.stringify({
  type: 'record',
  name: 'header',
  fields: [
    { name: 'magic', type: { type: 'fixed', name: 'magic', size: MAGIC.length } },
    { name: 'meta', type: { type: 'map', values: 'bytes' } },
    { name: 'sync', type: SYNC },
  ],
});
const BLOCK = JSON.stringify({
  type: 'record',
  name: 'block',
  fields: [
    { name: 'count', type: 'long' },
    { name: 'data', type: 'bytes' },
    { name: 'sync', type: SYNC },
  ],
});

const EXACT_LONG = {
  fromBuffer: (bytes: Buffer): Long => longOf(bytes.readBigInt64LE()),
  toBuffer: (value: Long): Buffer => {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeBigInt64LE(BigInt(value));
    return bytes;
  },
  fromJSON: Number,
  toJSON: Number,
  isValid: (value: unknown): boolean => typeof value === 'bigint' || Number.isSafeInteger(value),
  compare: (a: Long, b: Long): number => Number(a > b) - Number(a < b),
};

const compiled = new Map<string, Avro.Type>();

/** avsc is loaded here, so that the threads which only shape rows never pay for it. */
function typeOf(schemaText: string): Avro.Type {
  let type = compiled.get(schemaText);
  if (type) return type;
  if (compiled.size >= MAX_COMPILED_SCHEMAS) compiled.clear();
  const avro = createRequire(import.meta.url)('avsc') as typeof Avro;
  const exactLong = avro.types.LongType.__with(EXACT_LONG);
  type = avro.Type.forSchema(JSON.parse(schemaText), {
    wrapUnions: false,
    typeHook: (schema) =>
      schema === 'long' || (schema as { type?: unknown }).type === 'long' ? exactLong : undefined,
  });
  compiled.set(schemaText, type);
  return type;
}

/** The header holds `schema` as given, field ids included. */
export function encodeAvro(
  schema: object,
  header: Readonly<Record<string, string>>,
  records: readonly object[],
): Uint8Array {
  const schemaText = JSON.stringify(schema);
  const type = typeOf(schemaText);
  const data = deflateRawSync(Buffer.concat(records.map((record) => type.toBuffer(record))));
  const sync = createHash('sha256').update(data).digest().subarray(0, SYNC.size);
  const texts = Object.entries({ ...header, 'avro.schema': schemaText, 'avro.codec': 'deflate' });
  const meta = Object.fromEntries(texts.map(([key, text]) => [key, Buffer.from(text)]));
  const blocks = records.length > 0 ? [typeOf(BLOCK).toBuffer({ count: records.length, data, sync })] : [];
  return Buffer.concat([typeOf(HEADER).toBuffer({ magic: MAGIC, meta, sync }), ...blocks]);
}

export interface AvroFile<T> {
  readonly records: T[];
  header(key: string): string | undefined;
}

/** Reads by the file's own schema. Throws a plain error for a damaged file. */
export function decodeAvro<T>(file: Uint8Array): AvroFile<T> {
  const bytes = Buffer.from(file.buffer, file.byteOffset, file.length);
  if (!bytes.subarray(0, MAGIC.length).equals(MAGIC)) throw new Error('it is not an Avro file');
  const header = decodeAt<{ meta: Record<string, Buffer> }>(typeOf(HEADER), bytes, 0);
  const codec = header.value.meta['avro.codec']?.toString() ?? 'null';
  if (codec !== 'null' && codec !== 'deflate') throw new Error(`it is compressed with ${codec}`);
  const type = typeOf(String(header.value.meta['avro.schema']));
  const records: T[] = [];
  for (let { offset } = header; offset < bytes.length; ) {
    const block = decodeAt<{ count: number; data: Buffer }>(typeOf(BLOCK), bytes, offset);
    const data = codec === 'deflate' ? inflateRawSync(block.value.data) : block.value.data;
    for (let left = block.value.count, at = 0; left > 0; left--) {
      const record = decodeAt<T>(type, data, at);
      records.push(record.value);
      at = record.offset;
    }
    offset = block.offset;
  }
  return { records, header: (key) => header.value.meta[key]?.toString() };
}

function decodeAt<T>(type: Avro.Type, bytes: Buffer, offset: number): { value: T; offset: number } {
  const decoded = type.decode(bytes, offset);
  if (decoded.offset < 0) throw new Error('it is cut short');
  return decoded;
}
