export type { Loaded, LoadProgress } from './attempt.ts';
export { type LoadReport, loadFiles } from './load.ts';
export type { LoadRequest, SaveMode } from './request.ts';
