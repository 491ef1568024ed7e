import type { Section } from '../bench.ts';
import { compaction } from './compaction.ts';
import { ingest } from './ingest.ts';

export const SECTIONS: readonly Section[] = [ingest, compaction];
