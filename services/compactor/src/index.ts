export { censusOf, SealJudge } from './census.ts';
export * from './compactor.ts';
export * from './reports.ts';
export * from './table-keeper.ts';
export * from './table-settings.ts';
export * from './wait.ts';
