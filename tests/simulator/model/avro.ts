/** Reads an Avro container file, each once. Longs are rounded as JSON.parse rounds them, so ids still compare. */
import { createRequire } from 'node:module';
import { inflateRawSync } from 'node:zlib';
import type Avro from 'avsc';

const { Type, types }: typeof Avro = createRequire(import.meta.url)('avsc');
const MAGIC_BYTES = 4;
const SYNC_BYTES = 16;

const LONG = types.LongType.__with({
  fromBuffer: (bytes: Buffer) => Number(bytes.readBigInt64LE()),
  toBuffer: () => Buffer.alloc(8),
  fromJSON: Number,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'number',
  compare: () => 0,
});
const BYTES = Type.forSchema('bytes');
const HEADER = Type.forSchema({ type: 'map', values: 'bytes' });
const compiled = new Map<string, Avro.Type>();
const decoded = new WeakMap<Uint8Array, Container<unknown>>();

interface Container<T> {
  readonly header: Readonly<Record<string, Buffer | undefined>>;
  readonly records: readonly T[];
}

export function readContainer<T>(file: Uint8Array): Container<T> {
  if (!decoded.has(file)) decoded.set(file, decode(Buffer.from(file)));
  return decoded.get(file) as Container<T>;
}

function decode(bytes: Buffer): Container<unknown> {
  const { value: header, offset: headerEnd } = HEADER.decode(bytes, MAGIC_BYTES);
  const schema = String(header['avro.schema']);
  if (!compiled.has(schema))
    compiled.set(schema, Type.forSchema(JSON.parse(schema), { wrapUnions: false, registry: { long: LONG } }));
  const records: unknown[] = [];
  for (let at = headerEnd + SYNC_BYTES; at < bytes.length; ) {
    const count = LONG.decode(bytes, at);
    const block = BYTES.decode(bytes, count.offset);
    const data = String(header['avro.codec']) === 'deflate' ? inflateRawSync(block.value) : block.value;
    for (let left = count.value, offset = 0; left > 0; left--) {
      const record = compiled.get(schema)!.decode(data, offset);
      records.push(record.value);
      offset = record.offset;
    }
    at = block.offset + SYNC_BYTES;
  }
  return { header, records };
}
