export { distinctName } from './binary/wire.ts';
export { ConnectFraming } from './connect/envelope.ts';
export {
  type ChangeEvent,
  PLACEHOLDER_TRACES,
  readChangeEvent,
  withMemberNames,
  withoutPlaceholders,
} from './debezium/change-event.ts';
export { createChangeRowDecoder } from './debezium/row-decoder.ts';
export { compareChange, isBeforeEvent, justAfter, parseStamp, type Stamp } from './debezium/stamp.ts';
export { withDecodings } from './field-matching.ts';
export { type InferOptions, inferFields, type Misfits } from './json/infer-fields.ts';
export { adjustedName, MIN_MAP_KEYS } from './json/infer-types.ts';
export { createJsonDecoder } from './json/json-decoder.ts';
export { faultOfJson } from './json/walk.ts';
export { KeyDecoder, keyFieldNames } from './key-decoder.ts';
export { protoImports } from './protobuf/proto-file.ts';
export { protoTextOf } from './protobuf/proto-text.ts';
export { createRawDecoder } from './raw-decoder.ts';
export {
  type DecodeInput,
  type DecodePlan,
  MAX_RECORD_BYTES,
  type MessageList,
  type RecordDecoder,
} from './record-decoder.ts';
export {
  type DropPaths,
  dropsInSchema,
  dropsInside,
  fieldsWithout,
  jsonWithout,
  textWithout,
} from './reshape/drop-fields.ts';
export { type Element, Exploder, fieldsOfElements } from './reshape/explode.ts';
export {
  type Framing,
  parseSchemaFile,
  parseSchemaKey,
  type RegistryAnswers,
  RegistryFraming,
  type SchemaId,
  type SchemaKey,
} from './schemas/framing.ts';
export { glueSchemaId } from './schemas/glue-framing.ts';
export { LONE_VALUE, type MessageSchema, type SchemaText, schemaBinder } from './schemas/message-schema.ts';
export { RegistryClient, type SchemaRegistry } from './schemas/registry-client.ts';
export { addSchemaFields, type TypeChange, typeChanges } from './schemas/schema-columns.ts';
export { createSchemaDecoder, jsonOfMessage } from './schemas/schema-decoder.ts';
