export * from './load.ts';
export type { LoadRequest, SaveMode } from './request.ts';
