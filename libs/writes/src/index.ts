export * from './data-files.ts';
export { DATA_TIME_TAG, dataTimeOf } from './data-time.ts';
export * from './drop-files.ts';
export { type MaintenanceOptions, type Retry, retryingReader, retryOf } from './maintenance.ts';
export * from './optimize/optimize.ts';
export * from './optimize/survey.ts';
export * from './vacuum/vacuum.ts';
