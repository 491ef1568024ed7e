/** Delta's statistics as Iceberg's metrics. A wrong bound hides rows, so a doubtful one is widened or left out. */
import { type ColumnType, parseValue, type Value } from '@weir/columns';
import type { AddFile } from '@weir/delta';
import { boundBytes, type ContentFile, type Leaf } from '@weir/iceberg';
import { parseStats } from '@weir/table';

export type Metrics = Pick<
  ContentFile,
  'value_counts' | 'null_value_counts' | 'lower_bounds' | 'upper_bounds'
>;
type Side = 'min' | 'max';

/** From this length on, a maximum may be only the start of the greatest string. */
const CUT_STRING_LENGTH = 32;
const KEPT_CHARACTERS = 16;
/** Some writers pass decimals through a double, which keeps this many. */
const EXACT_IN_A_DOUBLE = 10n ** 15n;

export function metricsOf(add: AddFile, recordCount: number, leaves: readonly Leaf[]): Metrics {
  const metrics = { value_counts: [], null_value_counts: [], lower_bounds: [], upper_bounds: [] } as {
    [Name in keyof Metrics]-?: NonNullable<Metrics[Name]>;
  };
  const stats = parseStats(add);
  // Tight statistics leave out deleted rows, which a restore can bring back under the same entry.
  if (!stats || (add.deletionVector && stats.tightBounds)) return metrics;
  for (const { id: key, path, type } of leaves) {
    const { min, max, nullCount } = stats.column(path);
    if (nullCount !== undefined && (stats.tightBounds || nullCount === 0)) {
      metrics.value_counts.push({ key, value: recordCount });
      metrics.null_value_counts.push({ key, value: nullCount });
    }
    const [lower, upper] = [boundOf(type, min, 'min'), boundOf(type, max, 'max')];
    if (lower === undefined || upper === undefined) continue;
    metrics.lower_bounds.push({ key, value: boundBytes(type, lower) });
    metrics.upper_bounds.push({ key, value: boundBytes(type, upper) });
  }
  return metrics;
}

function boundOf(type: ColumnType, text: string | undefined, side: Side): Value | undefined {
  if (text === undefined || type.kind === 'binary') return undefined;
  if (type.kind === 'string') return stringBound(text, side);
  const value = parseValue(type, text);
  if (value === undefined) return undefined;
  switch (type.kind) {
    case 'float':
    case 'double':
      if (value === 0) return side === 'min' ? -0 : 0;
      return Number.isFinite(value) ? value : undefined;
    case 'timestamp':
    case 'timestamp_ntz':
      // Other writers cut it to milliseconds.
      return side === 'max' ? (value as bigint) + 999n : value;
    case 'decimal':
      return decimalBound(value as bigint, type.precision, side);
    default:
      return value;
  }
}

function stringBound(text: string, side: Side): string | undefined {
  // Half of a surrogate pair has no place in UTF-8's order.
  if (/\p{Surrogate}/u.test(text)) return undefined;
  if (side === 'min' || text.length < CUT_STRING_LENGTH) return text;
  const kept = Array.from(text, (character) => character.codePointAt(0)!).slice(0, KEPT_CHARACTERS);
  const last = kept.findLastIndex((code) => code !== 0xd7ff && code !== 0x10ffff);
  return last < 0 ? undefined : String.fromCodePoint(...kept.slice(0, last), kept[last]! + 1);
}

function decimalBound(unscaled: bigint, precision: number, side: Side): bigint {
  const margin = (unscaled < 0n ? -unscaled : unscaled) / EXACT_IN_A_DOUBLE;
  const greatest = 10n ** BigInt(precision) - 1n;
  if (side === 'max') return unscaled + margin > greatest ? greatest : unscaled + margin;
  return unscaled - margin < -greatest ? -greatest : unscaled - margin;
}
