export * from './offsets/reset.ts';
export type { OffsetMove } from './offsets/reset-plan.ts';
export * from './offsets/retire.ts';
export * from './restore/restore.ts';
export * from './table-pair.ts';
