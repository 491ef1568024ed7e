export { compactOnce, runCompactor } from './compactor.ts';
export {
  type Chore,
  type CompactorObserver,
  type PassReport,
  partitionLabel,
  type Run,
  type TableStats,
} from './reports.ts';
export { SealState, tableStatsOf } from './sealing.ts';
export { type TableSettings, tablesOf } from './table-settings.ts';
export { type WaitGoal, type WaitState, waitFor } from './wait.ts';
