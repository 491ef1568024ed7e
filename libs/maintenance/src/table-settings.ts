/** A table is maintained once, however many pipelines write it. Where they differ, the more cautious wins. */

import { isSameName } from '@weir/columns';
import type {
  CommitConfig,
  CompactionConfig,
  ExpireConfig,
  PipelineConfig,
  VacuumConfig,
} from '@weir/config';
import type { SealingConfig } from './seal/sealing.ts';

/** Partitions are still sealed and marked where compaction is off. */
const SEALING_ONLY: CompactionConfig = {
  everyMs: 5 * 60_000,
  idleForMs: 10 * 60_000,
  targetFileSizeBytes: 256 << 20,
  zOrderBy: [],
};

export interface TableSettings {
  readonly location: string;
  readonly pipelines: readonly PipelineConfig[];
  readonly sealing: SealingConfig;
  readonly compacts: boolean;
  readonly compaction: CompactionConfig;
  /** As stated. */
  readonly compression: 'snappy' | 'zstd' | undefined;
  /** Undefined leaves it to whether Weir created the table. */
  readonly vacuum: VacuumConfig | false | undefined;
  /** Only if all the pipelines ask for it, by the same column. */
  readonly expire: ExpireConfig | undefined;
  readonly deadLetterRetentionMs: number | undefined;
  readonly retry: CommitConfig;
}

/** The tables of the chosen pipelines, each with the settings of all the pipelines that write it. */
export function tablesOf(
  all: readonly PipelineConfig[],
  chosen: readonly PipelineConfig[] = all,
): TableSettings[] {
  const locations = new Set(chosen.map(({ table }) => table.location));
  return [...locations].map((location) => settingsOf(all.filter(({ table }) => table.location === location)));
}

function settingsOf(pipelines: readonly PipelineConfig[]): TableSettings {
  const first = pipelines[0]!;
  const tables = pipelines.map(({ table }) => table);
  const compactions = pipelines.flatMap(({ compaction }) => compaction || []);
  const vacuums = pipelines.map(({ vacuum }) => vacuum);
  const retentionMs = Math.max(...pipelines.map(({ deadLetters }) => deadLetters.retentionMs ?? Infinity));
  const compacts = compactions.length === pipelines.length;
  return {
    location: first.table.location,
    pipelines,
    sealing: {
      columns: tables.flatMap(({ columns }) => columns ?? []),
      timeZone: first.table.timeZone,
      timePartition: tables.find(({ timePartition }) => timePartition !== undefined)?.timePartition,
      sealAfterMs: Math.max(...tables.map(({ sealAfterMs }) => sealAfterMs)),
    },
    compacts,
    compaction: compacts
      ? { ...compactions[0]!, idleForMs: Math.max(...compactions.map(({ idleForMs }) => idleForMs)) }
      : SEALING_ONLY,
    compression: first.table.statedCompression,
    vacuum: vacuums.includes(false) ? false : vacuums.find(Boolean),
    expire: tables.every(({ expire }) => expire && isSameName(expire.by, first.table.expire?.by))
      ? { ...first.table.expire!, afterMs: Math.max(...tables.map(({ expire }) => expire!.afterMs)) }
      : undefined,
    deadLetterRetentionMs: Number.isFinite(retentionMs) ? retentionMs : undefined,
    retry: first.commit,
  };
}
