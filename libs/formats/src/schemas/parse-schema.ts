import { messageOf, WeirError } from '@weir/runtime';
import { avroSchema } from '../avro/avro-schema.ts';
import { ProtoFile } from '../protobuf/proto-file.ts';
import { jsonSchema } from './json-schema.ts';
import type { MessageSchema, SchemaText } from './message-schema.ts';

/** A Protobuf schema describes several messages, and each record says which it is. */
export type RegisteredSchema = MessageSchema | ProtoFile;

/** Decoders keep a reader for each parsed schema, so a thread parses a schema once, not once a batch. */
const MAX_PARSED = 1024;
const parsed = new Map<string, RegisteredSchema>();

function cached<T extends RegisteredSchema>(identity: unknown, parse: () => T): T {
  const key = JSON.stringify(identity);
  const schema = (parsed.get(key) as T | undefined) ?? parse();
  parsed.delete(key);
  parsed.set(key, schema);
  if (parsed.size > MAX_PARSED) parsed.delete(parsed.keys().next().value!);
  return schema;
}

export function parseRegistered(schema: SchemaText): RegisteredSchema {
  try {
    return cached(schema, () => {
      if (schema.format === 'protobuf') return new ProtoFile(schema);
      return schema.format === 'avro' ? avroSchema(schema, true) : jsonSchema(schema);
    });
  } catch (cause) {
    throw new WeirError('stop', 'unreadable_schema', `Cannot read ${schema.label}: ${messageOf(cause)}`, {
      hint: 'Check the schema and its references in the registry, or pass its records with `weir offsets reset`.',
      cause,
    });
  }
}

/** A schema for messages that carry no id. */
export function parseSchemaFile(schema: SchemaText, messageName: string | undefined): MessageSchema {
  try {
    return cached([schema, messageName], () => {
      if (schema.format === 'protobuf') return new ProtoFile(schema).named(messageName);
      return schema.format === 'avro' ? avroSchema(schema, false) : jsonSchema(schema);
    });
  } catch (cause) {
    const message = `Cannot use ${schema.label} as a schema for ${schema.format}: ${messageOf(cause)}`;
    throw new WeirError('usage', 'bad_schema_file', message, { cause });
  }
}
