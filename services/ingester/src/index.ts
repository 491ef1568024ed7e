export * from './ingester.ts';
export { MemoryBudget, type MemoryPlan, planMemory } from './memory-budget.ts';
export type { PipelineProgress, PipelineState } from './progress.ts';
export type { IngestEnvironment, RunOptions } from './run-context.ts';
