export * from './delete-rows.ts';
export * from './deletion.ts';
export { RowCondition, type Where } from './row-condition.ts';
