export type { PassReport, Run } from './reports.ts';
export { type CompactOptions, type CompactReport, findTables, start } from './start.ts';
export { type WaitGoal, type WaitState, waitFor } from './wait.ts';
