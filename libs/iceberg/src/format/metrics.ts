/** A data file's `stats` as the metrics of a manifest, and back. */
import { formatValue, parseValue } from '@weir/columns';
import { parseStats } from '@weir/table';
import type { ByFieldId, ContentFile } from './manifests.ts';
import type { Leaf } from './schema.ts';
import { boundBytes, boundValue } from './values.ts';

/** From this length on, the writer's bound may be only the start of a string. */
const CUT_STRING_LENGTH = 32;

export type Metrics = Pick<
  ContentFile,
  'column_sizes' | 'value_counts' | 'null_value_counts' | 'nan_value_counts' | 'lower_bounds' | 'upper_bounds'
>;

/**
 * Of a file that was written with `hasExactStats`. Engines answer MIN and MAX from bounds, so all are values of the file
 * but those of long strings, which are left out where `isWhole` says that engines would trust them too.
 */
export function metricsOf(stats: string, leaves: readonly Leaf[], isWhole: (leaf: Leaf) => boolean): Metrics {
  const counts: Record<string, number[]> = JSON.parse(stats).counts ?? {};
  const counted = (at: number, of: readonly Leaf[]): ByFieldId<number> =>
    of.flatMap(({ id }) => (counts[id] ? { key: id, value: counts[id][at]! } : []));
  const parsed = parseStats({ stats })!;
  const [lower, upper]: ByFieldId<Buffer>[] = [[], []];
  for (const leaf of leaves) {
    const { min, max } = parsed.column(leaf.path);
    if (min === undefined || max === undefined) continue;
    const isText = leaf.type.kind === 'string';
    if (isText && isWhole(leaf) && Math.max(min.length, max.length) >= CUT_STRING_LENGTH) continue;
    const [least, greatest] = [min, max].map((text) => (isText ? text : parseValue(leaf.type, text)));
    if (least === undefined || greatest === undefined) continue;
    // The statistics do not tell -0 from 0, and Iceberg's order does.
    lower!.push({ key: leaf.id, value: boundBytes(leaf.type, least === 0 ? -0 : least) });
    upper!.push({ key: leaf.id, value: boundBytes(leaf.type, greatest === 0 ? 0 : greatest) });
  }
  return {
    column_sizes: Object.entries(counts).map(([id, [value]]) => ({ key: Number(id), value: value! })),
    value_counts: counted(1, leaves),
    null_value_counts: counted(2, leaves),
    nan_value_counts: counted(
      3,
      leaves.filter(({ type }) => type.kind === 'float' || type.kind === 'double'),
    ),
    lower_bounds: lower,
    upper_bounds: upper,
  };
}

/** `leaves` are by field id. */
export function statsOf(file: ContentFile, leaves: ReadonlyMap<number, Leaf>): string {
  const nested = <T>(
    metrics: ByFieldId<T> | null | undefined,
    shown: (leaf: Leaf, value: T) => unknown,
  ): object => {
    const root = Object.create(null);
    for (const { key, value } of metrics ?? []) {
      const leaf = leaves.get(key);
      if (!leaf) continue;
      let parent = root;
      for (const name of leaf.path.slice(0, -1)) {
        parent[name] ??= Object.create(null);
        parent = parent[name];
      }
      parent[leaf.path.at(-1)!] = shown(leaf, value);
    }
    return root;
  };
  const bound = ({ type }: Leaf, bytes: Buffer): string | undefined => {
    // A date that has become a timestamp keeps bounds in days.
    const isOfDate = type.kind.startsWith('timestamp') && bytes.length === 4;
    return type.kind === 'binary' || isOfDate ? undefined : formatValue(type, boundValue(type, bytes));
  };
  return JSON.stringify({
    numRecords: file.record_count,
    minValues: nested(file.lower_bounds, bound),
    maxValues: nested(file.upper_bounds, bound),
    nullCount: nested(file.null_value_counts, (_, count) => count),
  });
}
