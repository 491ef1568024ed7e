import type { Section } from '../bench.ts';
import { compaction } from './compaction.ts';
import { floor } from './floor.ts';
import { freshness } from './freshness.ts';
import { ingest, startUp } from './ingest.ts';
import { scaling } from './scaling.ts';

export const SECTIONS: readonly Section[] = [ingest, startUp, floor, scaling, freshness, compaction];
