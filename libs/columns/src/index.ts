export * from './column.ts';
export * from './column-type.ts';
