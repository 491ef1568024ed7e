export { censusOf, SealJudge } from './census.ts';
export { compactOnce, runCompactor } from './compactor.ts';
export {
  type Census,
  type Chore,
  type CompactorObserver,
  type PassReport,
  partitionLabel,
  type Run,
} from './reports.ts';
export { type TableSettings, tablesOf } from './table-settings.ts';
export { type WaitGoal, type WaitState, waitFor } from './wait.ts';
