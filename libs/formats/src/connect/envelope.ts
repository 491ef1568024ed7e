import { ByteKeyMap, decodeUtf8, type RowFault } from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { Malformed } from '../binary/source.ts';
import { OPEN_BRACE } from '../json/characters.ts';
import { JsonSource } from '../json/source.ts';
import { membersAt } from '../json/walk.ts';
import { loadDocument } from '../json-document.ts';
import type { Framing } from '../schemas/framing.ts';
import type { MessageSchema } from '../schemas/message-schema.ts';
import { connectSchema } from './connect-schema.ts';

const NO_ENVELOPE: RowFault = {
  code: 'invalid_encoding',
  message: 'The message is not a Kafka Connect envelope, an object of "schema" and "payload" alone',
};
const MAX_REMEMBERED_BYTES = 4 << 20;

const source = new JsonSource();
/** Every message repeats its schema, so each spelling is parsed once. */
let schemas = new ByteKeyMap<MessageSchema>();
let rememberedBytes = 0;

function schemaAt(start: number, end: number): MessageSchema {
  let schema = schemas.get(source.bytes, start, end);
  if (schema) return schema;
  // Each two bytes may become an object.
  needMemory(((end - start) / 2) * OBJECT_BYTES);
  schema = connectSchema(JSON.parse(decodeUtf8(source.bytes, start, end)));
  rememberedBytes += end - start;
  if (rememberedBytes > MAX_REMEMBERED_BYTES) {
    schemas = new ByteKeyMap();
    rememberedBytes = end - start;
  }
  schemas.add(source.bytes, start, end, schema);
  return schema;
}

/** What Kafka Connect's JsonConverter writes with `schemas.enable`. */
export class ConnectFraming implements Framing {
  bodyStart = 0;
  bodyEnd = 0;

  open(bytes: Uint8Array, start: number, end: number): MessageSchema | RowFault | undefined {
    this.bodyStart = start;
    this.bodyEnd = end;
    const at = loadDocument(source, bytes.subarray(start, end));
    if (typeof at !== 'number') return at;
    if (source.bytes[at] !== OPEN_BRACE) return NO_ENVELOPE;
    const members = membersAt(source, at);
    const [schema, payload] = ['schema', 'payload'].map((wanted) =>
      members.find(({ name }) => name === wanted),
    );
    if (!schema || !payload || members.length > 2) return NO_ENVELOPE;
    this.bodyStart = start + payload.valueStart;
    this.bodyEnd = start + payload.valueEnd;
    try {
      return source.isNull(schema.valueStart) ? undefined : schemaAt(schema.valueStart, schema.valueEnd);
    } catch (error) {
      if (error instanceof Malformed) return error.fault;
      throw error;
    }
  }
}
