export * from './data-files.ts';
