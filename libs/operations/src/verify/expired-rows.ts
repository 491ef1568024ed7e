/** Tells which absent records had rows that `table.expire` has dropped, by the time that each row would hold. */
import {
  type Column,
  type Field,
  isSameName,
  parseFieldPath,
  type Rows,
  sourceNames,
  valueAt,
} from '@weir/columns';
import { offsetOf, type RecordSlice, readRecords } from '@weir/kafka';
import { expiriesOf, type Ledger } from '@weir/ledger';
import { isTimeType } from '@weir/maintenance';
import { columnAt, findColumn } from '@weir/merge';
import type { ContentRules } from './content-audit.ts';
import type { OffsetSet } from './offset-set.ts';

const MICROS_PER_DAY = 86_400_000_000n;

/** Picks from a slice the absent offsets whose rows have expired. */
export type ExpiryProbe = (slice: RecordSlice, absent: OffsetSet) => Promise<bigint[]>;

/** Undefined if no row has ever expired. The ledger decides, so the config may have changed since. */
export function expiryProbe(txns: Ledger, rules: ContentRules | undefined): ExpiryProbe | undefined {
  const limits = expiriesOf(txns).map(({ column, beforeMs }) => ({
    path: rules && timeColumn(rules.table.fields, parseFieldPath(column)),
    beforeMs,
  }));
  if (limits.length === 0) return undefined;
  // Where the column is gone, a record's Kafka time is the nearest thing to it.
  const kafkaBeforeMs = Math.max(...limits.flatMap(({ path, beforeMs }) => (path ? [] : beforeMs)));

  return async (slice, absent) => {
    const expired: bigint[] = [];
    readRecords(slice, (record) => {
      if (record.timestampMs < kafkaBeforeMs && absent.has(offsetOf(record))) expired.push(offsetOf(record));
    });
    const each = ({ rows }: { readonly rows: Rows }): void => {
      const offsets = columnOf(rows, ['_kafka_offset'])!;
      for (const { path, beforeMs } of limits) {
        const times = path && columnOf(rows, path);
        for (let row = 0; times && row < rows.length; row++)
          if (isBefore(times, row, beforeMs)) expired.push(valueAt(offsets, row) as bigint);
      }
    };
    await rules?.map(slice, (offset) => absent.has(offset), each);
    return expired.sort((a, b) => Number(a - b));
  };
}

/** Under today's names: a renamed column still takes the field of its former name. */
function timeColumn(fields: readonly Field[], [first, ...rest]: readonly string[]): string[] | undefined {
  const field =
    fields.find(({ name }) => isSameName(name, first)) ??
    fields.find((each) => sourceNames(each).some((name) => isSameName(name, first)));
  if (!field || rest.length === 0) return field && isTimeType(field.type) ? [field.name] : undefined;
  const inner = field.type.kind === 'struct' ? timeColumn(field.type.fields, rest) : undefined;
  return inner && [field.name, ...inner];
}

function columnOf({ fields, columns }: Rows, path: readonly string[]): Column | undefined {
  const found = findColumn(fields, path.join('.'));
  return found && columnAt(columns[found.indexes[0]!]!, found);
}

function isBefore(times: Column, row: number, beforeMs: number): boolean {
  const value = valueAt(times, row) as number | bigint | null;
  const unit = times.type.kind === 'date' ? MICROS_PER_DAY : 1n;
  return value !== null && BigInt(value) * unit < BigInt(beforeMs) * 1000n;
}
