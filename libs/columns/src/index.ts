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
export { ColumnBuilder } from './column-builder.ts';
export type { ColumnType, DecimalType, Field, MapType, PrimitiveKind, Reading } from './column-type.ts';
export {
  isMarkedInferred,
  markAnyText,
  markInferred,
  recordNameOf,
  sourceNames,
  takesAnyText,
  withRecordName,
  withSourceNames,
} from './field-metadata.ts';
export {
  changeFieldAt,
  type FieldPath,
  fieldsAlong,
  formatFieldPath,
  innermostType,
  isSameName,
  parseFieldPath,
  withInnermostType,
} from './field-paths.ts';
export { BitBuilder, BytesBuilder, NumberBuilder, WideBuilder } from './leaf-builders.ts';
export { releaseBuffer, releaseIfLarge } from './release-buffer.ts';
export { nullsAmong, rowNumbers, rowsWithValues } from './row-numbers.ts';
export { Scratch } from './scratch.ts';
export { takeRows } from './take.ts';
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
} from './text/format-value.ts';
export { parsePartitionValue, partitionValueText } from './text/partition-values.ts';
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
