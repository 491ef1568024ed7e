import type { Section } from '../bench.ts';
import { compaction } from './compaction.ts';
import { csv } from './csv.ts';
import { floor } from './floor.ts';
import { freshness } from './freshness.ts';
import { iceberg } from './iceberg.ts';
import { ingest, startUp } from './ingest.ts';
import { loads } from './loads.ts';
import { icebergAppends, icebergCommits, icebergMergers } from './native-iceberg.ts';
import { reshape } from './reshape.ts';
import { scaling } from './scaling.ts';
import { upsert } from './upsert.ts';
import { upsertScaling } from './upsert-scaling.ts';
import { zOrder } from './z-order.ts';

export const SECTIONS: readonly Section[] = [
  ingest,
  startUp,
  floor,
  scaling,
  reshape,
  freshness,
  compaction,
  zOrder,
  upsert,
  upsertScaling,
  loads,
  csv,
  iceberg,
  icebergAppends,
  icebergMergers,
  icebergCommits,
];
