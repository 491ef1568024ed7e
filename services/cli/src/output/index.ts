export * from './amounts.ts';
export * from './json.ts';
export * from './text-table.ts';
