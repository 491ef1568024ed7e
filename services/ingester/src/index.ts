export { type Diagnosis, diagnose } from './diagnosis.ts';
export { Ingester } from './ingester.ts';
export { MemoryBudget, planMemory } from './memory-budget.ts';
export type { BatchContents, BatchReport, BatchWatcher, IngestObserver } from './observer.ts';
export { PIPELINE_STATES, type PipelineProgress, type PipelineState, type TableStatus } from './progress.ts';
export type { IngestEnvironment } from './run-context.ts';
