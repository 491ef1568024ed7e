export { type Diagnosis, diagnose } from './diagnosis.ts';
export { Ingester } from './ingester.ts';
export type { PipelineProgress } from './progress.ts';
export type { IngestEnvironment } from './run-context.ts';
export { type IngestOptions, type IngestReport, start } from './start.ts';
