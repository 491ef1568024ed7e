import { isUtf8 } from 'node:buffer';
import { WeirError } from '@weir/runtime';
import type { Value } from '../column.ts';
import type { ColumnType } from '../column-type.ts';
import { formatColumnType } from '../type-names.ts';
import { decodeUtf8 } from '../values.ts';
import { formatDateTime, formatValue } from './format-value.ts';
import { parseValue } from './text-appender.ts';

/** The text for an add action's `partitionValues`. Readers take an empty string for null, so we write null. */
export function partitionValueText(type: ColumnType, value: Value): string | null {
  if (value === null || value === '') return null;
  switch (type.kind) {
    case 'timestamp':
      return `${formatDateTime(value as bigint)}Z`;
    case 'timestamp_ntz':
      return formatDateTime(value as bigint).replace('T', ' ');
    case 'binary':
      return binaryPartitionText(value as Uint8Array);
    default:
      return formatValue(type, value);
  }
}

/** Spark and delta-kernel read a binary partition value as the UTF-8 of its text. */
function binaryPartitionText(bytes: Uint8Array): string | null {
  if (isUtf8(bytes)) return decodeUtf8(bytes, 0, bytes.length) || null;
  throw new WeirError('stop', 'binary_partition_value', 'A binary partition value is not valid UTF-8', {
    hint: 'Delta stores partition values as text. Partition by a string column instead.',
  });
}

/** Reads any writer's partition value. A timestamp with no zone is taken as UTC. */
export function parsePartitionValue(type: ColumnType, text: string | null | undefined): Value {
  if (!text) return null;
  const value = parseValue(type, text);
  if (value !== undefined) return value;
  throw new WeirError(
    'failed',
    'invalid_partition_value',
    `The table's log has the partition value ${JSON.stringify(text)}, which is not a ${formatColumnType(type)}`,
  );
}
