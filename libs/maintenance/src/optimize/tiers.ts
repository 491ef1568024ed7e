/**
 * Plans the rewrites of a partition that is never finished. Merging all its small files on every pass would rewrite a
 * byte thousands of times, so a file is merged with those that have been merged as often. Pure.
 */

import { orderingOf } from '@weir/expressions';
import { columnStatsOf, type DataFile, type Definition, dataTimeOf, fieldNamed, tierOf } from '@weir/table';
import { byAge, type PlanSettings, pack, wantsMerging } from './plan.ts';

/** So many small files are worth a merge, and so many that overlap are worth clustering. */
export const FAN_IN = 10;
/** A purge then writes at most three bytes for each that it frees. */
const PURGE_SHARE = 0.25;

export interface TierFacts {
  readonly table: Definition;
  /** Live rows by path. */
  readonly rowCounts: ReadonlyMap<string, number>;
  /** No more files are in sight, so new ones do not wait to be ten. */
  readonly isIdle: boolean;
}

/** Each group is one rewrite and one commit. Their outputs wait for a later pass. */
export function planTiers(
  sealed: readonly DataFile[],
  settings: PlanSettings,
  facts: TierFacts,
): DataFile[][] {
  // Another engine's clustering would be undone.
  const files = sealed.filter((file) => !file.clusteringProvider).sort(byAge);
  const unfinished = files.filter((file) => wantsMerging(file, settings));
  const full = files.filter((file) => !wantsMerging(file, settings));
  const sets = [
    lowestTiers(unfinished, facts.isIdle),
    ...(settings.zOrderBy.length > 0
      ? tiersOf(full).map((tier) => overlapping(tier, settings, facts.table))
      : []),
  ];
  const merges = sets.flatMap((set) => pack(set.sort(byAge), settings)).filter((group) => group.length > 1);
  const merged = new Set(merges.flat());
  const purges = files.filter((file) => !merged.has(file) && hiddenShare(file, facts) >= PURGE_SHARE);
  return [...merges, ...purges.map((file) => [file])];
}

/** Lowest first. */
function tiersOf(files: readonly DataFile[]): DataFile[][] {
  const tiers = new Map<number, DataFile[]>();
  for (const file of files) if (!tiers.get(tierOf(file))?.push(file)) tiers.set(tierOf(file), [file]);
  return [...tiers].sort(([a], [b]) => a - b).map(([, tier]) => tier);
}

/** The lowest tier, and those above that its output would fill at once. */
function lowestTiers(files: readonly DataFile[], isIdle: boolean): DataFile[] {
  const hasNewFiles = files.filter((file) => tierOf(file) === 0).length > 1;
  if (files.length < FAN_IN && !(isIdle && hasNewFiles)) return [];
  let chosen: DataFile[] = [];
  for (const tier of tiersOf(files)) {
    const isNext = chosen.length > 0 && tierOf(tier[0]!) === tierOf(chosen.at(-1)!) + 1;
    if (chosen.length > 1 && !(isNext && tier.length + 1 >= FAN_IN)) break;
    chosen = chosen.concat(tier);
  }
  return chosen;
}

/**
 * Ten full files of one tier whose bounds overlap, or none. Clustered, each spans a tenth as much, so a key is in few
 * files however large the table grows. The outputs of one rewrite count once, or keys that bounds cannot tell apart
 * would be clustered for ever.
 */
function overlapping(tier: readonly DataFile[], { zOrderBy }: PlanSettings, table: Definition): DataFile[] {
  if (new Set(tier.map(dataTimeOf)).size < FAN_IN) return [];
  const fields = zOrderBy.map((name) => fieldNamed(table.fields, name));
  const orderings = fields.map(({ type }) => orderingOf(type)!);
  const boxes = tier
    .map((file) => {
      const extentOf = columnStatsOf(table, file);
      return { file, extents: fields.map((field) => extentOf([field])) };
    })
    .filter(({ extents }) => extents.every(({ min, max }) => min !== null && max !== null))
    .sort((a, b) => orderings[0]!(a.extents[0]!.min, b.extents[0]!.min));
  let open: typeof boxes = [];
  for (const box of boxes) {
    const meets = ({ extents }: typeof box, at: number): boolean =>
      orderings[at]!(box.extents[at]!.min, extents[at]!.max) <= 0 &&
      orderings[at]!(extents[at]!.min, box.extents[at]!.max) <= 0;
    open = [...open.filter((other) => meets(other, 0)), box];
    const met = open.filter((other) => fields.every((_, at) => meets(other, at)));
    const runs = new Map(met.map(({ file }) => [dataTimeOf(file), file]));
    if (runs.size >= FAN_IN) return [...runs.values()];
  }
  return [];
}

function hiddenShare({ path, deletionVector }: DataFile, { rowCounts }: TierFacts): number {
  const hidden = deletionVector?.cardinality ?? 0;
  return hidden && hidden / (hidden + (rowCounts.get(path) ?? 0));
}
