export { distinctName } from './binary/wire.ts';
export { ConnectFraming } from './connect/envelope.ts';
export { type ChangeEvent, readChangeEvent } from './debezium/change-event.ts';
export { PLACEHOLDER_TRACES } from './debezium/placeholder.ts';
export { createChangeRowDecoder } from './debezium/row-decoder.ts';
export { withMemberNames, withoutPlaceholders } from './debezium/row-edits.ts';
export { compareChange, isBeforeEvent, justAfter, parseStamp, type Stamp } from './debezium/stamp.ts';
export { type InferOptions, inferFields, type Misfits } from './json/infer-fields.ts';
export { adjustedName } from './json/infer-types.ts';
export { createJsonDecoder } from './json/json-decoder.ts';
export { KeyDecoder, keyFieldNames } from './key-decoder.ts';
export { MAX_RECORD_BYTES } from './limits.ts';
export { protoImports } from './protobuf/proto-file.ts';
export { protoTextOf } from './protobuf/proto-text.ts';
export { createRawDecoder } from './raw/raw-decoder.ts';
export { withReadings } from './readings.ts';
export type { DecodeInput, DecodePlan, RecordDecoder } from './record-decoder.ts';
export { RegistryClient, type SchemaRegistry } from './registry/registry-client.ts';
export {
  type Framing,
  parseSchemaKey,
  type RegistryAnswers,
  RegistryFraming,
  type SchemaKey,
} from './schemas/framing.ts';
export { LONE_VALUE, type MessageSchema, type SchemaText, schemaBinder } from './schemas/message-schema.ts';
export { parseSchemaFile } from './schemas/parse-schema.ts';
export { addSchemaFields } from './schemas/schema-columns.ts';
export { createSchemaDecoder, jsonOfMessage } from './schemas/schema-decoder.ts';
export { type TypeChange, typeChanges } from './schemas/type-changes.ts';
