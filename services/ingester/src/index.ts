export * from './ingester.ts';
export type { IngestEnvironment, RunOptions } from './pipeline-run.ts';
export type { PipelineProgress } from './progress.ts';
