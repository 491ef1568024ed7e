export { findTables } from './jobs.ts';
export type { PassReport, Run } from './reports.ts';
export { type CompactOptions, type CompactReport, start } from './start.ts';
export { type WaitGoal, type WaitState, waitFor } from './wait.ts';
