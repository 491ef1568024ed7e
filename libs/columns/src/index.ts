export {
  allocateLike,
  bitAt,
  bitmapBytes,
  bytesOf,
  bytesPerRow,
  columnByteLength,
  concatenate,
  grown,
  isNullAt,
  releaseBuffer,
  releaseIfLarge,
  unfilledBytes,
  wordsOf,
} from './buffers.ts';
export { createBuilder, ListBuilder, MapBuilder, StructBuilder } from './builders.ts';
export { ByteKeyMap, hashBytes } from './byte-key-map.ts';
export type {
  BitColumn,
  BytesColumn,
  Column,
  FixedColumn,
  FixedValues,
  ListColumn,
  MapColumn,
  RowFault,
  Rows,
  StructColumn,
  Value,
} from './column.ts';
export { BitBuilder, BytesBuilder, ColumnBuilder, NumberBuilder, WideBuilder } from './column-builder.ts';
export {
  type ColumnType,
  changeFieldAt,
  type DecimalType,
  type Decoding,
  type Field,
  type FieldPath,
  fieldsAlong,
  formatFieldPath,
  innermostType,
  isMarkedInferred,
  isSameName,
  type MapType,
  markAnyText,
  markInferred,
  type PrimitiveKind,
  parseFieldPath,
  recordNameOf,
  sourceNames,
  takesAnyText,
  withInnermostType,
  withRecordName,
  withSourceNames,
} from './schema.ts';
export { nullsAmong, rowNumbers, rowsWithValues, takeRows } from './take.ts';
export { DateTimeText, MAX_EPOCH_DAY, MIN_EPOCH_DAY } from './text/date-time-text.ts';
export {
  canonicalNumber,
  holdableRange,
  isCanonicalNumber,
  isExactDouble,
  isNumeric,
  joinRanges,
  NO_NUMBERS,
  type NumberRange,
  printsBackAsDouble,
  rangeOfNumber,
  typeForNumbers,
  widerNumber,
} from './text/exact-numbers.ts';
export {
  formatDate,
  formatDateTime,
  formatDecimal,
  formatValue,
  formatValueAsJson,
  type PartitionValues,
  parsePartitionValue,
  partitionValueText,
} from './text/format-value.ts';
export { createTextAppender, parseValue, type TextAppender, type TextFault } from './text/text-appender.ts';
export { type TimeZone, timeZoneNamed } from './text/time-zone.ts';
export {
  formatColumnType,
  MAX_DECIMAL_PRECISION,
  parseColumnDeclaration,
  parseColumnType,
} from './type-names.ts';
export {
  columnFromValues,
  concatColumns,
  decodeUtf8,
  nullColumn,
  repeatedColumn,
  valueAt,
} from './values.ts';
