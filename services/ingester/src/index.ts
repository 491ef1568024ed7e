export { type Diagnosis, diagnose } from './diagnosis.ts';
export type { PipelineProgress } from './progress.ts';
export { type IngestOptions, type IngestReport, start } from './start.ts';
